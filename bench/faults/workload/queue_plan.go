package workload

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"time"

	"github.com/busq/busq/api/wire"
	"github.com/busq/busq/bench/faults/history"
	"github.com/busq/busq/bench/harness/rest"
)

const (
	maxBatch = 3
	// recent is how far back clients reach for a message or a receipt. Many that they find are stale.
	recent = 5

	shortDelay  = 300 * time.Millisecond
	shortExpiry = 1500 * time.Millisecond
	shortWait   = 200 * time.Millisecond
)

var (
	leases = []time.Duration{wire.MinLease, wire.MinLease, time.Hour}

	// mix has each verb as often as it is wanted.
	mix = slices.Concat(
		slices.Repeat([]history.Verb{history.Push, history.Lock}, 8),
		slices.Repeat([]history.Verb{history.Delete, history.Release, history.Peek}, 4),
		slices.Repeat([]history.Verb{history.Request, history.Take, history.Extend, history.Reply, history.Count}, 2),
		[]history.Verb{history.Remove, history.Purge, history.Redrive, history.Get, history.Outcome},
	)
)

// A plan is one call, as the judges see it and as HTTP.
type plan struct {
	call    history.Call
	request rest.Request
}

func (l *Lane) choose(random *rand.Rand) plan {
	verb, queue := pick(random, mix), pick(random, history.Queues[:])
	switch verb {
	case history.Take, history.Lock:
		return l.handOut(random, verb, pick(random, []string{queue, queue, history.Both}))
	case history.Peek:
		return l.peek(queue)
	case history.Count:
		return plan{history.Call{Verb: verb, Queue: queue}, rest.Get(l.path(queue))}
	case history.Purge:
		return l.purge(queue, pick(random, []wire.State{wire.StateAll, wire.StateDead}))
	case history.Redrive:
		return plan{history.Call{Verb: verb, Queue: queue}, rest.Post(l.path(queue)+"/redrive", nil)}
	case history.Request:
		draft := history.Draft{Name: l.name("m"), Queue: queue}
		return l.keyed(random, plan{history.Call{Verb: verb, Drafts: []history.Draft{draft}}, rest.Post(l.path(queue)+"/request", draft.Name)})
	case history.Delete, history.Extend, history.Release:
		if len(l.holds) > 0 {
			return l.settle(random, verb)
		}
	case history.Reply:
		if holds := slices.DeleteFunc(slices.Clone(l.holds), func(h history.Hold) bool { return l.proofs[h].replyTo == "" }); len(holds) > 0 {
			hold := pickRecent(random, holds)
			call := history.Call{Verb: verb, Holds: []history.Hold{hold}, Repeatable: true}
			return plan{call, rest.Post("/v1/replies/"+l.proofs[hold].replyTo, map[string]string{"payload": hold.Lock})}
		}
	case history.Outcome:
		if len(l.requests) > 0 {
			name := pickRecent(random, l.requests)
			return plan{history.Call{Verb: verb, Name: name}, rest.Get("/v1/requests/" + l.messages[name].id)}
		}
	case history.Get, history.Remove:
		if len(l.pushed) > 0 {
			return l.byID(random, verb, pickRecent(random, l.pushed))
		}
	}
	return l.keyed(random, l.push(random))
}

func (l *Lane) name(prefix string) string {
	l.names++
	return prefix + strconv.Itoa(l.names)
}

func (l *Lane) subject(queue string) string { return l.Name + "." + queue }
func (l *Lane) path(queue string) string    { return "/v1/queues/" + l.subject(queue) }

func (l *Lane) keyed(random *rand.Rand, p plan) plan {
	if random.IntN(2) == 0 {
		p.request.Key = l.Name + l.name("-")
	}
	return p
}

