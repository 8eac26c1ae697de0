package state

import (
	"cmp"
	"math"
	"slices"
	"time"
)

// A model states the queue's promises in the plainest code. It has one list of messages, and applies every deadline the
// moment that it passes. It follows the newest format; released_test.go holds the earlier ones to their recorded digests.
type model struct {
	now int64
	// messages has every message that was ever stored, in the order of arrival.
	messages      []*modelMessage
	defaultExpiry time.Duration
	// policies has the policy of each pattern in modelPatterns, and bindings the binding of each queue.
	policies map[string]Policy
	bindings map[string]Binding
	maxBytes int64
	// sender is the name of the token that makes the present call.
	sender string
	// locks counts the hand-outs so far. The count identifies a lock.
	locks int
	// handedAt has, for each queue, the time of each hand-out under a rate.
	handedAt map[string][]int64
	// newest has the message that was pushed last, for each entity that has messages.
	newest map[modelEntity]*modelMessage
}

func newModel() *model {
	return &model{
		now:           rigStart,
		defaultExpiry: Never,
		sender:        "tester",
		policies:      map[string]Policy{},
		bindings:      map[string]Binding{},
		handedAt:      map[string][]int64{},
		newest:        map[modelEntity]*modelMessage{},
	}
}

// modelPatterns lists, for each queue, the patterns that match it, most specific first.
var modelPatterns = map[string][]string{
	"a.x": {"a.x", "a.*", "*.x", ">"},
	"a.y": {"a.*", ">"},
	"b.x": {"*.x", ">"},
}

type modelEntity struct{ subject, name string }

type modelMessage struct {
	id, subject, payload string
	entity, origin, by   string
	priority             int
	pushedAt, expiresAt  int64
	// state is zero once the message is gone.
	state State
	// retry means that the message is delayed by a failure, not by its push.
	retry    bool
	attempts int
	// lock identifies the lock whose receipt is valid, or is zero. until is when the lease or the delay ends.
	lock     int
	until    int64
	reason   string
	beenDead bool
	// run says whether the last lock was a run's.
	run     runLock
	history []string
	// ending says how the message ended, once it is gone.
	ending string

	own      OwnRules
	progress string
	// runUntil is when the attempt of its lock must end, or zero. cancelled means that it was cancelled while locked.
	runUntil  int64
	cancelled bool

	// request means that the message was pushed as a queued request, and asking that its asker is still waiting.
	request, asking bool
	verdict         Verdict
	// repliedBy is the lock that answered the request.
	repliedBy int

	// arrival is the message's position in model.messages. place is the same, unless it took that of one that it replaced.
	arrival, place int
	// newestAt is the time that decides whether the message is its entity's newest. It is zero for an import.
	newestAt int64
	// replaced means that the message will not come back from its lock.
	replaced bool
	modelKin
	// first is the message as it was in its first queue, if it has been moved.
	first *modelMessage
}

// A modelReceipt is a lock as the model and the machine each know it.
type modelReceipt struct {
	message       *modelMessage
	lock          int
	text, replyTo string
}

func (r modelReceipt) holds() bool { return r.message.state != 0 && r.message.lock == r.lock }

// rule returns a field of the most specific policy that sets it for a queue.
func rule[T any](m *model, subject string, field func(Policy) *T, otherwise T) T {
	for _, pattern := range modelPatterns[subject] {
		if value := field(m.policies[pattern]); value != nil {
			return *value
		}
	}
	return otherwise
}

func (m *model) retains(subject string) bool {
	return rule(m, subject, func(p Policy) *bool { return p.Retain }, false)
}

func (m *model) ordered(subject string) bool {
	return rule(m, subject, func(p Policy) *bool { return p.Ordered }, false)
}

// lockRoom returns how many more of a queue's messages may be locked.
func (m *model) lockRoom(subject string) int {
	limit := cmp.Or(rule(m, subject, func(p Policy) *int64 { return p.MaxLocked }, 0), math.MaxInt32)
	return max(int(limit)-len(m.in(subject, Locked)), 0)
}

// in returns a queue's messages in some states.
func (m *model) in(subject string, states State) []*modelMessage { return m.of(subject, "", states) }

// of is like in, but returns only the messages of one entity, unless that is empty.
func (m *model) of(subject, entity string, states State) (found []*modelMessage) {
	for _, message := range m.messages {
		if message.state&states != 0 && message.subject == subject && (entity == "" || message.entity == entity) {
			found = append(found, message)
		}
	}
	return found
}

func (m *model) expired(message *modelMessage) bool { return reached(message.expiresAt, m.now) }

