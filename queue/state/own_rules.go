package state

import (
	"time"

	"github.com/busq/busq/log/pack"
)

// OwnRules are the rules that a message was pushed with. Each takes the place of that field of its queue's policy, in
// whichever queue the message is. A field that is zero is not set, and one that is Off sets no limit, or no delay.
type OwnRules struct {
	MaxAttempts int64
	RetryDelay  time.Duration
	// MaxRun is the longest that one attempt lasts.
	MaxRun time.Duration
}

// Off is the value of a field of OwnRules that turns the policy's rule off.
const Off = -1

// ownRulesBytes is the most that a message's own rules add to an answer.
const ownRulesBytes = 112

// Fields lists the stored fields. Rules that are not set take one byte in all.
func (own *OwnRules) Fields(c *pack.Codec) {
	set := own.IsSet()
	pack.Bool(c, &set)
	if set {
		pack.Int(c, &own.MaxAttempts)
		pack.Int(c, &own.RetryDelay)
		pack.Int(c, &own.MaxRun)
	}
}

// IsSet reports whether any of the rules is set.
func (own *OwnRules) IsSet() bool { return *own != OwnRules{} }

func (own *OwnRules) answerBytes() int {
	if own.IsSet() {
		return ownRulesBytes
	}
	return 0
}

// retryRules returns the rules that say whether and when one of a block's messages is tried again. If the attempt was an
// SQS receive, which is what declared means, the queue's policy has no say in that.
func (s *step) retryRules(q *queue, b *block, declared bool) Rules {
	rules := defaultRules
	if !declared {
		rules = s.rules(q)
	}
	if b.own.MaxAttempts != 0 {
		rules.MaxAttempts = max(b.own.MaxAttempts, 0)
	}
	if b.own.RetryDelay != 0 {
		rules.RetryDelay = max(b.own.RetryDelay, 0)
		rules.MaxRetryDelay = max(rules.MaxRetryDelay, rules.RetryDelay)
	}
	return rules
}

// runUntil returns when an attempt that starts now on one of a block's messages must end, or zero if it has no limit.
// A run lock is no attempt, so it has none.
func (d *delivery) runUntil(q *queue, b *block) int64 {
	limit := b.own.MaxRun
	if limit == 0 {
		limit = d.rules(q).MaxRun
	}
	if limit <= 0 || d.run != notInRun {
		return 0
	}
	return after(d.now, limit)
}

// leaseFor gives a locked message a lease that starts at now. No lease reaches past the end of the attempt.
func (s *slot) leaseFor(now int64, lease time.Duration) {
	s.due = earlier(after(now, lease), s.runUntil)
}

// ranOutOfTime reports whether a locked message's lease lasts until the end of its attempt, so that max_run is what ends it.
func (s *slot) ranOutOfTime() bool { return reached(s.runUntil, s.due) }
