package harness

import (
	"context"
	"errors"
	"testing"
	"time"
)

// startTimeout leaves room for a machine that is busy with other tests.
const startTimeout = 2 * time.Minute

// SkipIfShort skips a test that starts real processes or whole clusters, under `go test -short`.
func SkipIfShort(tb testing.TB) {
	tb.Helper()
	if testing.Short() {
		tb.Skip("it starts nodes, which -short leaves out")
	}
}

// NewTest is New for a test, which -short skips.
// The cluster is closed when the test ends, and a failed test shows the nodes' logs.
func NewTest(tb testing.TB, config Config) *Cluster {
	tb.Helper()
	SkipIfShort(tb)
	c, err := New(config)
	if err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(func() {
		if tb.Failed() {
			for _, node := range c.Nodes {
				tb.Logf("end of the log of %s:\n%s", node.ID, node.logTail())
			}
		}
		if err := c.Close(); err != nil {
			tb.Error(err)
		}
	})
	return c
}

// StartTest is NewTest, and then starts the cluster and waits until every node is ready.
func StartTest(tb testing.TB, config Config) *Cluster {
	tb.Helper()
	c := NewTest(tb, config)
	ctx, cancel := context.WithTimeout(tb.Context(), startTimeout)
	defer cancel()
	if err := c.Start(ctx); err != nil {
		tb.Fatal(err)
	}
	return c
}

// ReleasedTest is Released for a test, which is skipped where there is no git history.
func ReleasedTest(tb testing.TB) string {
	tb.Helper()
	SkipIfShort(tb)
	path, err := Released()
	if errors.Is(err, ErrNoHistory) {
		tb.Skip("did not run:", err)
	} else if err != nil {
		tb.Fatal(err)
	}
	return path
}
