package state

import (
	"cmp"
	"encoding/binary"
	"slices"

	"github.com/busq/busq/queue/state/stats"
)

// store puts the admitted drafts in their queues, and notes their numbers in n.ids.
func (n *intake) store() {
	n.project.enterEpoch(epochTag(n.Project, n.Epoch))
	n.ids = make(idList, len(n.drafts))
	if n.plans != nil {
		n.budget = max(n.budget, replaceBudget)
	}
	var later []*queueBatch
	for _, batch := range n.batches {
		if n.canOwe(batch) {
			later = append(later, batch)
		} else {
			n.storeBatch(batch)
		}
	}
	n.linkCopies()
	n.linkFamilies()
	if len(later) > 0 {
		n.owe(later)
	}
}

// storeBatch removes the messages that a batch replaces, and stores its drafts.
func (n *intake) storeBatch(batch *queueBatch) {
	if batch.conditional {
		n.replaceStored(batch)
		batch.messages = slices.DeleteFunc(batch.messages, func(position int) bool { return n.plans[position].kept })
	}
	for rest := batch.messages; len(rest) > 0; {
		length := n.blockLength(rest)
		n.storeBlock(batch, rest[:length])
		rest = rest[length:]
	}
}

// blockLength returns how many of the drafts at some positions, from the first on, can share a block.
func (n *intake) blockLength(positions []int) int {
	if n.request {
		return 1
	}
	first := &n.drafts[positions[0]]
	bytes := first.size()
	longest := min(len(positions), maxBlockMessages)
	for length := 1; length < longest; length++ {
		next := &n.drafts[positions[length]]
		bytes += next.size()
		if bytes > maxBlockBytes || !n.canShareBlock(first, next) {
			return length
		}
	}
	return longest
}

// storeBlock stores the drafts at some positions in one block.
func (n *intake) storeBlock(batch *queueBatch, positions []int) {
	first := &n.drafts[positions[0]]
	b := n.blockFor(batch, positions)
	start := len(b.slots) - len(positions)
	contents := slices.Grow(b.unwritten, len(positions))
	heard := n.hearsValues(batch.queue)
	senderBytesBefore := b.senderBytes
	for _, position := range positions {
		i := len(contents)
		contents = append(contents, n.drafts[position].Content)
		newest := n.fillSlot(batch, b, i, position)
		if newest && heard && n.drafts[position].Expiry != expiredInTransit {
			n.announceValue(b, i, contents[i])
		}
	}
	if !n.replayingFormat1() {
		firstChanged := start
		if b.senderBytes > senderBytesBefore { // the earlier messages of a joined block now count as larger too
			firstChanged = 0
		}
		for i := firstChanged; i < len(b.slots); i++ {
			batch.queue.noteAnswerBytes(b, i)
		}
	}
	if !first.startsDelayed() && n.hasListeners(b, first.announceMode) {
		n.announce(b, first.announceMode, batch.rules.Retain, start, contents[start:]...)
	}
	if first.copied && b.bodyBytes >= minSharedBytes {
		n.shareBody(b, positions, contents)
	} else {
		b.unwritten = contents
	}
	if start == 0 {
		n.blocks.put(b.blockName, b)
	}
	n.save(batch.queue, b)
	n.countMessages(batch.queue, stats.Stored, len(positions))
}

// blockFor returns a block that ends in an empty slot for each of the drafts at some positions. That is the block of
// an earlier push in this entry, if they can join it, and otherwise a new one with the project's next number.
func (n *intake) blockFor(batch *queueBatch, positions []int) *block {
	q, fresh := batch.queue, n.newBlock(batch, positions)
	joinable, bytes := n.shares && !n.request, 0
	for _, position := range positions {
		joinable = joinable && n.drafts[position].joinable()
		bytes += n.drafts[position].size()
		fresh.binary = fresh.binary || n.drafts[position].Binary
	}
	if b := n.blockToJoin(q, fresh, bytes); joinable && b != nil {
		b.slots = append(b.slots, fresh.slots...)
		b.sizes = append(b.sizes, fresh.sizes...)
		n.blocks.grow(len(positions) * slotBytes)
		n.bodies.remove(b.blockName)
		return b
	}
	n.project.lastBlock++
	fresh.number = n.project.lastBlock
	q.joinable = joinableBlock{}
	if joinable {
		q.joinable = joinableBlock{block: fresh, round: n.sharing.round}
	}
	return fresh
}

