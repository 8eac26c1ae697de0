package state

import (
	"cmp"
	"math"
	"slices"
	"time"
)

// A model is the queue's promises in the plainest code: one list of messages,
// and every deadline applied the moment that it passes.
type model struct {
	now           int64
	messages      []*modelMessage // in push order; the gone stay
	defaultExpiry time.Duration
	policies      map[string]Policy // for modelPatterns
	bindings      map[string]Binding
	maxBytes      int64
	locks         int
	// handedAt has the time of each hand-out under a rate, by queue.
	handedAt map[string][]int64
}

// modelPatterns lists, for each queue, the patterns that match it, most specific first.
var modelPatterns = map[string][]string{
	"a.x": {"a.x", "a.*", "*.x", ">"},
	"a.y": {"a.*", ">"},
	"b.x": {"*.x", ">"},
}

type modelMessage struct {
	id, subject, payload string
	state                State // zero when gone
	retry                bool  // delayed by a failure, not by its push
	attempts, lock       int
	until, expiresAt     int64
	reason               string
	asking               bool
	verdict              Verdict
	repliedBy            int
	history              []string

	entity, origin string
	priority       int
	pushedAt       int64
	// place is its own position among the model's messages, or that of the one that it replaced.
	place int
	// replaced means that it will not come back from its lock. first is what it was before it was moved.
	replaced bool
	first    *modelMessage
}

// A modelReceipt is a lock as the model and the machine each know it.
type modelReceipt struct {
	message       *modelMessage
	lock          int
	text, replyTo string
}

func (r modelReceipt) holds() bool { return r.message.state != 0 && r.message.lock == r.lock }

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

// lockRoom is how many more of a queue's messages may be locked.
func (m *model) lockRoom(subject string) int {
	limit := cmp.Or(rule(m, subject, func(p Policy) *int64 { return p.MaxLocked }, 0), math.MaxInt32)
	return max(int(limit)-len(m.in(subject, Locked)), 0)
}

func (m *model) in(subject string, states State) []*modelMessage { return m.of(subject, "", states) }

// of returns an entity's messages, or with none, any.
func (m *model) of(subject, entity string, states State) (found []*modelMessage) {
	for _, message := range m.messages {
		if message.state&states != 0 && message.subject == subject && (entity == "" || message.entity == entity) {
			found = append(found, message)
		}
	}
	return found
}

func (m *model) expired(message *modelMessage) bool {
	return message.expiresAt != 0 && message.expiresAt <= m.now
}

func (message *modelMessage) become(state State, event string) {
	message.state, message.until, message.retry = state, 0, false
	if event != "" {
		message.history = append(message.history, event)
	}
	if message.asking && (state == 0 || state == Dead) {
		message.conclude(Unanswered)
	}
}

func (message *modelMessage) conclude(verdict Verdict) {
	if message.asking, message.verdict = false, verdict; message.first != nil {
		message.first.conclude(verdict)
	}
}

func (message *modelMessage) busy() bool { return message.state == Locked || message.retry }

func (m *model) backoff(message *modelMessage) int64 {
	wait := rule(m, message.subject, func(p Policy) *time.Duration { return p.RetryDelay }, 0)
	limit := rule(m, message.subject, func(p Policy) *time.Duration { return p.MaxRetryDelay }, time.Hour)
	for range message.attempts - 1 {
		wait = min(2*wait, limit)
	}
	return min(wait, limit).Milliseconds()
}

func (m *model) exhausted(message *modelMessage) bool {
	limit := rule(m, message.subject, func(p Policy) *int64 { return p.MaxAttempts }, 0)
	return limit > 0 && int64(message.attempts) >= limit
}

func (m *model) fail(message *modelMessage, event string, readyAt int64, dies bool) {
	message.become(Delayed, event)
	message.retry, message.until = true, readyAt
	if message.replaced {
		message.become(0, "replaced")
	} else if dies {
		message.become(Dead, "dead")
		message.lock = 0
	}
}

