package state

import "slices"

// maxKnownBlocks bounds the ready blocks that a queue keeps in memory.
const maxKnownBlocks = 64

// knownBlocks is the start of a queue's index of ready blocks, kept in memory. A search of the store for a queue's head
// would pass over all the entries that were deleted since the last flush.
type knownBlocks struct {
	// numbers are the index's first entries, in order. complete means that it has no others.
	numbers  []uint64
	complete bool
}

func (k *knownBlocks) add(number uint64) {
	at, _ := slices.BinarySearch(k.numbers, number)
	if at == len(k.numbers) && !k.complete {
		return
	}
	k.numbers = slices.Insert(k.numbers, at, number)
	if len(k.numbers) > maxKnownBlocks {
		k.numbers = k.numbers[:maxKnownBlocks]
		k.complete = false
	}
}

func (k *knownBlocks) remove(number uint64) {
	if at, found := slices.BinarySearch(k.numbers, number); found {
		k.numbers = slices.Delete(k.numbers, at, at+1)
	}
}

// oldest returns the queue's first block in one state index. There must be one.
func (s *step) oldest(q *queue, state State) *block {
	head := q.head(state)
	b, _ := s.blocks.get(blockName{project: q.project, number: *head})
	if b == nil && !q.served {
		// In a queue that has been idle, the head is usually still the first block, and one read is cheaper than a scan.
		b = s.block(*head)
	}
	q.served = true
	if b != nil && b.subject == q.subject && b.indexedStates&state != 0 {
		return b
	}
	*head = s.firstListed(q, state)
	return s.block(*head)
}

// firstListed returns the first entry of one of a queue's state indexes. There must be one.
func (s *step) firstListed(q *queue, state State) uint64 {
	if state != Ready {
		return blocksIn(s.tx, q, state, 0, 1)[0]
	}
	known := &q.readyBlocks
	if len(known.numbers) == 0 {
		known.numbers = blocksIn(s.tx, q, Ready, 0, maxKnownBlocks)
		known.complete = len(known.numbers) < maxKnownBlocks
	}
	return known.numbers[0]
}