// become changes a message's state, and adds an event to its history unless that is empty.
func (message *modelMessage) become(state State, event string) {
	message.state = state
	message.until = 0
	message.retry = false
	if event != "" {
		message.history = append(message.history, event)
	}
	message.ending = endingAfter[event]
	if message.asking && event == "cancelled" {
		message.setVerdict(Cancelled)
	} else if message.asking && (state == 0 || state == Dead) {
		message.setVerdict(Unanswered)
	}
}

func (message *modelMessage) die(reason string) {
	message.become(Dead, "dead")
	message.lock = 0
	message.reason = reason
}

// setVerdict gives a request its outcome, under its first id too.
func (message *modelMessage) setVerdict(verdict Verdict) {
	message.asking = verdict == Pending
	message.verdict = verdict
	if message.first != nil {
		message.first.setVerdict(verdict)
	}
}

// revive is what a redrive and a move both do to a dead message.
func (message *modelMessage) revive() {
	message.beenDead = true
	if message.request {
		message.setVerdict(Pending)
	}
}

func (message *modelMessage) busy() bool { return message.state == Locked || message.retry }

func (message *modelMessage) publicEntity() modelEntity {
	return modelEntity{subject: message.subject, name: rank{entity: message.entity}.publicEntity()}
}

// backoff returns the wait before a message's next attempt, in milliseconds.
func (m *model) backoff(message *modelMessage) int64 {
	wait := rule(m, message.subject, func(p Policy) *time.Duration { return p.RetryDelay }, 0)
	limit := rule(m, message.subject, func(p Policy) *time.Duration { return p.MaxRetryDelay }, time.Hour)
	wait = ownOr(message.own.RetryDelay, wait)
	limit = max(limit, message.own.RetryDelay)
	for range message.attempts - 1 {
		wait = min(2*wait, limit)
	}
	return spread(min(wait, limit), Sequence(message.id)).Milliseconds()
}

func (m *model) exhausted(message *modelMessage) bool {
	limit := ownOr(message.own.MaxAttempts, rule(m, message.subject, func(p Policy) *int64 { return p.MaxAttempts }, 0))
	return limit > 0 && int64(message.attempts) >= limit
}

// fail ends a lock without a delete. The reason is used only if the message dies.
func (m *model) fail(message *modelMessage, event string, readyAt int64, dies bool, reason string) {
	message.become(Delayed, event)
	message.retry = true
	message.until = readyAt
	switch {
	case message.cancelled:
		message.become(0, "cancelled")
	case message.replaced:
		message.become(0, "replaced")
	case dies:
		message.die(reason)
	}
}

// settleTime applies whatever is due.
func (m *model) settleTime() {
	for _, message := range m.messages {
		if message.state == Locked && message.until <= m.now {
			m.lapse(message)
		}
		if message.state == Delayed && !message.waiting && message.until <= m.now {
			if !message.retry {
				message.newestAt = message.pushedAt
				m.noteNewest(message)
			}
			message.become(Ready, "")
		}
		if message.state&(Ready|Delayed) == 0 || !m.expired(message) {
			continue
		}
		if message.beenDead {
			message.die("expired")
		} else {
			message.become(0, "expired")
		}
	}
	if m.endWaits() {
		m.settleTime()
	}
	for entity := range m.newest {
		if len(m.of(entity.subject, entity.name, AnyState)) == 0 {
			delete(m.newest, entity)
		}
	}
}

// eligible returns what a queue could hand out if no limit held it back, in order.
func (m *model) eligible(subject string) (line []*modelMessage) {
	blocked := map[string]bool{}
	for _, message := range m.in(subject, AnyState) {
		blocked[message.entity] = blocked[message.entity] || message.busy()
	}
	for _, message := range m.in(subject, Ready) {
		if message.entity == "" || !blocked[message.entity] {
			line = append(line, message)
			blocked[message.entity] = true
		}
	}
	slices.SortFunc(line, func(a, b *modelMessage) int {
		if m.ordered(subject) {
			return cmp.Compare(a.place, b.place)
		}
		return cmp.Or(cmp.Compare(b.priority, a.priority), cmp.Compare(a.place, b.place))
	})
	return line
}

// available returns what one call could be handed from a queue, in order. It takes no account of the rate or max_locked.
func (m *model) available(subject string) []*modelMessage {
	line := m.eligible(subject)
	switch {
	case rule(m, subject, func(p Policy) *bool { return p.Paused }, false), m.heldByRun(subject):
		return nil
	case !m.ordered(subject):
		return line
	case slices.ContainsFunc(m.in(subject, AnyState), (*modelMessage).busy):
		return nil
	default:
		return line[:min(1, len(line))]
	}
}

// urgency returns the priority with which a message competes against other queues' messages. The head of an ordered
// queue has the highest priority of the messages behind it.
func (m *model) urgency(message *modelMessage) int {
	urgency := message.priority
	if m.ordered(message.subject) {
		for _, behind := range m.eligible(message.subject) {
			urgency = max(urgency, behind.priority)
		}
	}
	return urgency
}

