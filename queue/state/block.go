package state

import (
	"errors"

	"github.com/busq/busq/log"
	"github.com/busq/busq/log/pack"
)

const (
	// slotBits is the number of low bits of a message's number that give its slot. The other bits give its block.
	slotBits         = 7
	maxBlockMessages = 1 << slotBits
	// maxBlockBytes bounds the payloads and meta in a block. A larger message gets a block to itself.
	maxBlockBytes = 64 << 10
)

// A block is a group of messages that were pushed to one queue in one log entry, with the same expiry and delay.
//
// Their payloads are in a separate record, the body, which is written once. A lock therefore rewrites only this small
// record. Every index has one entry for each block, not one for each message.
type block struct {
	blockName
	subject   string
	pushedAt  int64
	expiresAt int64
	// underRetention means that the messages were sent through SQS, so expiresAt follows their queue's retention period.
	underRetention bool
	// request means that the block's only message is a queued request that has no outcome yet.
	request bool
	// slots has the state of each message, and sizes has the bytes of its payload, meta and progress.
	slots []slot
	sizes []uint32
	// bodyBytes is the sum of the sizes of the messages whose contents are still in the body.
	bodyBytes int
	// shrinkAt is when the body is to be rewritten without the messages that are gone, or zero.
	shrinkAt int64
	// readyAfter is the time from the push until the block last went from no ready message to some. It is zero while
	// no message is ready.
	readyAfter int64
	// ranks has each message's entity and priority. It is nil if no message has either.
	ranks []rank
	// binary means that at least one payload is bytes rather than JSON.
	binary bool
	// provenanceBytes is the most that the origin and first id of one of the messages add to an answer.
	provenanceBytes int
	// senderBytes is the most that the sender of one of the messages adds to an answer.
	senderBytes int
	// announceMode says how subscribers hear of the messages when their delay ends.
	announceMode announceMode
	// sharedBody is the number of the body that this block shares with other copies, or zero if it has its own.
	sharedBody uint64
	// firstRequestBlock is the block in which a moved request was first stored, or zero if it was never moved.
	firstRequestBlock uint64
	// deadRequest is set while the block's only message is a queued request that has died.
	deadRequest *deadRequest
	// firstSiblings is nil unless the block holds copies. For each, it has the number of the first message that its push
	// stored for the same original.
	firstSiblings idList
	// parent is the family in which all the messages are children, and family that of which the block's only message is the
	// parent. Each is zero if there is none.
	parent, family uint64
	// own has the rules that the messages were pushed with.
	own OwnRules

	// The fields below are not stored.

	// indexedStates and indexedDeadline are the entries that the queue's indexes have for the block. A block with no
	// indexedStates has no messages left.
	indexedStates   State
	indexedDeadline int64
	// listedAsChildren means that the block is in its parent's index.
	listedAsChildren bool
	// unwritten is the body, from when it is made until the next Flush. If all the messages go before then, it is never stored.
	unwritten body
	// changed means that the next Flush must write the block, and stored that the store has a record of it.
	changed, stored bool
}

// A slot is the state of one message. It is all zeros once the message is gone.
type slot struct {
	phase phase
	// noExpiry means that a redrive cleared the message's expiry.
	noExpiry bool
	// declared means that the message's last lock came through a declared queue's API, so that the policy's attempts
	// and retry delay do not apply when it lapses.
	declared bool
	// beenDead means that the message was revived by a redrive or a move, so that expiry makes it dead again.
	beenDead bool
	attempts uint32
	// serial identifies the lock whose receipt is valid, or is zero. A lapse does not clear it, so late work can finish.
	serial uint64
	// changeSerial is the serial of the command that last changed the message's phase, unless that was a lock. It is zero
	// before format 3.
	changeSerial uint64
	// due is when the lease or the delay ends.
	due    int64
	reason string
	// firstReceivedAt is the time of the message's first lock through a declared queue's API, or zero.
	firstReceivedAt int64
	// runUntil is when the attempt of the lock with that serial must end, or zero if it has no limit.
	runUntil int64
	// progressBytes is the length of the message's progress; see progress.go.
	progressBytes uint16
	// cancelled means that the message was cancelled while it was locked. It ends when that lock does.
	cancelled bool
	// run says whether the last lock was a run's; see run.go.
	run runLock
	// carriedBefore means that carrier was set before the last lock, so that a release of that lock must not clear it.
	carriedBefore bool
	// carrier, unless it is zero, identifies a program that may have stored the message elsewhere; see carrier.go.
	carrier uint32
}

