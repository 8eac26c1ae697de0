package state

import (
	"time"

	"github.com/busq/busq/bus/subject"
	"github.com/busq/busq/log/pack"
	"github.com/busq/busq/log/problem"
)

// A Verb is what a Settle does with its locks.
type Verb uint8

// The verbs. These numbers are in the log.
const (
	Delete Verb = iota + 1
	Extend
	Release
)

// Settle deletes, extends or releases the messages that its receipts hold. It
// gives Failed, and the new end of the lease as Until.
type Settle struct {
	Verb     Verb
	Receipts []Receipt
	Receive  subject.Limit
	// Lease is for Extend.
	Lease time.Duration
	// Delay, Reason and Dead are for Release. No Delay means the policy's.
	Delay  *time.Duration
	Reason string
	Dead   bool
	// Uncounted makes a Release give the attempt back.
	Uncounted bool
	// Current makes a receipt hold only until its lease ends.
	Current bool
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
}

func (t *Settle) apply(s *step) {
	claims, caughtUp := s.claim(t.Receipts, t.Receive)
	if !caughtUp {
		return
	}
	for i := 0; t.Current && i < len(claims); i++ {
		if c := &claims[i]; c.status >= receiptValid && (c.block.slots[c.slot].phase != locked || c.block.slots[c.slot].due <= s.now) {
			c.status = receiptLost
		}
	}
	if t.Verb == Extend {
		t.extend(s, claims)
	}
	for i, c := range claims {
		if c.status == receiptLost || c.status == receiptForbidden || c.status == receiptFinished && t.Verb != Delete {
			s.result.Failed = append(s.result.Failed, i)
		}
		if c.status == receiptFinished || c.status == receiptForbidden {
			s.result.Gone = append(s.result.Gone, i)
		}
	}
	if len(s.result.Failed) == len(claims) {
		s.refuse(problem.CodeLockLost, "no receipt holds its message: each was released, handed out again, dead or gone, or is not this token's to settle")
		return
	}
	switch t.Verb {
	case Delete:
		s.settle(claims, func(c claim) { s.finish(c.queue, c.block, c.slot, eventDeleted) })
	case Extend:
	case Release:
		s.settle(claims, func(c claim) { t.release(s, c) })
	}
}

// extend renews the locks. A lapsed one that cannot be renewed is lost, for this call.
func (t *Settle) extend(s *step, claims []claim) {
	until := after(s.now, t.Lease)
	s.settle(claims, func(c claim) {
		next := c.block.slots[c.slot]
		if next.phase != locked && !s.mayRelock(c.queue, c.block, c.slot) {
			return
		}
		next.phase, next.due, s.result.Until = locked, until, until
		s.setSlot(c.queue, c.block, c.slot, next)
		s.record(eventExtended, c.block, c.slot, "")
	})
	for i, c := range claims {
		if (c.status == receiptValid || c.status == receiptDuplicate) && c.block.slots[c.slot].phase != locked {
			claims[i].status = receiptLost
		}
	}
}

func (t *Settle) release(s *step, c claim) {
	next := c.block.slots[c.slot]
	next.serial = 0
	if t.Reason != "" {
		next.reason = t.Reason
	}
	rules := s.rules(c.queue)
	delay := rules.retryDelay(next.attempts)
	if t.Uncounted { // nothing failed, so there is nothing to back off from
		next.attempts, delay = next.attempts-1, 0
	}
	if t.Delay != nil {
		delay = *t.Delay
	}
	s.record(eventReleased, c.block, c.slot, t.Reason)
	s.requeue(c.queue, c.block, c.slot, next, after(s.now, delay), t.Dead || !t.Uncounted && rules.exhausted(next.attempts))
}

// A receiptStatus is what a receipt is worth now.
type receiptStatus uint8

const (
	receiptLost      receiptStatus = iota // malformed, or its message has moved on
	receiptForbidden                      // its queue is outside the token's limit
	receiptFinished                       // its message is gone
	receiptValid
	receiptDuplicate // holding, and named earlier in the same call
)

// A claim is a receipt, looked up.
type claim struct {
	status receiptStatus
	queue  *queue
	block  *block
	slot   int
}

// canServeReceipts is false if one of their queues cannot serve yet.
func (s *step) canServeReceipts(receipts []Receipt, receive subject.Limit) bool {
	var last uint64
	for _, receipt := range receipts {
		number, _ := splitID(receipt.id)
		if receipt.serial == 0 || number == last {
			continue
		}
		last = number
		if b := s.block(number); b != nil && receive.Allows(b.subject) && !s.canServe(s.queue(b.subject)) {
			return false
		}
	}
	return true
}

// claim looks receipts up once all their queues can serve, since catching up may end a message that was found before.
func (s *step) claim(receipts []Receipt, receive subject.Limit) (claims []claim, caughtUp bool) {
	if !s.canServeReceipts(receipts, receive) {
		return nil, false
	}
	claims = make([]claim, len(receipts))
	var last claim
	var lastNumber uint64
	var named slotSet
	var namedByBlock map[uint64]slotSet
	for n, receipt := range receipts {
		if receipt.serial == 0 {
			continue
		}
		number, i := splitID(receipt.id)
		if number != lastNumber {
			if last.block != nil {
				if namedByBlock == nil {
					namedByBlock = map[uint64]slotSet{}
				}
				namedByBlock[lastNumber] = named
			}
			last, lastNumber, named = claim{block: s.block(number)}, number, namedByBlock[number]
			if last.block != nil && receive.Allows(last.block.subject) {
				last.queue = s.queue(last.block.subject)
				s.dropExpired(last.queue, last.block)
			}
		}
		c := last
		c.slot = i
		switch {
		case c.block != nil && c.queue == nil:
			c.status = receiptForbidden
		case !c.block.has(i):
			c.status = receiptFinished
		case !receipt.holds(c.block):
			c.status = receiptLost
		case named.has(i):
			c.status = receiptDuplicate
		default:
			c.status = receiptValid
			named.add(i)
		}
		claims[n] = c
	}
	return claims, true
}

// settle changes each held message, and saves each run of one block once.
func (s *step) settle(claims []claim, change func(claim)) {
	var open claim
	for _, c := range claims {
		if c.status != receiptValid {
			continue
		}
		if open.block != nil && open.block != c.block {
			s.save(open.queue, open.block)
		}
		open = c
		change(c)
	}
	if open.block != nil {
		s.save(open.queue, open.block)
	}
}
