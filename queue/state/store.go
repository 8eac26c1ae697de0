package state

import (
	"cmp"
	"encoding/binary"
	"slices"
)

// store puts the drafts that have been admitted in their queues, and notes their numbers in ids.
func (n *intake) store() {
	n.project.enterEpoch(epochTag(n.Project, n.Epoch))
	n.ids = make(idList, len(n.drafts))
	if n.plans != nil {
		n.budget = max(n.budget, replaceBudget)
	}
	for _, a := range n.batches {
		if a.conditional {
			n.replaceStored(a)
			a.messages = slices.DeleteFunc(a.messages, func(position int) bool { return n.plans[position].kept })
		}
		for rest := a.messages; len(rest) > 0; {
			length := n.blockLength(rest)
			n.storeBlock(a, rest[:length])
			rest = rest[length:]
		}
	}
}

// blockLength counts how many of the messages, from the first, share a block.
func (n *intake) blockLength(positions []int) int {
	first := &n.drafts[positions[0]]
	length, bytes := 1, first.size()
	for ; !n.request && length < min(len(positions), maxBlockMessages); length++ {
		next := &n.drafts[positions[length]]
		if bytes += next.size(); bytes > maxBlockBytes || !next.sharesBlockWith(first) {
			break
		}
	}
	return length
}

func (n *intake) storeBlock(a *queueBatch, positions []int) {
	first := &n.drafts[positions[0]]
	past := first.past()
	n.project.lastBlock++
	b := &block{
		blockName: blockName{n.project.name, n.project.lastBlock},
		subject:   a.queue.subject, pushedAt: cmp.Or(past.pushedAt, n.now), expiresAt: n.expiresAt(first, &a.rules),
		request: n.request, firstRequestBlock: past.firstRequestBlock,
		slots: make([]slot, len(positions)), sizes: make([]uint32, len(positions)),
	}
	n.startRetention(a.queue, b, first)
	if first.Delay > 0 {
		b.announceMode = first.announceMode
	}
	if slices.ContainsFunc(positions, func(position int) bool { return n.drafts[position].ranked() }) {
		b.ranks = make([]rank, len(positions))
	}
	arrived := eventPushed
	if past.movedFrom != "" {
		arrived = eventMoved
	}
	contents := make(body, len(positions))
	for i, position := range positions {
		draft := &n.drafts[position]
		contents[i], b.sizes[i], n.ids[position] = draft.Content, uint32(draft.size()), b.id(i)
		b.bodyBytes, b.binary, b.provenanceBytes = b.bodyBytes+draft.size(), b.binary || draft.Binary, max(b.provenanceBytes, draft.provenanceBytes())
		if b.ranks != nil {
			b.ranks[i] = rank{draft.Entity, draft.Priority, a.byEntity[draft.Entity].headStart(draft, b.id(i))}
			n.project.priorities |= 1 << draft.Priority
		}
		if n.record(arrived, b, i, past.movedFrom); !n.survives(position) {
			n.record(eventReplaced, b, i, "")
			continue
		}
		if n.setSlot(a.queue, b, i, draft.initialSlot(n.now)); b.slots[i].phase == dead {
			n.record(eventDead, b, i, b.slots[i].reason)
		}
	}
	for i := 0; i < len(positions) && !n.replayingFormat1(); i++ {
		a.queue.largest = max(a.queue.largest, uint32(answerBytes(b, i)))
	}
	if first.Delay <= 0 {
		n.announceBlock(b, contents, first.announceMode, a.rules.Retain)
	}
	if first.copied && b.bodyBytes >= minSharedBytes {
		n.shareBody(b, positions, contents)
	} else {
		n.writeBody(b, contents)
	}
	n.blocks.put(b.blockName, b)
	n.save(a.queue, b)
}

// shareBody stores one body for all the blocks that hold copies of the same messages.
func (n *intake) shareBody(b *block, positions []int, contents body) {
	sources := make([]byte, 0, 2*len(positions))
	for _, position := range positions {
		sources = binary.BigEndian.AppendUint16(sources, n.drafts[position].source)
	}
	if n.sharedBodies == nil {
		n.sharedBodies = map[string]uint64{}
	}
	b.sharedBody = cmp.Or(n.sharedBodies[string(sources)], b.number)
	if n.sharedBodies[string(sources)] = b.sharedBody; n.countUsers(b, 1) == 1 {
		n.writeBody(b, contents)
	}
}
