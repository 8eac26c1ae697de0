package client_test

import (
	"context"
	"errors"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/busq/busq/api/client"
	"github.com/busq/busq/api/wire"
	"github.com/busq/busq/bench/harness"
	"github.com/busq/busq/bench/load"
	"github.com/busq/busq/raft/porttest"
)

func TestCallersSeeNoElection(t *testing.T) {
	t.Parallel()
	for name, strike := range map[string]func(*harness.Process){"killed": (*harness.Process).Kill, "silent": (*harness.Process).Pause} {
		t.Run("leader "+name, func(t *testing.T) {
			t.Parallel()
			cluster, ctx := harness.StartTest(t, harness.Config{Nodes: 3}), bounded(t)
			leader := must(cluster.Leader(ctx))(t)
			target := must(load.NewTarget(client.Config{URLs: cluster.URLs(), Token: cluster.AdminToken}))(t)
			// The run fails on any error, and unless each message comes out exactly once.
			must(load.Run(ctx, load.Config{
				Load:  load.Load{Workload: load.PushLockDelete, Clients: 8, Receivers: 8, Batch: 1, Size: 64},
				Queue: &struckQueue{Queue: target, strike: func() { strike(leader.Process) }}, Messages: 600,
			}))(t)
			check(t, target.Close())
		})
	}
}

// A struckQueue strikes in the midst of its pushes.
type struckQueue struct {
	load.Queue
	strike func()
	pushes atomic.Int64
}

func (q *struckQueue) Producer(ctx context.Context) (load.Put, error) {
	put, err := q.Queue.Producer(ctx)
	return func(ctx context.Context, payloads [][]byte) error {
		if q.pushes.Add(1) == 300 {
			q.strike()
		}
		return put(ctx, payloads)
	}, err
}

func TestASubscriptionAndAResponderMendThemselvesWhenTheirNodeDies(t *testing.T) {
	t.Parallel()
	cluster, ctx := harness.StartTest(t, harness.Config{Nodes: 3}), bounded(t)
	c := connect(t, client.Config{URLs: cluster.URLs(), Token: cluster.AdminToken})
	gaps := make(chan client.Gap, 10)
	_, heard := listen(ctx, t, c, client.SubscribeOptions{Patterns: []string{"news"}, OnGap: func(gap client.Gap) { gaps <- gap }})
	respond(ctx, t, c, 0, func(context.Context, client.BusMessage) (any, error) { return "open", nil })
	must(c.Send(ctx, "news", 1, inProject))(t)
	equal(t, string(receive(ctx, t, heard).Payload), "1")

	cluster.Nodes[0].Kill()
	equal(t, receive(ctx, t, gaps), client.Gap{})
	must(c.Send(ctx, "news", 2, inProject))(t)
	equal(t, string(receive(ctx, t, heard).Payload), "2")
	check(t, harness.Await(ctx, func() error { return errorOf(request(ctx, c, 3)) }))
}

// lossy returns a client behind a proxy, and a function that has the proxy lose the next answer.
func lossy(t *testing.T) (*client.Client, func()) {
	var losing atomic.Bool
	proxy := harness.Proxy(must(url.Parse(shared.Nodes[0].URL))(t))
	proxy.ErrorLog = log.New(io.Discard, "", 0)
	proxy.ModifyResponse = func(*http.Response) error {
		if losing.Swap(false) {
			return errors.New("lost")
		}
		return nil
	}
	// A probe's answer must not be the one that is lost.
	routes := http.NewServeMux()
	routes.Handle("/v1/", proxy)
	server := httptest.NewServer(routes)
	t.Cleanup(server.Close)
	return connect(t, client.Config{URLs: []string{server.URL}}), func() { losing.Store(true) }
}

func TestALostAnswerIsRepeatedOnlyWhereThatIsSafe(t *testing.T) {
	ctx, direct := begin(t)
	c, loseNext := lossy(t)

	loseNext()
	first := push(ctx, t, c, "jobs", 1)
	push(ctx, t, c, "jobs", 2)
	push(ctx, t, c, "jobs", 3)
	equal(t, counts(ctx, t, c, "jobs"), wire.Counts{Ready: 3})

	loseNext()
	locked := lockOne(ctx, t, c, "jobs")
	equal(t, []any{locked.ID, locked.Attempts}, []any{first, 1})
	loseNext()
	check(t, c.Release(ctx, client.ReleaseOptions{}, locked.Receipt))
	locked = lockOne(ctx, t, c, "jobs")
	loseNext()
	check(t, c.Delete(ctx, locked.Receipt))

	loseNext()
	wantError(t, errorOf(c.Take(ctx, "jobs", client.TakeOptions{})), client.ErrOutcomeUnknown)
	equal(t, counts(ctx, t, c, "jobs"), wire.Counts{Ready: 1})

	var asked atomic.Int64
	respond(ctx, t, direct, 0, func(context.Context, client.BusMessage) (any, error) { return asked.Add(1), nil })
	loseNext()
	wantError(t, errorOf(request(ctx, c, nil)), client.ErrOutcomeUnknown)
	equal(t, asked.Load(), 1)
}

func TestADeadURLIsPassedOverAndAloneIsUnavailable(t *testing.T) {
	t.Parallel()
	ctx, dead := bounded(t), []string{"http://" + must(porttest.FreeAddresses(1))(t)[0]}
	c := connect(t, client.Config{URLs: slices.Concat(dead, shared.URLs())})
	equal(t, len(must(c.Take(ctx, "jobs", client.TakeOptions{}))(t)), 0)
	c = connect(t, client.Config{URLs: dead, RetryFor: -1})
	wantError(t, errorOf(c.Push(ctx, "jobs", 1, client.PushOptions{})), client.ErrUnavailable)
}
