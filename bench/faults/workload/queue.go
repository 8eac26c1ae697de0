package workload

import (
	"context"
	"fmt"
	"time"

	"github.com/busq/busq/api/wire"
	"github.com/busq/busq/bench/faults/check"
	"github.com/busq/busq/bench/harness"
	"github.com/busq/busq/bench/harness/rest"
)

const (
	maxPairCalls = 90
	// refusedPause keeps a client from spinning while no node is up.
	refusedPause = 20 * time.Millisecond
)

// pairPaces are the longest pauses between one client's calls. Fast lanes make calls race, and slow lanes see leases end.
var pairPaces = []time.Duration{3 * time.Millisecond, 40 * time.Millisecond, 150 * time.Millisecond, 300 * time.Millisecond}

// A queuePair has three clients use every plain queue operation on two queues. The lane's mutex guards its fields.
type queuePair struct {
	check.QueuePair
	lane *Lane
	// retryDelay is the retry delay in the queues' policy, or 0 if they have no policy.
	retryDelay time.Duration

	unknowns int
	pushed   []string // pushed names the messages whose ids are known, oldest first.
	requests []string // requests names those of them that are queued requests.
	messages map[string]knownMessage
	holds    []check.Hold // holds are oldest first, and include the stale ones.
	grants   map[check.Hold]grant
}

// A knownMessage is what the clients have learnt about a message.
type knownMessage struct {
	id, queue string
	expires   bool
}

// A grant is what a lock returned for one message.
type grant struct{ receipt, replyTo string }

func newQueuePair(l *Lane) (script, check.History) {
	q := &queuePair{lane: l, messages: map[string]knownMessage{}, grants: map[check.Hold]grant{}}
	if l.random.IntN(6) == 0 {
		q.retryDelay = shortDelay
	}
	return q, &q.QueuePair
}

func (q *queuePair) race(ctx context.Context) error {
	if q.retryDelay > 0 {
		delay := wire.Duration(q.retryDelay)
		if err := q.lane.setPolicy(ctx, check.Both, wire.Policy{RetryDelay: &delay, MaxRetryDelay: &delay}); err != nil {
			return err
		}
	}
	return q.lane.race(ctx, pick(q.lane.random, pairPaces...), q.caller(0), q.caller(1), q.caller(2))
}

// caller returns the step of one client. Unlike the other lanes, it records each attempt under a key as a call of its own.
func (q *queuePair) caller(number int) step {
	var again *plan
	return func(ctx context.Context, c *client) error {
		p, err := q.next(c, again)
		if err != nil {
			return err
		}
		p.call.Client = number
		p.call.Node = c.url
		err = q.perform(p, func(answer any) error { return c.sendOnce(ctx, p.request, answer) })
		failed := rest.NotApplied(err) || rest.Unknown(err)
		if err != nil && !failed {
			return err
		}
		// A call with a key is repeated after a failure, and now and then as if its answer had been lost.
		again = nil
		if p.request.Key != "" && (failed || c.random.IntN(8) == 0) {
			again = &p
		}
		if !failed {
			return nil
		}
		c.changeNode()
		return harness.Sleep(ctx, refusedPause)
	}
}

func (q *queuePair) next(c *client, again *plan) (plan, error) {
	q.lane.mu.Lock()
	defer q.lane.mu.Unlock()
	switch {
	case len(q.Calls) >= maxPairCalls || q.unknowns >= maxUnknowns:
		return plan{}, errHistoryFull
	case again != nil:
		return *again, nil
	default:
		return q.choose(c.random), nil
	}
}

// perform makes a call and records it. It leaves out the calls that tell nothing: a read without an answer, and a call
// that was certainly refused. If such a call takes effect anyway, nothing in the history explains that effect.
func (q *queuePair) perform(p plan, send func(answer any) error) error {
	var a queueAnswer
	p.call.Start = Now()
	err := send(&a)
	p.call.End = Now()

	q.lane.mu.Lock()
	defer q.lane.mu.Unlock()
	switch {
	case rest.NotApplied(err), rest.Unknown(err) && p.call.Verb.Reads():
		return err
	case rest.Unknown(err):
		p.call.Result.Unknown = true
		q.unknowns++
	default:
		err = q.interpret(&p.call, a, err)
		if err != nil {
			return fmt.Errorf("%v: %w", p.request, err)
		}
	}
	q.Calls = append(q.Calls, p.call)
	return err
}

func (q *queuePair) finish(ctx context.Context) error {
	for _, queue := range check.PairQueues {
		p := q.peek(queue)
		if err := q.perform(p, func(answer any) error { return q.lane.retry(ctx, p.request, answer) }); err != nil {
			return err
		}
	}
	return nil
}