// settleTime applies whatever is due.
func (m *model) settleTime() {
	for _, message := range m.messages {
		if message.state == Locked && message.until <= m.now {
			m.fail(message, "lapsed", message.until+m.backoff(message), m.exhausted(message))
		}
		if message.state&(Ready|Delayed) != 0 && m.expired(message) {
			message.become(0, "expired")
		}
		if message.state == Delayed && message.until <= m.now {
			message.become(Ready, "")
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
			line, blocked[message.entity] = append(line, message), true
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

// available returns what one call could be handed from a queue, in order, its rate and max_locked aside.
func (m *model) available(subject string) []*modelMessage {
	line := m.eligible(subject)
	switch {
	case rule(m, subject, func(p Policy) *bool { return p.Paused }, false):
		return nil
	case !m.ordered(subject):
		return line
	case slices.ContainsFunc(m.in(subject, AnyState), (*modelMessage).busy):
		return nil
	default:
		return line[:min(1, len(line))]
	}
}

// urgency is a message's priority among other queues'. An ordered queue's head has that of the most urgent behind it.
func (m *model) urgency(message *modelMessage) int {
	urgency := message.priority
	if m.ordered(message.subject) {
		for _, behind := range m.eligible(message.subject) {
			urgency = max(urgency, behind.priority)
		}
	}
	return urgency
}

// allowance is the least and the most that a queue's rate may allow now. It may hold a hand-out against the queue
// for a thirty-second longer than it must.
func (m *model) allowance(subject string) (least, most int) {
	rate := rule(m, subject, func(p Policy) *Rate { return p.Rate }, Rate{Count: math.MaxInt32})
	least, most = int(rate.Count), int(rate.Count)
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
	if lease == 0 {
		message.become(0, "taken")
		return
	}
	message.become(Locked, "locked")
	message.lock, message.until = m.locks, m.now+lease.Milliseconds()
}

// mayRelock reports whether a lapsed lock can be extended.
func (m *model) mayRelock(message *modelMessage) bool {
	older := true
	for _, other := range m.of(message.subject, message.entity, AnyState) {
		if older = older && other != message; message.entity != "" && (other.state == Locked || older && (other.state == Ready || other.retry)) {
			return false
		}
	}
	return m.lockRoom(message.subject) > 0
}

func (m *model) settle(call *Settle, receipts []modelReceipt) (failed []int) {
	var held []*modelMessage
	for _, receipt := range receipts {
		if receipt.holds() && !slices.Contains(held, receipt.message) {
			held = append(held, receipt.message)
		}
	}
	for _, message := range held {
		if call.Verb == Extend && (message.state == Locked || m.mayRelock(message)) {
			message.become(Locked, "extended")
			message.until = m.now + call.Lease.Milliseconds()
		}
	}
	for i, receipt := range receipts {
		if !receipt.holds() && (call.Verb != Delete || receipt.message.state != 0) || call.Verb == Extend && receipt.message.state != Locked {
			failed = append(failed, i)
		}
	}
	for _, message := range held {
		switch call.Verb {
		case Delete:
			message.become(0, "deleted")
		case Extend:
		case Release:
			m.release(call, message)
		}
	}
	return failed
}

func (m *model) release(call *Settle, message *modelMessage) {
	wait, dies := m.backoff(message), call.Dead || m.exhausted(message)
	if call.Uncounted {
		message.attempts, wait, dies = message.attempts-1, 0, call.Dead
	}
	if call.Delay != nil {
		wait = call.Delay.Milliseconds()
	}
	message.lock, message.reason = 0, cmp.Or(call.Reason, message.reason)
	m.fail(message, "released", m.now+wait, dies)
}

func (m *model) redrive(message *modelMessage, expired bool) bool {
	if message.state != Dead || m.expired(message) && !expired {
		return false
	}
	if m.expired(message) {
		message.expiresAt = 0
	}
	message.become(Ready, "redriven")
	message.attempts = 0
	return true
}

// values returns the payloads with which a screen opens.
func (m *model) values() (payloads []string) {
	for _, subject := range modelSubjects {
		newest := map[string]*modelMessage{}
		for _, message := range m.in(subject, AnyState) {
			if m.retains(subject) && (message.state != Delayed || message.retry) {
				newest[rank{entity: message.entity}.publicEntity()] = message
			}
		}
		for _, message := range newest {
			if !m.expired(message) {
				payloads = append(payloads, subject+" "+message.payload)
			}
		}
	}
	slices.Sort(payloads)
	return payloads
}
