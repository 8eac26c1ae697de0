package state

import (
	"github.com/busq/busq/bus/subject"
	"github.com/busq/busq/queue/state/stats"
)

// A receiptStatus says whether a receipt can still be used, and if not, why.
type receiptStatus uint8

const (
	// receiptLost means that the receipt is malformed, or that its message has been released, is dead or has a newer lock.
	receiptLost receiptStatus = iota
	// receiptForbidden means that the token may not receive from the message's queue.
	receiptForbidden
	// receiptFinished means that the message is gone.
	receiptFinished
	// receiptValid means that the receipt holds its message.
	receiptValid
	// receiptDuplicate means that the receipt holds its message, and came earlier in the same call too.
	receiptDuplicate
)

// A claim is the result of looking up a receipt: its status, and where its message is.
type claim struct {
	status receiptStatus
	queue  *queue
	block  *block
	slot   int
}

// holds reports whether the receipt holds its message, even if the lease has lapsed.
func (c claim) holds() bool { return c.status == receiptValid || c.status == receiptDuplicate }

// leased reports whether the message is locked and its lease has not ended. The receipt must hold.
func (c claim) leased(now int64) bool {
	slot := &c.block.slots[c.slot]
	return slot.phase == locked && slot.due > now
}

// canServeReceipts lets the queues of some receipts catch up. It returns false if one of them cannot serve yet.
func (s *step) canServeReceipts(receipts []Receipt, receive subject.Limit) bool {
	var last uint64
	for _, receipt := range receipts {
		number, _ := splitID(receipt.id)
		if receipt.serial == 0 || number == last {
			continue
		}
		last = number
		b := s.block(number)
		if b == nil || !receive.Allows(b.subject) {
			continue
		}
		if !s.canServe(s.queue(b.subject)) {
			return false
		}
	}
	return true
}

// claim looks up receipts. All their queues catch up first, because catching up later could end a message that had
// already been found.
func (s *step) claim(receipts []Receipt, receive subject.Limit) (claims []claim, caughtUp bool) {
	if !s.canServeReceipts(receipts, receive) {
		return nil, false
	}
	claims = make([]claim, len(receipts))
	// Consecutive receipts are usually of one block, so the current block is looked up once.
	var current claim
	var currentNumber uint64
	// named has the slots of the current block that a valid receipt has named, and namedByBlock those of earlier blocks.
	var named slotSet
	var namedByBlock map[uint64]slotSet
	for n, receipt := range receipts {
		if receipt.serial == 0 {
			continue
		}
		number, i := splitID(receipt.id)
		if number != currentNumber {
			if current.block != nil {
				if namedByBlock == nil {
					namedByBlock = map[uint64]slotSet{}
				}
				namedByBlock[currentNumber] = named
			}
			current = s.claimBlock(number, receive)
			currentNumber = number
			named = namedByBlock[number]
		}
		c := current
		c.slot = i
		if c.queue != nil && s.expiresSingly(c.block) && c.block.has(i) {
			s.dropExpiredIn(c.queue, c.block, i, i+1)
		}
		if c.queue != nil {
			s.dropIfCancelled(c.queue, c.block, i)
		}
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

// claimBlock finds a receipt's block and queue. It leaves the queue nil if the token may not receive from it.
func (s *step) claimBlock(number uint64, receive subject.Limit) claim {
	c := claim{block: s.block(number)}
	if c.block != nil && receive.Allows(c.block.subject) {
		c.queue = s.queue(c.block.subject)
		if !s.expiresSingly(c.block) {
			s.dropExpired(c.queue, c.block)
		}
	}
	return c
}

// expiresSingly reports whether a claim checks the expiry of its own message only. The block's other messages may each
// have an entity to update, which is far more work than a receipt is estimated to take.
func (s *step) expiresSingly(b *block) bool { return b.ranks != nil && s.format3InForce() }

// settle calls change for each valid claim. It saves a block once for all its consecutive claims.
func (s *step) settle(claims []claim, change func(claim)) {
	var unsaved claim
	for _, c := range claims {
		if c.status != receiptValid {
			continue
		}
		if unsaved.block != nil && unsaved.block != c.block {
			s.save(unsaved.queue, unsaved.block)
		}
		unsaved = c
		change(c)
	}
	if unsaved.block != nil {
		s.save(unsaved.queue, unsaved.block)
	}
}

// deleteClaimed deletes the messages that some claims hold.
func (s *step) deleteClaimed(claims []claim) {
	s.settle(claims, func(c claim) {
		s.countAttempt(c.queue, c.block, c.slot, stats.Finished)
		s.finish(c.queue, c.block, c.slot, eventDeleted)
	})
}
