package state

import (
	"runtime"
	"testing"
	"time"
)

func TestAHistorysWorkDoesNotGrowWithTheOtherMessagesOfItsEvents(t *testing.T) {
	allocated := func(batch int) uint64 {
		r := newRig(t)
		id := r.do(loneDrafts("a", "", batch)).IDs[0]
		for range 20 {
			r.do(&HandOut{Subjects: []string{"a"}, Max: batch, Lease: time.Second})
			r.now += 60_000
			r.do(&Sweep{Subject: "a"})
		}
		var before, after runtime.MemStats
		r.view(func(v *View) {
			_, _ = v.History(id, nil) // This fills the store's cache.
			runtime.ReadMemStats(&before)
			history, _ := v.History(id, nil)
			runtime.ReadMemStats(&after)
			expect(t, "it has its locks and lapses", len(history.Events) > 10, true)
		})
		return after.TotalAlloc - before.TotalAlloc
	}
	if alone, crowded := allocated(1), allocated(1000); crowded > alone+200<<10 {
		t.Fatalf("a history allocated %d bytes in batches of 1,000, and %d alone", crowded, alone)
	}
}
