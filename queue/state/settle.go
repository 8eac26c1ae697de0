package state

import (
	"time"

	"github.com/busq/busq/bus/subject"
	"github.com/busq/busq/log/pack"
	"github.com/busq/busq/log/problem"
	"github.com/busq/busq/queue/state/stats"
)

// A Verb is what a Settle does with the messages that its receipts hold.
type Verb uint8

// These numbers are written in the log, so they must not change.
const (
	Delete Verb = iota + 1
	Extend
	Release
)

// Settle deletes, extends or releases the messages that its receipts hold. Its result has Failed and, for an
// extension, the latest of the leases' new ends as Until.
type Settle struct {
	Verb     Verb
	Receipts []Receipt
	// Receive has the patterns of the queues whose messages the caller may settle.
	Receive subject.Limit
	// Lease is the length of an extended lease, counted from now.
	Lease time.Duration
	// Delay is how long a released message waits. If it is nil, the policy's retry delay applies.
	Delay *time.Duration
	// Reason says why the messages are released, and Dead makes them dead.
	Reason string
	Dead   bool
	// Uncounted makes a release give the attempt back.
	Uncounted bool
	// Current makes a receipt fail once its lease has ended. Otherwise it holds until the message is handed out again.
	Current bool
	// Progress, unless it is empty, is stored with each message whose lease is extended.
	Progress []byte
	// At, unless it is zero, is when a released message is ready, in place of Delay.
	At int64
	// Detach makes an extension take the messages out of their run, so that their queue goes on without them.
	Detach bool
}

func (*Settle) kind() commandKind { return kindSettle }

// Fields lists the fields in the log.
func (t *Settle) Fields(c *pack.Codec) {
	pack.Uint(c, &t.Verb)
	pack.Records(c, &t.Receipts)
	limitField(c, &t.Receive)
	pack.Int(c, &t.Lease)
	optionalField(c, &t.Delay, pack.Int)
	pack.String(c, &t.Reason)
	pack.Bool(c, &t.Dead)
	if c.Since(2, t.Uncounted || t.Current) {
		pack.Bool(c, &t.Uncounted)
		pack.Bool(c, &t.Current)
	}
	if c.Since(3, len(t.Progress) > 0) {
		pack.Bytes(c, &t.Progress)
	}
	if c.Since(3, t.At != 0 || t.Detach) {
		pack.Int(c, &t.At)
		pack.Bool(c, &t.Detach)
	}
}

func (t *Settle) apply(s *step) {
	claims, caughtUp := s.claim(t.Receipts, t.Receive)
	if !caughtUp {
		return
	}
	for i, c := range claims {
		if t.Current && c.holds() && !c.leased(s.now) {
			claims[i].status = receiptLost
		}
	}
	if t.Verb == Extend {
		s.result.Refusal = s.project.checkGrowth(progressGrowth(claims, t.Progress))
		if s.result.Refusal != nil {
			return
		}
		// Only trying tells whether a lapsed lock can be extended, so this comes before the failures are counted.
		t.extend(s, claims)
	}
	for i, c := range claims {
		alreadyDeleted := c.status == receiptFinished && t.Verb == Delete
		if !c.holds() && !alreadyDeleted {
			s.result.Failed = append(s.result.Failed, i)
		}
		if c.status == receiptFinished || c.status == receiptForbidden {
			s.result.Gone = append(s.result.Gone, i)
		}
	}
	if len(s.result.Failed) == len(claims) {
		s.refuse(problem.CodeLockLost,
			"no receipt holds its message: each was released, handed out again, dead or gone, or is not this token's to settle")
		return
	}
	switch t.Verb {
	case Delete:
		s.deleteClaimed(claims)
	case Release:
		s.settle(claims, func(c claim) { t.release(s, c) })
	case Extend:
	}
}

// extend renews the locks. If a lock has lapsed and cannot be renewed, or its attempt is over, its claim is marked as
// lost, though the receipt can still delete the message in another call.
func (t *Settle) extend(s *step, claims []claim) {
	s.settle(claims, func(c claim) {
		next := c.block.slots[c.slot]
		if reached(next.runUntil, s.now) || next.phase != locked && !s.mayRelock(c.queue, c.block, c.slot) {
			return
		}
		if t.Detach && next.run == inRun {
			next.run = detached
		}
		next.phase = locked
		next.leaseFor(s.now, t.Lease)
		s.setSlot(c.queue, c.block, c.slot, next)
		s.record(eventExtended, c.block, c.slot, "")
		s.result.Until = max(s.result.Until, next.due)
		if len(t.Progress) > 0 {
			s.setProgress(c.queue, c.block, c.slot, t.Progress)
		}
	})
	for i, c := range claims {
		if !c.holds() {
			continue
		}
		if held := &c.block.slots[c.slot]; held.phase != locked || reached(held.runUntil, s.now) {
			claims[i].status = receiptLost
		}
	}
}

// release ends the lock on one message.
func (t *Settle) release(s *step, c claim) {
	next := c.block.slots[c.slot]
	next.serial = 0
	next.runUntil = 0
	next.unmarkCarried(t.Dead)
	if next.run != notInRun { // A run's lock was not counted as an attempt.
		next.attempts++
		next.run = notInRun
	}
	rules := s.retryRules(c.queue, c.block, false)
	delay := s.spreadRetry(rules.retryDelay(next.attempts), c.block.id(c.slot))
	dies := t.Dead || rules.exhausted(next.attempts)
	if t.Uncounted {
		// No attempt has failed, so there is no reason to back off or to give up.
		next.attempts--
		delay = 0
		dies = t.Dead
	} else {
		s.countAttempt(c.queue, c.block, c.slot, stats.Failed)
	}
	if t.Delay != nil {
		delay = *t.Delay
	}
	// A message that will be retried keeps its last reason, but a death must not show the reason of an earlier failure.
	if t.Reason != "" || dies && s.format3InForce() {
		next.reason = t.Reason
	}
	s.record(eventReleased, c.block, c.slot, t.Reason)
	s.requeue(c.queue, c.block, c.slot, next, t.readyTime(s.now, delay), dies)
}
