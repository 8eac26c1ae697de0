package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/busq/busq/api/client"
	"github.com/busq/busq/api/wire"
	"github.com/busq/busq/bench/harness"
	"github.com/busq/busq/bench/harness/rest"
)

const (
	// testTimeout leaves room for a machine that is busy with other tests.
	testTimeout  = 4 * time.Minute
	logTailBytes = 4 << 10

	processes, simulated = false, true
)

// lightLoad leaves processor time for the tests that run beside it.
var lightLoad = clientLoad{lanes: 3, backlog: 300, pace: 200 * time.Millisecond}

func TestMain(m *testing.M) {
	// These tests mostly wait, for elections and leases, so more fit than there are cores. The flag still overrides.
	if err := flag.Set("test.parallel", "6"); err != nil {
		panic(err)
	}
	os.Exit(m.Run())
}

// A rig is a cluster under test. Its methods end the test on an error.
type rig struct {
	*cluster
	t      *testing.T
	ctx    context.Context
	folder string
	client *client.Client
}

// layOut makes the test parallel, and returns a cluster that has not started.
func layOut(t *testing.T, size int, simulated bool) *rig {
	harness.SkipIfShort(t)
	t.Parallel()
	ctx, cancel := context.WithTimeout(t.Context(), testTimeout)
	t.Cleanup(cancel)
	r := &rig{t: t, ctx: ctx, folder: t.TempDir()}
	var err error
	r.cluster, err = newCluster(r.folder, size, simulated, 1)
	r.must(err)
	t.Cleanup(func() {
		r.close()
		for _, n := range r.members() {
			if log := r.log(n); t.Failed() {
				t.Logf("end of the log of %s:\n%s", n.id, log[max(0, len(log)-logTailBytes):])
			}
		}
	})
	r.client, err = client.New(client.Config{URLs: urls(r.members()), Token: r.token, RetryFor: testTimeout})
	r.must(err)
	t.Cleanup(r.client.Close)
	return r
}

func startThree(t *testing.T, simulated bool) *rig {
	r := layOut(t, 3, simulated)
	r.recover()
	return r
}

func (r *rig) must(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}

func (r *rig) await(condition func() error) {
	r.t.Helper()
	r.must(harness.Await(r.ctx, condition))
}

func (r *rig) log(n *node) string {
	text, _ := os.ReadFile(n.logPath) // A node that never started has no log.
	return string(text)
}

// recover starts every member that is down, and waits until the cluster is whole and its digests are equal.
func (r *rig) recover() {
	r.t.Helper()
	r.must(restart(r.nodes...))
	r.must(r.verify(r.ctx))
}

func (r *rig) killAll() {
	for _, n := range r.nodes {
		n.Kill()
	}
}

func (r *rig) leader() *node {
	r.t.Helper()
	return r.leaderOf(r.members())
}

func (r *rig) leaderOf(nodes []*node) *node {
	r.t.Helper()
	leader, err := r.leaderAmong(r.ctx, nodes)
	r.must(err)
	return leader
}

// inject aims a fault at a node.
func (r *rig) inject(f fault, victim *node) (heal func()) {
	r.t.Helper()
	undo, err := f.inject(r.ctx, injection{cluster: r.cluster, victim: victim, random: seeded(1)})
	r.must(err)
	return func() { r.must(undo()) }
}

func (r *rig) newFaultRun() *faultRun {
	return newFaultRun(r.cluster, r.folder, r.t.Output(), lightLoad, 1)
}

// retry makes a call through the given nodes, or through all.
func (r *rig) retry(request rest.Request, answer any, through ...*node) {
	r.t.Helper()
	if through == nil {
		through = r.members()
	}
	r.must(r.api.Retry(r.ctx, urls(through), request, answer))
}

// push stores the numbers below count, and returns their ids.
func (r *rig) push(queue string, count int, options client.Draft) []string {
	r.t.Helper()
	var batch client.Batch
	for i := range count {
		options.Subject = queue
		options.Payload = i
		batch.Messages = append(batch.Messages, options)
	}
	ids, err := r.client.PushBatch(r.ctx, batch)
	r.must(err)
	return ids
}

func (r *rig) lock(queue string, options client.LockOptions) []client.Message {
	r.t.Helper()
	messages, err := r.client.Lock(r.ctx, queue, options)
	r.must(err)
	return messages
}

func (r *rig) peek(queue string, through ...*node) []wire.Message {
	r.t.Helper()
	var page wire.MessagePage
	r.retry(rest.Get(fmt.Sprintf("/v1/queues/%s/messages?max=%d", queue, wire.MaxBatch)), &page, through...)
	return page.Messages
}

func (r *rig) counts(queue string) wire.Counts {
	r.t.Helper()
	var summary wire.Queue
	r.retry(rest.Get("/v1/queues/"+queue), &summary)
	summary.Bytes = 0
	return summary.Counts
}

func (r *rig) wantCounts(queue string, want wire.Counts) {
	r.t.Helper()
	if got := r.counts(queue); got != want {
		r.t.Fatalf("%s has %+v, want %+v", queue, got, want)
	}
}

// wantIDs checks all that a queue holds.
func (r *rig) wantIDs(queue string, want []string, through ...*node) {
	r.t.Helper()
	var got []string
	for _, m := range r.peek(queue, through...) {
		got = append(got, m.ID)
	}
	if !slices.Equal(got, want) {
		r.t.Fatalf("%s holds %d messages, %.80s; want %d, %.80s",
			queue, len(got), strings.Join(got, " "), len(want), strings.Join(want, " "))
	}
}

func receipts(messages []client.Message) (all []string) {
	for _, m := range messages {
		all = append(all, m.Receipt)
	}
	return all
}

func (r *rig) awaitMetric(n *node, series string, value int) {
	r.t.Helper()
	r.await(func() error {
		if got, err := r.metric(r.ctx, n, series); err != nil || got != float64(value) {
			return errors.Join(err, fmt.Errorf("%s of %s is not %d", series, n.id, value))
		}
		return nil
	})
}