func (s *slot) Fields(c *pack.Codec) {
	pack.Uint(c, &s.phase)
	pack.Bool(c, &s.noExpiry)
	pack.Uint(c, &s.attempts)
	pack.Uint(c, &s.serial)
	pack.Int(c, &s.due)
	pack.String(c, &s.reason)
	if c.Since(2, s.firstReceivedAt != 0) {
		pack.Int(c, &s.firstReceivedAt)
		if s.firstReceivedAt != 0 {
			pack.Bool(c, &s.declared)
		}
	}
	if c.Since(3, s.beenDead || s.changeSerial != 0) {
		pack.Bool(c, &s.beenDead)
		pack.Uint(c, &s.changeSerial)
	}
	usesJobFields := s.runUntil != 0 || s.progressBytes != 0 || s.cancelled
	if c.Since(3, usesJobFields) {
		pack.Bool(c, &usesJobFields)
	}
	if usesJobFields {
		pack.Int(c, &s.runUntil)
		pack.Uint(c, &s.progressBytes)
		pack.Bool(c, &s.cancelled)
	}
	if c.Since(3, s.run != notInRun || s.carrier != 0) {
		pack.Uint(c, &s.run)
		pack.Uint(c, &s.carrier)
	}
	if s.carrier != 0 {
		pack.Bool(c, &s.carriedBefore)
	}
}

func (b *block) Fields(c *pack.Codec) {
	if c.Since(3, b.senderBytes != 0) {
		pack.Int(c, &b.senderBytes)
	}
	pack.String(c, &b.subject)
	pack.Int(c, &b.pushedAt)
	pack.Int(c, &b.expiresAt)
	pack.Bool(c, &b.request)
	pack.Int(c, &b.bodyBytes)
	pack.Int(c, &b.shrinkAt)
	pack.List(c, &b.sizes, pack.Uint)
	b.slotFields(c)
	usesFormat2 := b.readyAfter != 0 || b.ranks != nil || b.binary || b.provenanceBytes != 0 ||
		b.announceMode != announceAsQueue || b.firstRequestBlock != 0
	if c.Since(2, usesFormat2) {
		pack.Int(c, &b.readyAfter)
		pack.Records(c, &b.ranks)
		pack.Bool(c, &b.binary)
		pack.Uint(c, &b.announceMode)
		pack.Int(c, &b.provenanceBytes)
		if b.provenanceBytes != 0 {
			pack.Uint(c, &b.sharedBody)
		}
		if b.request {
			pack.Uint(c, &b.firstRequestBlock)
		}
	}
	if c.Since(3, b.underRetention || b.deadRequest != nil || b.firstSiblings != nil) {
		b.firstSiblings.Fields(c)
		pack.Bool(c, &b.underRetention)
		optionalField(c, &b.deadRequest, func(c *pack.Codec, r *deadRequest) { r.Fields(c) })
	}
	if c.Since(3, b.hasKin()) {
		pack.Uint(c, &b.parent)
		pack.Uint(c, &b.family)
	}
	if c.Since(3, b.own.IsSet()) {
		b.own.Fields(c)
	}
}

// hasKin reports whether the block holds a parent or children.
func (b *block) hasKin() bool { return b.parent != 0 || b.family != 0 }

// slotFields encodes or decodes the slots. Neighbouring slots are usually equal, so each is stored with a repeat count.
func (b *block) slotFields(c *pack.Codec) {
	if c.Reading() {
		b.slots = make([]slot, len(b.sizes))
	}
	for rest := b.slots; len(rest) > 0; {
		repeats := 1
		for !c.Reading() && repeats < len(rest) && rest[repeats] == rest[0] {
			repeats++
		}
		pack.Int(c, &repeats)
		if repeats < 1 || repeats > len(rest) {
			c.Fail(errors.New("a slot's repeat count does not fit its block"))
			return
		}
		rest[0].Fields(c)
		for i := 1; c.Reading() && i < repeats; i++ {
			rest[i] = rest[0]
		}
		rest = rest[repeats:]
	}
}

// slotBytes is about what a slot and its size take in memory.
const slotBytes = 92

// weight estimates the block's bytes in memory, for the cache.
func (b *block) weight() int {
	return 300 + len(b.subject) + len(b.slots)*(slotBytes+len(b.slots[0].reason)) + len(b.ranks)*(48+len(b.rank(0).entity))
}

// id returns the number of the message in slot i.
func (b *block) id(i int) uint64 { return b.number<<slotBits | uint64(i) }

// splitID returns the block and the slot that a message's number names.
func splitID(id uint64) (block uint64, slot int) {
	return id >> slotBits, int(id % maxBlockMessages)
}

// has reports whether slot i still holds a message. The block may be nil.
func (b *block) has(i int) bool { return b != nil && i < len(b.slots) && b.slots[i].phase != gone }

// expiry returns when the message in slot i expires, or zero.
func (b *block) expiry(i int) int64 {
	if b.slots[i].noExpiry {
		return 0
	}
	return b.expiresAt
}

