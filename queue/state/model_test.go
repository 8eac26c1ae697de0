package state

import (
	"cmp"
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
	locks         int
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
	story                []string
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

func (m *model) in(subject string, states State) (found []*modelMessage) {
	for _, message := range m.messages {
		if message.subject == subject && message.state&states != 0 {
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
		message.story = append(message.story, event)
	}
	if message.asking && (state == 0 || state == Dead) {
		message.asking, message.verdict = false, Unanswered
	}
}

func (m *model) backoff(message *modelMessage) int64 {
	wait := rule(m, message.subject, func(p Policy) *time.Duration { return p.RetryDelay }, 0)
	limit := rule(m, message.subject, func(p Policy) *time.Duration { return p.MaxRetryDelay }, time.Hour)
	for range message.attempts - 1 {
		wait = min(2*wait, limit)
	}
	return min(wait, limit).Milliseconds()
}

func (m *model) fail(message *modelMessage, event string, readyAt int64, dies bool) {
	limit := rule(m, message.subject, func(p Policy) *int64 { return p.MaxAttempts }, 0)
	message.become(Delayed, event)
	message.retry, message.until = true, readyAt
	if dies || limit > 0 && int64(message.attempts) >= limit {
		message.become(Dead, "dead")
		message.lock = 0
	}
}

// settleTime applies whatever is due.
func (m *model) settleTime() {
	for _, message := range m.messages {
		if message.state == Locked && message.until <= m.now {
			m.fail(message, "lapsed", message.until+m.backoff(message), false)
		}
		if message.state&(Ready|Delayed) != 0 && m.expired(message) {
			message.become(0, "expired")
		}
		if message.state == Delayed && message.until <= m.now {
			message.become(Ready, "")
		}
	}
}

// push returns the new messages, or the codes of which one must be the refusal.
func (m *model) push(drafts []Draft, request bool, finish []modelReceipt) (pushed []*modelMessage, codes []string) {
	growth := map[string]int{}
	for i, receipt := range finish {
		if !receipt.holds() {
			return nil, []string{"lock_lost"}
		}
		if !slices.Contains(finish[:i], receipt) {
			growth[receipt.message.subject]--
		}
	}
	for _, draft := range drafts {
		message := &modelMessage{subject: draft.Subject, payload: string(draft.Payload), asking: request}
		message.become(Delayed, "pushed")
		message.until = m.now + draft.Delay.Milliseconds()
		expiry := cmp.Or(draft.Expiry, rule(m, draft.Subject, func(p Policy) *time.Duration { return p.DefaultExpiry }, m.defaultExpiry))
		if expiry != Never {
			message.expiresAt = m.now + expiry.Milliseconds()
			if draft.Delay >= expiry {
				codes = append(codes, "invalid_request")
			}
		}
		growth[draft.Subject]++
		pushed = append(pushed, message)
	}
	for _, draft := range drafts {
		limit := rule(m, draft.Subject, func(p Policy) *int64 { return p.MaxMessages }, 0)
		if limit > 0 && int64(len(m.in(draft.Subject, Ready|Locked|Delayed))+growth[draft.Subject]) > limit {
			codes = append(codes, "queue_full")
		}
	}
	if codes != nil {
		return nil, codes
	}
	for _, receipt := range finish {
		if receipt.holds() {
			receipt.message.become(0, "deleted")
		}
	}
	m.messages = append(m.messages, pushed...)
	return pushed, nil
}

// available returns what one call could be handed from a queue, in order.
func (m *model) available(subject string) []*modelMessage {
	ready := m.in(subject, Ready)
	if !rule(m, subject, func(p Policy) *bool { return p.Ordered }, false) {
		return ready
	}
	if slices.ContainsFunc(m.in(subject, AnyState), func(x *modelMessage) bool { return x.state == Locked || x.retry }) {
		return nil
	}
	return ready[:min(1, len(ready))]
}

func (m *model) handOut(message *modelMessage, lease time.Duration) {
	message.attempts++
	if lease == 0 {
		message.become(0, "taken")
		return
	}
	message.become(Locked, "locked")
	message.lock, message.until = m.locks, m.now+lease.Milliseconds()
}

func (m *model) settle(call *Settle, receipts []modelReceipt) (failed []int) {
	var held []*modelMessage
	for i, receipt := range receipts {
		switch {
		case receipt.holds() && !slices.Contains(held, receipt.message):
			held = append(held, receipt.message)
		case !receipt.holds() && (call.Verb != Delete || receipt.message.state != 0):
			failed = append(failed, i)
		}
	}
	for _, message := range held {
		switch call.Verb {
		case Delete:
			message.become(0, "deleted")
		case Extend:
			message.become(Locked, "extended")
			message.until = m.now + call.Lease.Milliseconds()
		case Release:
			wait := m.backoff(message)
			if call.Delay != nil {
				wait = call.Delay.Milliseconds()
			}
			message.lock, message.reason = 0, cmp.Or(call.Reason, message.reason)
			m.fail(message, "released", m.now+wait, call.Dead)
		}
	}
	return failed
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
