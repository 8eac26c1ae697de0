package state

import (
	"bytes"

	"github.com/busq/busq/log"
)

// A message's progress is a record of its own, so that reporting it does not rewrite the progress of the block's other
// messages. The slot has the record's length, and the message's size includes it, so it counts wherever a payload does.

// loadProgress returns the progress of the message in slot i, or nil if it has none.
func loadProgress(stored log.Reader, b *block, i int) []byte {
	if b.slots[i].progressBytes == 0 {
		return nil
	}
	value, _ := stored.Get(newKey(b.project, tableProgress).number(b.id(i)))
	return bytes.Clone(value)
}

// setProgress replaces the progress of a locked message. The caller must save the block.
func (s *step) setProgress(q *queue, b *block, i int, progress []byte) {
	growth := len(progress) - int(b.slots[i].progressBytes)
	s.tx.Set(s.scratchKey(tableProgress).number(b.id(i)), progress)
	b.slots[i].progressBytes = uint16(len(progress))
	b.sizes[i] = uint32(int(b.sizes[i]) + growth)
	q.bytes += int64(growth)
	s.project.totals.bytes += int64(growth)
	q.noteAnswerBytes(b, i)
	s.noteChange(b.id(i))
}

// progressGrowth returns how many bytes the project gains if the messages of some claims all get the same progress.
func progressGrowth(claims []claim, progress []byte) (growth int64) {
	if len(progress) == 0 {
		return 0
	}
	for _, c := range claims {
		if c.status == receiptValid {
			growth += int64(len(progress)) - int64(c.block.slots[c.slot].progressBytes)
		}
	}
	return growth
}

// storeCarriedProgress stores the progress that a moved or imported message brings to slot i.
func (s *step) storeCarriedProgress(b *block, i int, draft *Draft) {
	if draft.Past != nil && draft.Past.Progress != "" {
		s.tx.Set(s.scratchKey(tableProgress).number(b.id(i)), []byte(draft.Past.Progress))
	}
}

// dropProgress deletes the progress of a message that is about to leave its queue.
func (s *step) dropProgress(b *block, i int) {
	if b.slots[i].progressBytes != 0 {
		s.budget--
		s.tx.Delete(s.scratchKey(tableProgress).number(b.id(i)))
	}
}