// summarize returns the state indexes that should list the block, the earliest deadline of its messages, and the
// bytes that the messages which are left have in the body.
func (b *block) summarize() (states State, deadline int64, liveBytes int) {
	for i := range b.slots {
		slot := &b.slots[i]
		if slot.phase == gone {
			continue
		}
		states |= slot.phase.state()
		liveBytes += int(b.sizes[i]) - int(slot.progressBytes)
		deadline = earlier(deadline, slot.due)
		if slot.phase.expires() {
			deadline = earlier(deadline, b.expiry(i))
		}
	}
	if b.ranks != nil && states&Ready != 0 {
		states = states&^Ready | rankedReady
	}
	return states, deadline, liveBytes
}

// loadBlock reads a block from the store. It returns nil if there is none.
func loadBlock(stored log.Reader, name blockName) *block {
	b := &block{blockName: name, stored: true}
	if !load(stored, newKey(name.project, tableBlock).number(name.number), b) {
		return nil
	}
	states, deadline, _ := b.summarize()
	b.indexedStates = states
	b.indexedDeadline = earlier(deadline, b.shrinkAt)
	b.listedAsChildren = b.parent != 0
	return b
}

// setSlot changes the state of one message, and updates the counts and ordered sets that include it. The caller must
// save the block afterwards.
func (s *step) setSlot(q *queue, b *block, i int, next slot) {
	from := b.slots[i].phase
	for _, counts := range [...]*counters{&q.counters, &s.project.totals} {
		counts.add(from, -1, b.sizes[i])
		counts.add(next.phase, 1, b.sizes[i])
	}
	if b.ranks != nil && from != next.phase {
		s.rerank(q, b, i, from, next.phase)
	}
	if b.parent != 0 {
		s.countDeath(b, from, next.phase)
	}
	q.heldByRun += next.holdsQueue() - b.slots[i].holdsQueue()
	if s.followed && from != gone && b.slots[i].visiblyDiffers(&next) {
		s.noteChange(b.id(i))
	}
	next.changeSerial = s.changeSerialOf(&b.slots[i], &next)
	b.slots[i] = next
}

// save updates the queue's indexes for a block that has changed, and marks the block for the next Flush.
func (s *step) save(q *queue, b *block) {
	states, deadline, liveBytes := b.summarize()
	if states == 0 {
		s.dropBody(b)
	} else {
		s.planShrink(b, liveBytes)
		deadline = earlier(deadline, b.shrinkAt)
	}
	const anyReady = Ready | rankedReady
	if states&anyReady == 0 {
		b.readyAfter = 0
	} else if b.indexedStates&anyReady == 0 && !s.replayingFormat1() {
		b.readyAfter = s.now - b.pushedAt
	}
	s.indexStates(q, b, states)
	s.indexDeadline(q, b, deadline)
	if b.parent != 0 {
		s.indexChildren(b, states != 0)
	}
	if !b.changed {
		b.changed = true
		s.changedBlocks = append(s.changedBlocks, b)
	}
}

// indexStates lists a block in the indexes of the given states, and in no others.
func (s *step) indexStates(q *queue, b *block, states State) {
	for _, state := range eachIndex {
		listed := states&state != 0
		if listed == (b.indexedStates&state != 0) {
			continue
		}
		entry := s.scratchKey(tableState).name(q.subject).tag(byte(state)).number(b.number)
		if listed {
			s.tx.Set(entry, nil)
		} else {
			s.tx.Retract(entry)
		}
		switch {
		case state == Ready && listed:
			q.readyBlocks.add(b.number)
		case state == Ready:
			q.readyBlocks.remove(b.number)
		}
		head := q.head(state)
		switch {
		case q.indexed(state) == 0:
			*head = 0
		case listed && (*head == 0 || b.number < *head):
			*head = b.number
		}
	}
	b.indexedStates = states
}

// indexDeadline lists a block in the queue's index of deadlines, or removes it if the deadline is zero.
func (s *step) indexDeadline(q *queue, b *block, deadline int64) {
	if deadline != b.indexedDeadline {
		q.firstDeadline.noteInsert(deadline)
	}
	reindex(s.tx, b.indexedDeadline, deadline, func(at int64) key {
		return s.scratchKey(tableDeadline).name(q.subject).time(at).number(b.number)
	})
	b.indexedDeadline = deadline
	q.due = earlier(q.due, deadline)
}

// writeBlock stores a block's record, or deletes it if the block has no messages left.
func (m *Machine) writeBlock(tx *log.Tx, b *block) {
	b.changed = false
	if b.unwritten != nil {
		tx.SetLarge(tableKeyIn(m.key[:0], b.project, tableBody).number(b.number), &b.unwritten)
		b.unwritten = nil
	}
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
