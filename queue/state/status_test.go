package state

import (
	"testing"
	"time"

	"github.com/busq/busq/log"
)

func (r *rig) statusOf(id string) (status Status) {
	r.read(func(v *View) { status, _ = v.Status(id, nil, nil) })
	return status
}

// The messages of a block share its entries in the history index, so a busy neighbour must not hide an ending.
func TestAStatusPassesOverTheEventsOfItsNeighbours(t *testing.T) {
	r := newRig(t)
	ids := r.do(&Push{Messages: drafts("q", 2, "1")}).IDs
	locked := r.do(&HandOut{Subjects: []string{"q"}, Max: 2, Lease: time.Hour}).Messages
	r.do(&Settle{Verb: Delete, Receipts: r.receipts(locked[:1])})
	for range 500 {
		r.do(&Settle{Verb: Extend, Receipts: r.receipts(locked[1:]), Lease: time.Hour})
	}
	if keys, _ := r.tables(); keys[tableFinalStates] > 0 {
		t.Error("a message that was done at its first attempt stored a final state")
	}
	// With the entries of the other events gone, only a search that never needed them can still find the ending.
	r.store.Update(func(tx *log.Tx) {
		entries := func() key { return newKey(r.project, tableHistoryIndex).number(0).number(Sequence(ids[0]) >> slotBits) }
		tx.DeleteRange(entries().number(0), entries().number(endingBit))
	})
	if got := r.statusOf(ids[0]); got.State != "done" || got.Attempts != 1 {
		t.Errorf("the status is %+v", got)
	}
}

func TestAStatusFindsAnEndingInAnySegmentOfTheHistory(t *testing.T) {
	r := newRig(t)
	ids := r.do(&Push{Messages: drafts("q", 3, "1")}).IDs
	for range ids {
		r.do(&HandOut{Subjects: []string{"q"}, Max: 1})
		r.machine.projects[r.project].history.next += 1 << segmentBits // as if other queues had been busy
	}
	r.do(&Push{Messages: drafts("q", 1, "1")})
	for _, id := range ids {
		if got := r.statusOf(id); got.State != "done" {
			t.Errorf("the status of %s is %+v", id, got)
		}
	}
}

func TestAStatusKnowsHowAMessageEndedBeforeFormat3(t *testing.T) {
	r := newRig(t)
	r.setFormat(2)
	ids := r.do(&Push{Messages: drafts("q", 4, "1")}).IDs
	lock := func() []Receipt {
		return r.receipts(r.do(&HandOut{Subjects: []string{"q"}, Max: 1, Lease: time.Hour}).Messages)
	}
	r.do(&Settle{Verb: Release, Receipts: lock()})
	r.do(&Settle{Verb: Delete, Receipts: lock()})
	r.do(&Remove{Subject: "q", ID: ids[1]})
	held := lock()
	r.do(&Purge{Subject: "q", States: Ready})
	r.setFormat(3)
	r.do(&Settle{Verb: Delete, Receipts: held})
	for i, want := range []Status{{State: "done", Attempts: 2}, {State: "removed"}, {State: "done", Attempts: 1}, {State: "removed"}} {
		if got := r.statusOf(ids[i]); describeStatus(got) != describeStatus(want) {
			t.Errorf("message %d is %s, want %s", i, describeStatus(got), describeStatus(want))
		}
	}
}
