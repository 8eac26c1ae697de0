package state

import (
	"bytes"
	"cmp"
	"slices"
	"time"

	"github.com/busq/busq/log/pack"
)

// HandOut takes or locks the most urgent and then the oldest ready messages of some queues, which at each
// priority share Max evenly. It gives Messages and Truncated; a repeat under the same Key
// gives what the first lock still holds, and sets Repeated.
type HandOut struct {
	Subjects []string
	Max      int
	// Lease is zero for a take.
	Lease time.Duration
	// Key is a hashed idempotency key, or empty.
	Key []byte
	// MaxBytes bounds the answer, from format 2. Zero is MaxAnswerBytes.
	MaxBytes int
	// Declared makes it a lock on one declared queue, under its terms. A Lease of zero then lapses at once.
	Declared bool
}

func (*HandOut) kind() commandKind { return kindHandOut }

// Fields lists the fields in the log.
func (h *HandOut) Fields(c *pack.Codec) {
	pack.List(c, &h.Subjects, pack.String)
	pack.Int(c, &h.Max)
	pack.Int(c, &h.Lease)
	pack.Bytes(c, &h.Key)
	if c.Since(2, h.MaxBytes != 0 || h.Declared) {
		pack.Int(c, &h.MaxBytes)
		pack.Bool(c, &h.Declared)
	}
}

// A delivery is a hand-out under way.
type delivery struct {
	*step
	lock  bool
	lease time.Duration
	// declaration is nil unless the hand-out names a declaration.
	declaration     *Declaration
	serial          uint64
	seal            *Seal
	ids             idList
	bytes, maxBytes int
	// expected is how many messages the answer is expected to hold.
	expected int
}

func (h *HandOut) apply(s *step) {
	d := delivery{step: s, lock: h.Lease > 0 || h.Declared, lease: h.Lease, serial: s.project.lastSerial + 1, maxBytes: cmp.Or(h.MaxBytes, MaxAnswerBytes)}
	if s.wantResult {
		d.seal = NewSeal(s.Project, s.Epoch)
	}
	if first, repeated := s.findKey(h.Key); repeated {
		if !h.Declared || !s.format3InForce() {
			d.repeat(first)
			return
		}
		if d.repeatReceive(first) {
			return
		}
	}
	queues := make([]*queue, 0, len(h.Subjects))
	for _, subject := range h.Subjects {
		q := s.queue(subject)
		if !s.canServe(q) {
			return
		}
		if queues = append(queues, q); h.Declared {
			if d.declaration = s.declaration(q); d.declaration.Version == 0 {
				s.result.Refusal = notDeclared(subject)
				return
			}
		}
	}
	s.advanceHeads()
	supplies, given := make([]*Supply, len(queues)), make([]int, len(queues))
	for i, q := range queues {
		supplies[i] = new(supplyOf(s.tx, q, s.rules(q), s.now))
		if d.declaration != nil && d.declaration.Runs { // what waits behind a head may follow it
			supplies[i].Ready[supplies[i].Ready.Top()] += int(q.ranked) - q.eligible.Total()
		}
	}
	for _, supply := range supplies {
		d.expected = min(d.expected+supply.Allows(d.lock), h.Max, maxBlockMessages)
	}
	for priority, shares := range Distribute(h.Max, d.lock, supplies) {
		if s.result.Truncated {
			break
		}
		for i, share := range shares {
			// Bytes are shared too, or one queue of large messages would fill every answer.
			given[i] += d.drain(queues[i], priority, share, d.bytes+(d.maxBytes-d.bytes)/(len(queues)-i))
		}
	}
	for i, q := range queues {
		s.chargeRate(q, given[i])
	}
	if late := slices.IndexFunc(queues, func(q *queue) bool { return q.behind(s.now) }); late >= 0 && len(d.ids) == 0 && !s.result.Truncated {
		s.retryLater(queues[late])
	}
	if len(d.ids) > 0 && d.lock {
		s.project.lastSerial = d.serial
		s.saveKey(h.Key, keyRecord{serial: d.serial, ids: d.ids})
		s.result.Effects.LockKey = h.Key
	}
}

