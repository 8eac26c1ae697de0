package state

import (
	"errors"

	"github.com/busq/busq/log"
	"github.com/busq/busq/log/pack"
)

// A block is a run of messages pushed together to one queue, with one expiry
// and delay. Its payloads are a record of their own, written once, so a lock
// rewrites only the small record of slots. Every index has one entry per block,
// not per message, and a message's number is its block's followed by its slot's.
const (
	slotBits         = 7
	maxBlockMessages = 1 << slotBits
	// maxBlockBytes ends a block; a larger message has one to itself.
	maxBlockBytes = 64 << 10
)

type block struct {
	blockName
	subject   string
	pushedAt  int64
	expiresAt int64
	// underRetention means that the messages were sent through SQS, so expiresAt follows their queue's retention period.
	underRetention bool
	// request marks a queued request, alone in its block, that has no outcome yet.
	request bool
	slots   []slot
	sizes   []uint32
	// bodyBytes is the sum of the sizes that the body still carries.
	bodyBytes int
	// shrinkAt is when to rewrite a body that is mostly of gone messages.
	shrinkAt int64
	// readyAfter is how long after the push the block last came to hold a ready message, while it holds one.
	readyAfter int64
	// ranks is nil unless some message has an entity or a priority. binary means that some payload is bytes.
	ranks  []rank
	binary bool
	// provenanceBytes is the most that a message's origin and first id take in an answer.
	provenanceBytes int
	// announceMode is how its delayed messages are announced.
	announceMode announceMode
	// sharedBody names the body of copies, and firstRequestBlock is the first block of a request that was moved. Both may be zero.
	sharedBody, firstRequestBlock uint64

	// How the queue's indexes list the block. No states means that it is gone.
	indexedStates   State
	indexedDeadline int64
	changed, stored bool
}

// A slot is the state of one message. A gone message's is all zeros.
type slot struct {
	phase phase
	// noExpiry means that a redrive cleared the expiry.
	noExpiry bool
	// declared means that its last lock named a declaration, and firstReceivedAt is when the first such did.
	declared bool
	attempts uint32
	// serial names the lock whose receipt holds, or is zero. It outlasts a lapse.
	serial uint64
	// due is when the lease or the delay ends.
	due             int64
	reason          string
	firstReceivedAt int64
}

func (s *slot) Fields(c *pack.Codec) {
	pack.Uint(c, &s.phase)
	pack.Bool(c, &s.noExpiry)
	pack.Uint(c, &s.attempts)
	pack.Uint(c, &s.serial)
	pack.Int(c, &s.due)
	pack.String(c, &s.reason)
	if c.Since(2, s.firstReceivedAt != 0) {
		if pack.Int(c, &s.firstReceivedAt); s.firstReceivedAt != 0 {
			pack.Bool(c, &s.declared)
		}
	}
}

func (b *block) Fields(c *pack.Codec) {
	pack.String(c, &b.subject)
	pack.Int(c, &b.pushedAt)
	pack.Int(c, &b.expiresAt)
	pack.Bool(c, &b.request)
	pack.Int(c, &b.bodyBytes)
	pack.Int(c, &b.shrinkAt)
	pack.List(c, &b.sizes, pack.Uint)
	if c.Reading() {
		b.slots = make([]slot, len(b.sizes))
	}
	// Neighbours mostly share their fate, so equal slots are stored once.
	for rest := b.slots; len(rest) > 0; {
		run := 1
		for !c.Reading() && run < len(rest) && rest[run] == rest[0] {
			run++
		}
		pack.Int(c, &run)
		if run < 1 || run > len(rest) {
			c.Fail(errors.New("a run of slots leaves its block"))
			return
		}
		rest[0].Fields(c)
		for i := 1; c.Reading() && i < run; i++ {
			rest[i] = rest[0]
		}
		rest = rest[run:]
	}
	if c.Since(2, b.readyAfter != 0 || b.ranks != nil || b.binary || b.provenanceBytes != 0 || b.announceMode != announceAsQueue || b.firstRequestBlock != 0) {
		pack.Int(c, &b.readyAfter)
		pack.Records(c, &b.ranks)
		pack.Bool(c, &b.binary)
		pack.Uint(c, &b.announceMode)
		if pack.Int(c, &b.provenanceBytes); b.provenanceBytes != 0 {
			pack.Uint(c, &b.sharedBody)
		}
		if b.request {
			pack.Uint(c, &b.firstRequestBlock)
		}
	}
	if c.Since(3, b.underRetention) {
		pack.Bool(c, &b.underRetention)
	}
}

