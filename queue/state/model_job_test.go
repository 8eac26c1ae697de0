package state

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"
)

// This file has the part of the model, and of its comparison, that is about one job: its own rules, its progress, its
// cancel and its status.

// endingAfter has the state that a status shows after each event that ends a message.
var endingAfter = map[string]string{
	"deleted": "done", "taken": "done", "replied": "done", "cancelled": "cancelled", "expired": "expired",
	"purged": "removed", "replaced": "removed",
}

// ownOr returns a message's own rule if it has one, and otherwise that of the policy.
func ownOr[T int64 | time.Duration](own, policy T) T { return max(cmp.Or(own, policy), 0) }

func (m *model) runUntil(message *modelMessage) int64 {
	limit := ownOr(message.own.MaxRun, rule(m, message.subject, func(p Policy) *time.Duration { return p.MaxRun }, 0))
	if limit == 0 {
		return 0
	}
	return m.now + limit.Milliseconds()
}

// lapse ends a lock whose lease is over.
func (m *model) lapse(message *modelMessage) {
	if message.run != notInRun {
		m.fail(message, "lapsed", m.now, false, "")
		return
	}
	reason := "lease lapsed"
	if message.until == message.runUntil {
		reason = "max_run exceeded"
		message.reason = reason
	}
	m.fail(message, "lapsed", message.until+m.backoff(message), m.exhausted(message), reason)
}

// progressFits reports whether the project has room for the progress that an extend brings.
func (m *model) progressFits(call *Settle, receipts []modelReceipt) bool {
	growth := map[*modelMessage]int64{}
	for _, receipt := range receipts {
		if receipt.holds() && call.Progress != nil {
			growth[receipt.message] = int64(len(call.Progress) - len(receipt.message.progress))
		}
	}
	var sum int64
	for _, bytes := range growth {
		sum += bytes
	}
	return m.maxBytes == 0 || sum <= 0 || m.bytes()+sum <= m.maxBytes
}

func (message *modelMessage) cancel() {
	switch {
	case message.state == Locked && !message.cancelled:
		message.cancelled = true
		message.history = append(message.history, "cancelling")
	case message.state != Locked && message.state != 0:
		if message.state == Dead {
			message.revive()
		}
		message.become(0, "cancelled")
	}
}

// status returns what a status shows of a message, as describeStatus does.
func (message *modelMessage) status() string {
	status := Status{State: message.ending, Attempts: message.attempts, Progress: []byte(message.progress)}
	if message.state != 0 {
		status.State = message.state.String()
		status.Reason = message.reason
	}
	return describeStatus(status)
}

func describeStatus(status Status) string {
	return fmt.Sprintf("%s after %d attempts, progress %q, reason %q", status.State, status.Attempts, status.Progress, status.Reason)
}

func (c *comparison) someOwnRules() OwnRules {
	if !c.withJobs || pick(c, true, false) {
		return OwnRules{}
	}
	return OwnRules{
		MaxAttempts: pick[int64](c, 0, Off, 1, 2),
		RetryDelay:  pick(c, 0, Off, 2*time.Second, 5*time.Second),
		MaxRun:      pick(c, 0, Off, time.Second, 3*time.Second),
	}
}

func (c *comparison) someProgress() []byte {
	if !c.withJobs || pick(c, true, false) {
		return nil
	}
	return fmt.Append(nil, len(c.entries), strings.Repeat("0", pick(c, 0, 1000)))
}

// cancel favours messages that have been locked.
func (c *comparison) cancel() {
	if !c.withJobs || len(c.model.messages) == 0 {
		return
	}
	message := pick(c, c.model.messages...)
	if receipts, _ := c.someReceipts(pick(c, 1, 1, 0)); len(receipts) > 0 {
		message = receipts[0].message
	}
	if parent := c.someParent(); parent != nil && pick(c, true, false) {
		message = parent
	}
	wasStored := message.state != 0
	if wasStored {
		c.model.cancelBelow(message)
	}
	message.cancel()
	answer := c.do(&Cancel{ID: message.id}).Status
	c.equal("the cancel found its message", answer != nil, wasStored)
	c.read(func(v *View) {
		status, _ := v.Status(message.id, nil, nil)
		if v.Behind == "" {
			c.equal("status after a cancel", describeStatus(status), message.status())
			c.equal("the answer to a cancel is the status", answer == nil || answer.Cursor == status.Cursor, true)
		}
	})
}

// watch compares the report on some locks. It does not let their queues catch up, since a watch must not need that.
func (c *comparison) watch() {
	receipts, parsed := c.someReceipts(20)
	var want LockReport
	var leases []time.Duration
	for i, receipt := range receipts {
		switch message := receipt.message; {
		case !receipt.holds() || message.state != Locked:
			want.Lost = append(want.Lost, i)
		case message.cancelled:
			want.Cancelled = append(want.Cancelled, i)
		default:
			leases = append(leases, time.Duration(message.until-c.now)*time.Millisecond)
		}
	}
	if len(leases) > 0 {
		want.FirstLapse = slices.Min(leases)
	}
	c.read(func(v *View) { c.equal("watch", v.Locks(parsed, nil), want) })
}