func (l *Lane) push(random *rand.Rand) plan {
	call, batch := history.Call{Verb: history.Push}, wire.Batch{}
	for range 1 + random.IntN(maxBatch) {
		draft := history.Draft{Name: l.name("m"), Queue: pick(random, history.Queues[:])}
		message := wire.Draft{Subject: l.subject(draft.Queue), Payload: []byte(strconv.Quote(draft.Name))}
		if random.IntN(8) == 0 {
			draft.Delay, message.Delay = shortDelay, wire.Duration(shortDelay)
		}
		if random.IntN(8) == 0 {
			draft.Expiry, message.Expiry = shortExpiry, new(wire.Duration(shortExpiry))
		}
		l.messages[draft.Name] = known{queue: draft.Queue, expires: draft.Expiry > 0}
		call.Drafts, batch.Messages = append(call.Drafts, draft), append(batch.Messages, message)
	}
	if len(l.holds) > 0 && random.IntN(4) == 0 {
		call.Holds, batch.Delete = l.pickHolds(random)
	}
	if first := call.Drafts[0]; len(call.Drafts) == 1 && call.Holds == nil && first.Delay+first.Expiry == 0 {
		return plan{call, rest.Post(l.path(first.Queue)+"/messages", first.Name)}
	}
	return plan{call, rest.Post("/v1/queues", batch)}
}

func (l *Lane) handOut(random *rand.Rand, verb history.Verb, queue string) plan {
	call := history.Call{Verb: verb, Queue: queue, Max: 1 + random.IntN(maxBatch)}
	wait := pick(random, []time.Duration{0, 0, 0, shortWait})
	path := fmt.Sprintf("%s/%s?max=%d&wait=%v", l.path(queue), verb, call.Max, wait)
	if verb == history.Take {
		return plan{call, rest.Post(path, nil)}
	}
	call.Lock, call.Lease = l.name("L"), pick(random, leases)
	p := l.keyed(random, plan{call, rest.Post(fmt.Sprintf("%s&lease=%v", path, call.Lease), nil)})
	p.call.Repeatable = p.request.Key != "" || wait > 0 // a follower gives a waiting lock a key of its own
	return p
}

func (l *Lane) settle(random *rand.Rand, verb history.Verb) plan {
	call, body, path := history.Call{Verb: verb, Repeatable: verb == history.Delete}, wire.Release{}, "/v1/locks/"+string(verb)
	call.Holds, body.Receipts = l.pickHolds(random)
	// The model leaves out the dead that are past their expiry, so only what never expires is made dead.
	expires := slices.ContainsFunc(call.Holds, func(h history.Hold) bool { return l.messages[h.Name].expires })
	switch way := random.IntN(4); {
	case verb == history.Extend:
		call.Lease = pick(random, leases)
		path += "?lease=" + call.Lease.String()
	case verb == history.Release && way == 0:
		call.Delay = shortDelay
		path += "?delay=" + call.Delay.String()
	case verb == history.Release && way == 1 && !expires:
		call.Dead, body.Dead = true, true
	}
	return plan{call, rest.Post(path, body)}
}

// pickHolds returns the receipts of one or two different messages.
func (l *Lane) pickHolds(random *rand.Rand) (holds []history.Hold, receipts []string) {
	for range 1 + random.IntN(2) {
		if hold := pickRecent(random, l.holds); holds == nil || holds[0].Name != hold.Name {
			holds, receipts = append(holds, hold), append(receipts, l.proofs[hold].receipt)
		}
	}
	return holds, receipts
}

func (l *Lane) byID(random *rand.Rand, verb history.Verb, name string) plan {
	m := l.messages[name]
	call, path := history.Call{Verb: verb, Queue: m.queue, Name: name}, l.path(m.queue)+"/messages/"+m.id
	if verb == history.Get {
		return plan{call, rest.Get(path)}
	}
	call.Force = random.IntN(2) == 0
	return plan{call, rest.Delete(fmt.Sprintf("%s?force=%t", path, call.Force))}
}

func (l *Lane) peek(queue string) plan {
	return plan{history.Call{Verb: history.Peek, Queue: queue}, rest.Get(fmt.Sprintf("%s/messages?max=%d", l.path(queue), wire.MaxBatch))}
}

func (l *Lane) purge(queue string, state wire.State) plan {
	call := history.Call{Verb: history.Purge, Queue: queue, Dead: state == wire.StateDead}
	return plan{call, rest.Delete(l.path(queue) + "?state=" + string(state))}
}

func pickRecent[T any](random *rand.Rand, from []T) T {
	return pick(random, from[max(0, len(from)-recent):])
}