// drain hands out up to count of a queue's messages of one priority, and counts them. After the first, it stops
// before the answer passes byteLimit.
func (d *delivery) drain(q *queue, priority, count, byteLimit int) (given int) {
	lowest, highest := priority, priority
	if d.rules(q).Ordered {
		lowest, highest = 0, Priorities-1
	}
	var unsaved *block // a ranked block gives one message at a time, and is saved once it has given its last
	for limit := d.maxBytes; given < count; {
		b, from, to := d.nextRun(q, lowest, highest)
		if unsaved != nil && unsaved != b {
			d.save(q, unsaved)
			unsaved = nil
		}
		if b == nil {
			break
		}
		if d.dropExpired(q, b) {
			if d.budget--; d.budget <= given-count {
				break
			}
			continue
		}
		var contents body
		for i := from; i < to && given < count; i++ {
			if b.slots[i].phase != ready {
				continue
			}
			if target := d.deadLetterTarget(b, i); target != nil {
				d.deadLetter(q, b, i, target)
				count--
				continue
			}
			if d.bytes+answerBytes(b, i) > limit {
				d.result.Truncated, d.result.Needs, count = true, answerBytes(b, i), given
				break
			}
			if d.wantResult && contents == nil {
				contents = d.body(b)
			}
			d.deliver(q, b, i, contents)
			if given, limit = given+1, byteLimit; d.declaration != nil && d.declaration.Runs && b.rank(i).entity != "" {
				given += d.continueRun(q, b.rank(i).entity, count-given)
			}
		}
		if unsaved = b; b.ranks == nil {
			d.save(q, b)
			unsaved = nil
		}
	}
	if unsaved != nil {
		d.save(q, unsaved)
	}
	return given
}

// nextRun returns the slots that hold a queue's next messages of some priorities, or no block. No other message has
// a place among those of a block without ranks.
func (d *delivery) nextRun(q *queue, lowest, highest int) (b *block, from, to int) {
	sortKey, id := d.firstEligible(q, lowest, highest)
	if lowest == 0 && q.indexed(Ready) > 0 {
		if b = d.oldest(q, Ready); id == 0 || b.id(0) < sortKey {
			return b, 0, len(b.slots)
		}
	}
	if id == 0 {
		return nil, 0, 0
	}
	number, i := splitID(id)
	return d.block(number), i, i + 1
}

func (d *delivery) deliver(q *queue, b *block, i int, contents body) {
	d.bytes += answerBytes(b, i)
	d.ids = append(d.ids, b.id(i))
	next := b.slots[i]
	next.attempts++
	if d.lock {
		next.phase, next.serial, next.due = locked, d.serial, after(d.now, d.lease)
		if next.declared = d.declaration != nil; next.declared {
			next.firstReceivedAt = cmp.Or(next.firstReceivedAt, d.now)
		}
	}
	d.setSlot(q, b, i, next)
	if d.wantResult {
		d.answer(b, i, contents)
	}
	if d.lock {
		d.record(eventLocked, b, i, "")
	} else {
		d.finish(q, b, i, eventTaken)
	}
}

func (d *delivery) answer(b *block, i int, contents body) {
	message := d.project.message(b, i, contents[i])
	if b.ranks != nil && len(b.slots) > 1 { // or each message of an answer could pin a body of its own
		message.Payload, message.Meta = bytes.Clone(message.Payload), bytes.Clone(message.Meta)
	}
	d.result.Bytes += answerBytes(b, i)
	if slot := &b.slots[i]; slot.phase == locked {
		receipt := Receipt{b.id(i), slot.serial}
		message.Receipt = d.seal.format(receiptLetter, receipt)
		if b.request {
			message.ReplyTo = d.seal.format(replyLetter, receipt)
		}
	}
	if d.result.Messages == nil {
		d.result.Messages = make([]Message, 0, d.expected)
	}
	d.result.Messages = append(d.result.Messages, message)
}

// repeat answers with the messages that an earlier lock has not let go.
func (d *delivery) repeat(first keyRecord) {
	receipts := make([]Receipt, len(first.ids))
	for i, id := range first.ids {
		receipts[i] = Receipt{id, first.serial}
	}
	claims, caughtUp := d.claim(receipts, nil)
	if !caughtUp {
		return
	}
	d.result.Repeated = true
	for _, c := range claims {
		if d.wantResult && c.status == receiptValid && c.block.slots[c.slot].phase == locked && c.block.slots[c.slot].due > d.now {
			d.answer(c.block, c.slot, d.body(c.block))
		}
	}
}