func (b *block) weight() int {
	return 300 + len(b.subject) + len(b.slots)*(52+len(b.slots[0].reason)) + len(b.ranks)*(32+len(b.rank(0).entity))
}

func (b *block) id(i int) uint64 { return b.number<<slotBits | uint64(i) }

func splitID(id uint64) (block uint64, slot int) {
	return id >> slotBits, int(id % maxBlockMessages)
}

// has reports whether the block, which may be nil, still holds slot i.
func (b *block) has(i int) bool { return b != nil && i < len(b.slots) && b.slots[i].phase != gone }

func (b *block) expiry(i int) int64 {
	if b.slots[i].noExpiry {
		return 0
	}
	return b.expiresAt
}

// summarize returns the indexes that the block belongs in, the first time that one of its
// messages changes by itself, and the bytes of those that are left.
func (b *block) summarize() (states State, deadline int64, liveBytes int) {
	for i := range b.slots {
		slot := &b.slots[i]
		if slot.phase == gone {
			continue
		}
		states |= slot.phase.state()
		liveBytes += int(b.sizes[i])
		deadline = earlier(deadline, slot.due)
		if slot.phase.expires() {
			deadline = earlier(deadline, b.expiry(i))
		}
	}
	if b.ranks != nil && states&Ready != 0 {
		states ^= Ready | rankedReady
	}
	return states, deadline, liveBytes
}

func loadBlock(stored log.Reader, name blockName) *block {
	b := &block{blockName: name, stored: true}
	if !load(stored, newKey(name.project, tableBlock).number(name.number), b) {
		return nil
	}
	b.indexedStates, b.indexedDeadline, _ = b.summarize()
	b.indexedDeadline = earlier(b.indexedDeadline, b.shrinkAt)
	return b
}

// setSlot gives a message its next slot, and keeps the counts. The caller saves
// the block afterwards.
func (s *step) setSlot(q *queue, b *block, i int, next slot) {
	for _, t := range [...]*counters{&q.counters, &s.project.totals} {
		t.add(b.slots[i].phase, -1, b.sizes[i])
		t.add(next.phase, 1, b.sizes[i])
	}
	if from := b.slots[i].phase; b.ranks != nil && from != next.phase {
		s.rerank(q, b, i, from, next.phase)
	}
	b.slots[i] = next
}

// save brings the queue's indexes in line with a changed block.
func (s *step) save(q *queue, b *block) {
	states, deadline, liveBytes := b.summarize()
	if states == 0 {
		s.dropBody(b)
	} else {
		s.planShrink(b, liveBytes)
		deadline = earlier(deadline, b.shrinkAt)
	}
	if states&(Ready|rankedReady) == 0 {
		b.readyAfter = 0
	} else if b.indexedStates&(Ready|rankedReady) == 0 && !s.replayingFormat1() {
		b.readyAfter = s.now - b.pushedAt
	}
	for _, state := range eachIndex {
		if (states^b.indexedStates)&state == 0 {
			continue
		}
		entry := s.scratchKey(tableState).name(q.subject).tag(byte(state)).number(b.number)
		if states&state == 0 {
			s.tx.Delete(entry)
		} else {
			s.tx.Set(entry, nil)
		}
		switch head := q.head(state); {
		case q.indexed(state) == 0:
			*head = 0
		case states&state != 0 && (*head == 0 || b.number < *head):
			*head = b.number
		}
	}
	if deadline != b.indexedDeadline {
		q.firstDeadline.noteInsert(deadline)
	}
	reindex(s.tx, b.indexedDeadline, deadline, func(at int64) key {
		return s.scratchKey(tableDeadline).name(q.subject).time(at).number(b.number)
	})
	b.indexedStates, b.indexedDeadline = states, deadline
	q.due = earlier(q.due, deadline)
	if !b.changed {
		b.changed = true
		s.changedBlocks = append(s.changedBlocks, b)
	}
}

func (m *Machine) writeBlock(tx *log.Tx, b *block) {
	b.changed = false
	at := tableKeyIn(m.key[:0], b.project, tableBlock).number(b.number)
	if b.indexedStates != 0 {
		m.put(tx, at, b)
		b.stored = true
		return
	}
	if b.stored {
		tx.Delete(at)
	}
	m.blocks.remove(b.blockName)
}