// allowance returns the least and the most that a queue's rate may allow now. The machine may count a hand-out against
// the rate for a thirty-second of the period longer than it must.
func (m *model) allowance(subject string) (least, most int) {
	rate := rule(m, subject, func(p Policy) *Rate { return p.Rate }, Rate{Count: math.MaxInt32})
	least = int(rate.Count)
	most = int(rate.Count)
	for _, at := range m.handedAt[subject] {
		if m.now-at <= rate.Per.Milliseconds() {
			most--
		}
		if m.now-at <= rate.Per.Milliseconds()*33/32 {
			least--
		}
	}
	return max(least, 0), max(most, 0)
}

func (m *model) handOut(message *modelMessage, lease time.Duration) {
	if rule(m, message.subject, func(p Policy) *Rate { return p.Rate }, Rate{}).Count > 0 {
		m.handedAt[message.subject] = append(m.handedAt[message.subject], m.now)
	}
	message.attempts++
	message.run = notInRun
	if lease == 0 {
		message.become(0, "taken")
		return
	}
	message.become(Locked, "locked")
	message.lock = m.locks
	message.runUntil = m.runUntil(message)
	message.until = earlier(m.now+lease.Milliseconds(), message.runUntil)
}

// mayRelock reports whether a lapsed lock can be extended.
func (m *model) mayRelock(message *modelMessage) bool {
	for _, other := range m.of(message.subject, message.entity, AnyState) {
		goesFirst := other.arrival < message.arrival && (other.state == Ready || other.retry)
		if message.entity != "" && (other.state == Locked || goesFirst) {
			return false
		}
	}
	return m.lockRoom(message.subject) > 0 && message.run == notInRun
}

// settle returns the positions of the receipts that fail.
func (m *model) settle(call *Settle, receipts []modelReceipt) (failed []int) {
	var held []*modelMessage
	for _, receipt := range receipts {
		if receipt.holds() && !slices.Contains(held, receipt.message) {
			held = append(held, receipt.message)
		}
	}
	for _, message := range held {
		if call.Verb == Extend && !reached(message.runUntil, m.now) && (message.state == Locked || m.mayRelock(message)) {
			message.become(Locked, "extended")
			if call.Detach && message.run == inRun {
				message.run = detached
			}
			message.until = earlier(m.now+call.Lease.Milliseconds(), message.runUntil)
			message.progress = cmp.Or(string(call.Progress), message.progress)
		}
	}
	for i, receipt := range receipts {
		alreadyDeleted := call.Verb == Delete && receipt.message.state == 0
		notExtended := call.Verb == Extend && receipt.message.state != Locked
		if !receipt.holds() && !alreadyDeleted || notExtended {
			failed = append(failed, i)
		}
	}
	for _, message := range held {
		switch call.Verb {
		case Delete:
			message.become(0, "deleted")
		case Release:
			m.release(call, message)
		case Extend:
		}
	}
	return failed
}

func (m *model) release(call *Settle, message *modelMessage) {
	if message.run != notInRun {
		message.attempts++
		message.run = notInRun
	}
	wait := m.backoff(message)
	dies := call.Dead || m.exhausted(message)
	if call.Uncounted {
		message.attempts--
		wait = 0
		dies = call.Dead
	}
	if call.Delay != nil {
		wait = call.Delay.Milliseconds()
	}
	message.lock = 0
	message.reason = cmp.Or(call.Reason, message.reason)
	m.fail(message, "released", cmp.Or(call.At, m.now+wait), dies, call.Reason)
}

// redrive reports whether it revives the message.
func (m *model) redrive(message *modelMessage, expired bool) bool {
	if message.state != Dead || m.expired(message) && !expired {
		return false
	}
	if m.expired(message) {
		message.expiresAt = 0
	}
	message.become(Ready, "redriven")
	message.revive()
	message.attempts = 0
	message.reason = ""
	return true
}

// noteNewest makes a message its entity's newest, unless another was pushed later.
func (m *model) noteNewest(message *modelMessage) {
	other := m.newest[message.publicEntity()]
	if other == nil || cmp.Or(cmp.Compare(message.newestAt, other.newestAt), cmp.Compare(message.arrival, other.arrival)) > 0 {
		m.newest[message.publicEntity()] = message
	}
}

// values returns the subjects and payloads with which a screen opens.
func (m *model) values() (values []string) {
	for _, message := range m.newest {
		if m.retains(message.subject) && message.state != 0 && !message.replaced && !m.expired(message) {
			values = append(values, message.subject+" "+message.payload)
		}
	}
	slices.Sort(values)
	return values
}
