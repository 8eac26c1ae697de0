package scenarios

import (
	"context"
	"sync/atomic"
	"testing"

	"github.com/busq/busq/api/client"
	"github.com/busq/busq/bench/harness"
	"github.com/busq/busq/bench/load"
)

// The Go client merges calls, so it is also tested under load, which the drivers do not make.
func TestTheGoClientsCallersSeeNoElection(t *testing.T) {
	faults := map[string]func(*harness.Process){"killed": (*harness.Process).Kill, "frozen": (*harness.Process).Pause}
	for name, fault := range faults {
		t.Run("leader "+name, func(t *testing.T) {
			t.Parallel()
			cluster := harness.StartTest(t, harness.Config{Nodes: 3})
			ctx, cancel := context.WithTimeout(t.Context(), patience)
			defer cancel()
			leader, err := cluster.Leader(ctx)
			check(t, err)
			target, err := load.NewTarget(client.Config{URLs: cluster.URLs(), Token: cluster.AdminToken})
			check(t, err)

			// The run fails on any error, and unless each message comes out exactly once.
			_, err = load.Run(ctx, load.Config{
				Load:     load.Load{Workload: load.PushLockDelete, Clients: 8, Receivers: 8, Batch: 1, Size: 64},
				Queue:    &faultedQueue{Queue: target, inject: func() { fault(leader.Process) }},
				Messages: 2 * pushesBeforeFault,
			})
			check(t, err)
			check(t, target.Close())
		})
	}
}

const pushesBeforeFault = 300

// A faultedQueue injects a fault in the middle of its pushes.
type faultedQueue struct {
	load.Queue
	inject func()
	pushes atomic.Int64
}

func (q *faultedQueue) Producer(ctx context.Context) (load.Put, error) {
	put, err := q.Queue.Producer(ctx)
	return func(ctx context.Context, payloads [][]byte) error {
		if q.pushes.Add(1) == pushesBeforeFault {
			q.inject()
		}
		return put(ctx, payloads)
	}, err
}