// newBlock returns a block with no number yet, and an empty slot for each of the drafts at some positions.
func (n *intake) newBlock(batch *queueBatch, positions []int) *block {
	first := &n.drafts[positions[0]]
	past := first.past()
	b := &block{
		blockName:         blockName{project: n.project.name},
		subject:           batch.queue.subject,
		pushedAt:          cmp.Or(past.pushedAt, n.now),
		expiresAt:         n.expiresAt(first, &batch.rules),
		request:           n.request,
		firstRequestBlock: past.firstRequestBlock,
		parent:            first.Kinship.storedParent(),
		own:               first.Own,
		slots:             make([]slot, len(positions)),
		sizes:             make([]uint32, len(positions)),
	}
	n.startRetention(batch.queue, b, first)
	if first.startsDelayed() {
		b.announceMode = first.announceMode
	}
	if slices.ContainsFunc(positions, func(position int) bool { return n.drafts[position].ranked() }) {
		b.ranks = make([]rank, len(positions))
	}
	return b
}

// fillSlot puts the draft at a position in slot i of a new block, and records its arrival. It reports whether the message
// was its entity's newest push as it arrived.
func (n *intake) fillSlot(batch *queueBatch, b *block, i, position int) (newest bool) {
	draft := &n.drafts[position]
	n.ids[position] = b.id(i)
	b.sizes[i] = uint32(draft.storedBytes())
	b.bodyBytes += draft.size()
	b.provenanceBytes = max(b.provenanceBytes, draft.provenanceBytes())
	b.senderBytes = max(b.senderBytes, draft.senderBytes())
	if b.ranks != nil {
		headStart := batch.byEntity[draft.Entity].headStart(draft, b.id(i))
		b.ranks[i] = rank{entity: draft.Entity, origin: n.groupedOrigin(draft), priority: draft.Priority, headStart: headStart}
		n.project.priorities |= 1 << draft.Priority
	}
	if draft.Past != nil && draft.Past.movedFrom != "" {
		n.record(eventMoved, b, i, draft.Past.movedFrom)
	} else {
		n.record(eventPushed, b, i, "")
	}
	if !n.survives(position) {
		// A later message of the same push replaces it. It has an id and a history, but its slot stays empty.
		n.record(eventReplaced, b, i, "")
		if n.format3InForce() {
			n.concludeUnanswered(b, eventReplaced)
		}
		return !draft.startsDelayed()
	}
	start := draft.initialSlot(n.now)
	if start.phase != delayed {
		newest = n.noteArrival(batch, b, i, draft)
	}
	n.storeCarriedProgress(b, i, draft)
	n.setSlot(batch.queue, b, i, start)
	if start.phase == dead {
		n.record(eventDead, b, i, start.reason)
	}
	return newest
}

// shareBody makes a block of copies use the same body as the other blocks that hold copies of the same messages. The
// first such block writes the body.
func (n *intake) shareBody(b *block, positions []int, contents body) {
	b.sharedBody = n.nameSharedBody(positions, b.number)
	if users := n.countUsers(b, 1); users == 1 {
		n.tx.SetLarge(n.scratchKey(tableBody).number(b.bodyName().number), &contents)
	}
}

// nameSharedBody returns the number of the body for copies of the messages at some positions. The first block to ask gives
// the body its own number.
func (n *intake) nameSharedBody(positions []int, block uint64) uint64 {
	sources := make([]byte, 0, 2*len(positions))
	for _, position := range positions {
		sources = binary.BigEndian.AppendUint16(sources, n.drafts[position].source)
	}
	if n.sharedBodies == nil {
		n.sharedBodies = map[string]uint64{}
	}
	number := cmp.Or(n.sharedBodies[string(sources)], block)
	n.sharedBodies[string(sources)] = number
	return number
}
