package workload

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"time"

	"github.com/busq/busq/api/wire"
	"github.com/busq/busq/bench/faults/check"
	"github.com/busq/busq/bench/harness/rest"
)

const (
	maxBatch = 3
	// recent is how many of the latest messages or receipts a client picks from. Many of them are stale.
	recent = 5

	shortDelay  = 300 * time.Millisecond
	shortExpiry = 1500 * time.Millisecond
	shortWait   = 200 * time.Millisecond
)

var (
	// mix lists the verbs that clients pick from. A verb that is wanted more often is listed more often.
	mix = slices.Concat(
		slices.Repeat([]check.Verb{check.VerbPush, check.VerbLock}, 8),
		slices.Repeat([]check.Verb{check.VerbDelete, check.VerbRelease, check.VerbPeek}, 4),
		slices.Repeat([]check.Verb{check.VerbRequest, check.VerbTake, check.VerbExtend, check.VerbReply, check.VerbCount}, 2),
		[]check.Verb{check.VerbRemove, check.VerbPurge, check.VerbRedrive, check.VerbGet, check.VerbOutcome},
	)
)

// A plan is one call, as the judges see it and as HTTP.
type plan struct {
	call    check.QueueCall
	request rest.Request
}

func (q *queuePair) choose(random *rand.Rand) plan {
	verb := pick(random, mix...)
	queue := pick(random, check.PairQueues[:]...)
	switch verb {
	case check.VerbTake, check.VerbLock:
		return q.handOut(random, verb, pick(random, queue, queue, check.Both))
	case check.VerbPeek:
		return q.peek(queue)
	case check.VerbCount:
		return plan{call: check.QueueCall{Verb: verb, Queue: queue}, request: rest.Get(q.lane.path(queue))}
	case check.VerbPurge:
		return q.purge(queue, pick(random, wire.StateAll, wire.StateDead))
	case check.VerbRedrive:
		return plan{call: check.QueueCall{Verb: verb, Queue: queue}, request: rest.Post(q.lane.path(queue)+"/redrive", nil)}
	case check.VerbRequest:
		draft := check.Draft{Name: q.lane.unique("m"), Queue: queue}
		call := check.QueueCall{Verb: verb, Drafts: []check.Draft{draft}}
		return q.sometimesKeyed(random, plan{call: call, request: rest.Post(q.lane.path(queue)+"/request", draft.Name)})
	case check.VerbDelete, check.VerbExtend, check.VerbRelease:
		if len(q.holds) > 0 {
			return q.settle(random, verb)
		}
	case check.VerbReply:
		holds := slices.DeleteFunc(slices.Clone(q.holds), func(h check.Hold) bool { return q.grants[h].replyTo == "" })
		if len(holds) > 0 {
			hold := pickRecent(random, holds)
			call := check.QueueCall{Verb: verb, Holds: []check.Hold{hold}, Repeatable: true}
			return plan{
				call: call, request: rest.Post("/v1/replies/"+q.grants[hold].replyTo, map[string]string{"payload": hold.Lock}),
			}
		}
	case check.VerbOutcome:
		if len(q.requests) > 0 {
			name := pickRecent(random, q.requests)
			return plan{call: check.QueueCall{Verb: verb, Name: name}, request: rest.Get("/v1/requests/" + q.messages[name].id)}
		}
	case check.VerbGet, check.VerbRemove:
		if len(q.pushed) > 0 {
			return q.byID(random, verb, pickRecent(random, q.pushed))
		}
	}
	return q.sometimesKeyed(random, q.push(random))
}

func (q *queuePair) sometimesKeyed(random *rand.Rand, p plan) plan {
	if random.IntN(2) == 0 {
		p.request = q.lane.keyed(p.request)
	}
	return p
}

func (q *queuePair) push(random *rand.Rand) plan {
	call := check.QueueCall{Verb: check.VerbPush}
	batch := wire.Batch{}
	for range 1 + random.IntN(maxBatch) {
		draft := check.Draft{Name: q.lane.unique("m"), Queue: pick(random, check.PairQueues[:]...)}
		message := wire.Draft{Subject: q.lane.subject(draft.Queue), Payload: []byte(strconv.Quote(draft.Name))}
		if random.IntN(8) == 0 {
			draft.Delay = shortDelay
			message.Delay = wire.Duration(shortDelay)
		}
		if random.IntN(8) == 0 {
			draft.Expiry = shortExpiry
			message.Expiry = new(wire.Duration(shortExpiry))
		}
		q.messages[draft.Name] = knownMessage{queue: draft.Queue, expires: draft.Expiry > 0}
		call.Drafts = append(call.Drafts, draft)
		batch.Messages = append(batch.Messages, message)
	}
	if len(q.holds) > 0 && random.IntN(4) == 0 {
		call.Holds, batch.Delete = q.pickHolds(random)
	}
	if first := call.Drafts[0]; len(call.Drafts) == 1 && call.Holds == nil && first.Delay+first.Expiry == 0 {
		return plan{call: call, request: rest.Post(q.lane.path(first.Queue)+"/messages", first.Name)}
	}
	return plan{call: call, request: rest.Post("/v1/queues", batch)}
}

