package state

import (
	"time"

	"github.com/busq/busq/bus/subject"
)

// A LockReport says which of some locks their holder should stop working under.
type LockReport struct {
	// Cancelled lists the positions of the receipts that still hold, but whose messages have been cancelled.
	Cancelled []int
	// Lost lists the positions of the receipts whose locks have ended.
	Lost []int
	// FirstLapse is how long the shortest of the other leases has left. It is zero if there are no others.
	FirstLapse time.Duration
}

// Message returns the number of the message that the receipt is for, as Effects.Changed has it.
func (r Receipt) Message() uint64 { return r.id }

// Locks reports on the locks of some receipts. A lock is lost as soon as its lease has ended, whether or not its queue
// has caught up with that. So is one in a queue that the token may not receive from, whether or not it holds.
func (v *View) Locks(receipts []Receipt, receive subject.Limit) (report LockReport) {
	blocks := map[uint64]*block{}
	queues := map[string]*queue{}
	var firstDue int64
	for position, receipt := range receipts {
		number, i := splitID(receipt.id)
		b, loaded := blocks[number]
		if !loaded {
			b = v.loadBlock(number)
			blocks[number] = b
		}
		if !receipt.holds(b) || !receive.Allows(b.subject) {
			report.Lost = append(report.Lost, position)
			continue
		}
		if queues[b.subject] == nil {
			queues[b.subject] = v.loadQueue(b.subject)
		}
		switch at := &b.slots[i]; {
		case at.phase != locked || at.due <= v.now || v.isRemoved(queues[b.subject], b, i):
			report.Lost = append(report.Lost, position)
		case at.cancelled || v.isBelowCancelled(b):
			report.Cancelled = append(report.Cancelled, position)
		default:
			firstDue = earlier(firstDue, at.due)
		}
	}
	if firstDue != 0 {
		report.FirstLapse = time.Duration(firstDue-v.now) * time.Millisecond
	}
	return report
}
