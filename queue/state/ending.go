package state

// An Ending is the way in which a message left its queue.
type Ending uint8

// These are the endings. The zero Ending means that a message is still stored.
const (
	// EndDone is a message that was deleted by its receipt, taken or answered.
	EndDone Ending = iota + 1
	EndCancelled
	EndExpired
	// EndMoved is a message that lives on in another queue, under another id.
	EndMoved
	// EndRemoved is a message that was purged, replaced, or deleted by its id.
	EndRemoved
)

var endingNames = [...]string{
	EndDone: "done", EndCancelled: "cancelled", EndExpired: "expired", EndMoved: "moved", EndRemoved: "removed",
}

func (e Ending) String() string { return endingNames[e] }

// ending returns how an event of this type ends the messages that it names, or zero if it ends none. A move is also
// recorded in the queue that the messages arrive in, where it is their first event.
func (t eventType) ending() Ending {
	switch t {
	case eventDeleted, eventTaken, eventReplied:
		return EndDone
	case eventCancelled:
		return EndCancelled
	case eventExpired:
		return EndExpired
	case eventMoved:
		return EndMoved
	case eventPurged, eventReplaced, eventDeletedByID:
		return EndRemoved
	default:
		return 0
	}
}

// end takes a message out of its queue. Every stored message that ends, in whatever way, goes through here, just as every
// one that dies goes through markDead. The caller must record the event, and save the block.
func (s *step) end(q *queue, b *block, i int, how eventType) {
	s.noteRemoval(q, b, i, how)
	s.dropProgress(b, i)
	s.setSlot(q, b, i, slot{})
	if b.hasKin() {
		s.endInFamily(b, how.ending())
	}
}

// deletedByID returns the event of a message that is deleted by its id. Before format 3 it was that of a delete by receipt.
func (s *step) deletedByID() eventType {
	if s.format3InForce() {
		return eventDeletedByID
	}
	return eventDeleted
}