func (q *queuePair) handOut(random *rand.Rand, verb check.Verb, queue string) plan {
	call := check.QueueCall{Verb: verb, Queue: queue, Max: 1 + random.IntN(maxBatch)}
	wait := pick(random, 0, 0, 0, shortWait)
	path := fmt.Sprintf("%s/%s?max=%d&wait=%v", q.lane.path(queue), verb, call.Max, wait)
	if verb == check.VerbTake {
		return plan{call: call, request: rest.Post(path, nil)}
	}
	call.Lock = q.lane.unique("L")
	call.Lease = q.lease(random)
	p := q.sometimesKeyed(random, plan{call: call, request: rest.Post(fmt.Sprintf("%s&lease=%v", path, call.Lease), nil)})
	p.call.Repeatable = p.request.Key != "" || wait > 0 // A follower gives a waiting lock a key of its own.
	return p
}

// lease picks the length of a lease. The model leaves out the retry delay after a lapse, so no lease ends in a lane that
// has a retry delay.
func (q *queuePair) lease(random *rand.Rand) time.Duration {
	if q.retryDelay > 0 {
		return time.Hour
	}
	return pick(random, wire.MinLease, wire.MinLease, time.Hour)
}

// mayDie reports whether the model can follow a message through death and redrive. It leaves out the expiry of a message
// that has been dead, and the last release's rule that a redriven request cannot be answered.
func (q *queuePair) mayDie(h check.Hold) bool {
	return !q.messages[h.Name].expires && (q.lane.target.Upgraded || q.grants[h].replyTo == "")
}

func (q *queuePair) settle(random *rand.Rand, verb check.Verb) plan {
	call := check.QueueCall{Verb: verb, Repeatable: verb == check.VerbDelete}
	body := wire.Release{}
	path := "/v1/locks/" + string(verb)
	call.Holds, body.Receipts = q.pickHolds(random)
	mustLive := slices.ContainsFunc(call.Holds, func(h check.Hold) bool { return !q.mayDie(h) })
	switch way := random.IntN(4); {
	case verb == check.VerbExtend:
		call.Lease = q.lease(random)
		path += "?lease=" + call.Lease.String()
	case verb == check.VerbRelease && way == 0:
		call.Delay = shortDelay
		path += "?delay=" + call.Delay.String()
	case verb == check.VerbRelease && way == 1 && !mustLive:
		call.Dead = true
		body.Dead = true
	case verb == check.VerbRelease:
		call.Delay = q.retryDelay
		call.Spread = true
	}
	return plan{call: call, request: rest.Post(path, body)}
}

// pickHolds returns the receipts of one or two different messages.
func (q *queuePair) pickHolds(random *rand.Rand) (holds []check.Hold, receipts []string) {
	for range 1 + random.IntN(2) {
		if hold := pickRecent(random, q.holds); holds == nil || holds[0].Name != hold.Name {
			holds = append(holds, hold)
			receipts = append(receipts, q.grants[hold].receipt)
		}
	}
	return holds, receipts
}

func (q *queuePair) byID(random *rand.Rand, verb check.Verb, name string) plan {
	m := q.messages[name]
	call := check.QueueCall{Verb: verb, Queue: m.queue, Name: name}
	path := q.lane.path(m.queue) + "/messages/" + m.id
	if verb == check.VerbGet {
		return plan{call: call, request: rest.Get(path)}
	}
	call.Force = random.IntN(2) == 0
	return plan{call: call, request: rest.Delete(fmt.Sprintf("%s?force=%t", path, call.Force))}
}

func (q *queuePair) peek(queue string) plan {
	call := check.QueueCall{Verb: check.VerbPeek, Queue: queue}
	return plan{call: call, request: rest.Get(fmt.Sprintf("%s/messages?max=%d", q.lane.path(queue), wire.MaxBatch))}
}

func (q *queuePair) purge(queue string, state wire.State) plan {
	call := check.QueueCall{Verb: check.VerbPurge, Queue: queue, Dead: state == wire.StateDead}
	return plan{call: call, request: rest.Delete(q.lane.path(queue) + "?state=" + string(state))}
}

func pickRecent[T any](random *rand.Rand, from []T) T {
	return pick(random, from[max(0, len(from)-recent):]...)
}
