// Package workload is what the clients do during a fault run.
//
// A Lane is a few clients racing on two queues of their own, with every queue operation, for a few seconds. Lanes
// are small and many because the search for a linearization is exponential in the calls of unknown outcome. The
// Ledger is the opposite: one client and one deep queue, whose messages live through many faults.
package workload

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/busq/busq/api/wire"
	"github.com/busq/busq/bench/faults/history"
	"github.com/busq/busq/bench/harness/rest"
)

const (
	laneClients = 3
	// A lane starts no more calls once it has reached either limit.
	maxLaneCalls    = 90
	maxLaneUnknowns = 3
	// refusedPause keeps a client from spinning while no node is up.
	refusedPause = 20 * time.Millisecond
)

var (
	// paces are the longest pauses between one client's calls: fast lanes race, and slow ones see leases end.
	paces = []time.Duration{3 * time.Millisecond, 40 * time.Millisecond, 150 * time.Millisecond, 300 * time.Millisecond}
	// patiences are how long a client waits for an answer. The longest outlasts a node's wait for a leader.
	patiences = []time.Duration{500 * time.Millisecond, 2 * time.Second, 6 * time.Second}

	origin = time.Now()
)

// Now reads the clock of every history.
func Now() time.Duration { return time.Since(origin) }

// Sleep waits for a time, and reports false if ctx ends first.
func Sleep(ctx context.Context, duration time.Duration) bool {
	select {
	case <-time.After(duration):
		return ctx.Err() == nil
	case <-ctx.Done():
		return false
	}
}

// A Target is a cluster as its clients know it.
type Target struct {
	API  *rest.Client
	URLs []string
}

// A Lane is the history of one pair of queues.
type Lane struct {
	Name  string
	Calls []history.Call

	target Target

	mu       sync.Mutex
	unknowns int
	names    int
	pushed   []string // the messages whose ids are known, oldest first
	requests []string // those of them that are queued requests
	messages map[string]known
	holds    []history.Hold // oldest first, stale ones included
	proofs   map[history.Hold]proof
}

// known is what clients have learnt of a message.
type known struct {
	id, queue string
	expires   bool
}

// A proof is what a lock gave for one message.
type proof struct{ receipt, replyTo string }

// NewLane returns a lane whose subjects start with name, which no other lane may have.
func NewLane(target Target, name string) *Lane {
	return &Lane{Name: name, target: target, messages: map[string]known{}, proofs: map[history.Hold]proof{}}
}

// Run makes calls until the lane is full or ctx ends. An error is an answer that no fault explains.
func (l *Lane) Run(ctx context.Context, random *rand.Rand) error {
	pace := pick(random, paces)
	var clients sync.WaitGroup
	failures := make([]error, laneClients)
	for client := range laneClients {
		own := rand.New(rand.NewPCG(random.Uint64(), random.Uint64()))
		clients.Go(func() { failures[client] = l.runClient(ctx, client, pace, own) })
	}
	clients.Wait()
	return errors.Join(failures...)
}

// runClient stays with one node until that fails it, so that some clients are on each side of a partition.
func (l *Lane) runClient(ctx context.Context, client int, pace time.Duration, random *rand.Rand) error {
	url, patience := pick(random, l.target.URLs), pick(random, patiences)
	var again *plan
	for Sleep(ctx, time.Duration(random.Int64N(int64(pace)))) {
		p, ok := l.next(random, again)
		if !ok {
			break
		}
		p.call.Client, p.call.Node = client, url
		attempt, cancel := context.WithTimeout(ctx, patience)
		err := l.perform(p, func(into any) error { return l.target.API.Do(attempt, url, p.request, into) })
		cancel()
		failed := rest.NotApplied(err) || rest.Unknown(err)
		if err != nil && !failed {
			return err
		}
		// A call with a key is repeated after a failure, and now and then as if its answer had been lost.
		if again = nil; p.request.Key != "" && (failed || random.IntN(8) == 0) {
			again = &p
		}
		if failed {
			url = pick(random, l.target.URLs)
			Sleep(ctx, refusedPause)
		}
	}
	return nil
}

func (l *Lane) next(random *rand.Rand, again *plan) (plan, bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	switch {
	case len(l.Calls) >= maxLaneCalls || l.unknowns >= maxLaneUnknowns:
		return plan{}, false
	case again != nil:
		return *again, true
	default:
		return l.choose(random), true
	}
}

// perform makes a call and records it. It leaves out those that tell nothing: a read without an answer, and a call
// that was certainly refused. Should such a call take effect all the same, nothing in the history explains it.
func (l *Lane) perform(p plan, send func(into any) error) error {
	var a answer
	p.call.Start = Now()
	err := send(&a)
	p.call.End = Now()

	l.mu.Lock()
	defer l.mu.Unlock()
	switch {
	case rest.NotApplied(err), rest.Unknown(err) && p.call.Verb.Reads():
		return err
	case rest.Unknown(err):
		p.call.Result.Unknown = true
		l.unknowns++
	default:
		if err = l.interpret(&p.call, a, err); err != nil {
			return fmt.Errorf("%s %s: %w", p.request.Method, p.request.Path, err)
		}
	}
	l.Calls = append(l.Calls, p.call)
	return err
}

// Finish reads what the lane's queues hold, which the judges need, and then clears them.
func (l *Lane) Finish(ctx context.Context) error {
	for _, queue := range history.Queues {
		p := l.peek(queue)
		if err := l.perform(p, func(into any) error { return l.target.API.Insist(ctx, l.target.URLs, p.request, into) }); err != nil {
			return err
		}
	}
	for _, queue := range history.Queues {
		if err := l.target.API.Insist(ctx, l.target.URLs, l.purge(queue, wire.StateAll).request, nil); err != nil {
			return err
		}
	}
	return nil
}

func pick[T any](random *rand.Rand, from []T) T { return from[random.IntN(len(from))] }
