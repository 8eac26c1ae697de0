package queue

import (
	"container/list"
	"sync"

	"github.com/busq/busq/queue/state"
	"github.com/busq/busq/raft"
)

// maxWaiting bounds the takes and locks parked on the leader, and likewise the
// readers of the feed.
const maxWaiting = 100_000

// The waitingRoom holds the takes and locks that found nothing.
//
// When a queue has messages, they are promised to the longest-waiting calls, up
// to what each asked for, and only those calls wake. A promise reserves nothing
// in the state: a call that never waited may get there first. It only keeps the
// same messages from waking anyone else, and whoever holds one gives it up after
// its attempt, and offers what is then left to the next in line.
//
// No wake-up is lost, because a call parks before its last look at the state and
// offers follow the commit.
type waitingRoom struct {
	mutex    sync.Mutex
	lines    lines
	promised map[queueName]int
	byKey    map[string]*waiter
	arrivals uint64
}

type queueName struct{ project, subject string }

// A waiter is one call. The room's mutex guards it while it is parked.
type waiter struct {
	project, pattern, key string
	max                   int
	woken                 chan struct{}

	arrival  uint64
	place    place // has no element unless in line
	promises []state.Offer
	wanted   int // max, less what is promised
	replaced bool
}

func (r *waitingRoom) count() int {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	return r.lines.length
}

// enter makes a keyed call the only one with its key.
func (r *waitingRoom) enter(w *waiter) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if earlier := r.byKey[w.key]; earlier != nil {
		earlier.replaced = true
		r.rouse(earlier)
	}
	if r.byKey == nil {
		r.byKey = map[string]*waiter{}
	}
	r.byKey[w.key] = w
}

func (r *waitingRoom) exit(w *waiter) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if r.byKey[w.key] == w {
		delete(r.byKey, w.key)
	}
}

func (r *waitingRoom) park(w *waiter) error {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if r.lines.length >= maxWaiting {
		return raft.ErrOverloaded
	}
	r.arrivals++
	w.arrival, w.wanted, w.place = r.arrivals, w.max, r.lines.join(w.project, w.pattern, w)
	return nil
}

// unpark takes a call out of line. It must give up the promises it gets.
func (r *waitingRoom) unpark(w *waiter) (promises []state.Offer, replaced bool) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	r.leaveLine(w)
	select {
	case <-w.woken:
	default:
	}
	promises, w.promises = w.promises, nil
	return promises, w.replaced
}

func (r *waitingRoom) leaveLine(w *waiter) {
	if w.place.element != nil {
		r.lines.leave(w.place)
		w.place = place{}
	}
}

// rouse makes a call look at the state again, with no promise.
func (r *waitingRoom) rouse(w *waiter) {
	r.leaveLine(w)
	signal(w.woken)
}

// giveUp ends promises, and returns those of their queues that someone waits for.
func (r *waitingRoom) giveUp(project string, promises []state.Offer) (awaited []string) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	for _, promise := range promises {
		name := queueName{project, promise.Subject}
		if r.promised[name] -= promise.Count; r.promised[name] == 0 {
			delete(r.promised, name)
		}
		if r.firstInLine(name) != nil {
			awaited = append(awaited, promise.Subject)
		}
	}
	return awaited
}

// wake carries out the effects of a batch of commands on waiting calls.
func (r *waitingRoom) wake(batch []*state.Effects) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	for _, effects := range batch {
		// A replaced call may have locked something that its repeat must now return.
		if w := r.byKey[string(effects.LockKey)]; w != nil && w.place.element != nil {
			r.rouse(w)
		}
		if effects.RulesChanged {
			for _, w := range r.lines.all(effects.Project) {
				r.rouse(w.(*waiter))
			}
		}
		for _, offer := range effects.Offers {
			r.promise(queueName{effects.Project, offer.Subject}, offer.Count)
		}
	}
}

// promise deals out what a queue has beyond what is already promised.
func (r *waitingRoom) promise(name queueName, available int) {
	for spare := available - r.promised[name]; spare > 0; {
		w := r.firstInLine(name)
		if w == nil {
			return
		}
		count := min(spare, w.wanted)
		spare -= count
		if r.promised == nil {
			r.promised = map[queueName]int{}
		}
		r.promised[name] += count
		w.promises = append(w.promises, state.Offer{Subject: name.subject, Count: count})
		if w.wanted -= count; w.wanted == 0 {
			r.leaveLine(w)
		}
		signal(w.woken)
	}
}

func (r *waitingRoom) firstInLine(name queueName) (first *waiter) {
	r.lines.matching(name.project, name.subject, func(line *list.List) {
		if w := line.Front().Value.(*waiter); first == nil || w.arrival < first.arrival {
			first = w
		}
	})
	return first
}
