package queue

import (
	"testing"

	"github.com/busq/busq/log"
	"github.com/busq/busq/log/pack"
	"github.com/busq/busq/queue/state"
	"github.com/busq/busq/queue/state/stats"
	"github.com/busq/busq/raft"
)

func TestWhatAnEntryStoresDoesNotDependOnWhatWasAppliedBeforeOpen(t *testing.T) {
	a := &applier{Service: newUnstartedRig(t).Service}
	entry := raft.Entry{Index: 7, Time: 1000, Format: pack.MaxVersion}
	push := state.Encode(state.Stamp{Project: "plant"}, &state.Push{Messages: drafts("q", 1)})
	var digests [2]string
	for i := range digests {
		store := log.OpenMemory()
		defer store.Close()
		store.View(func(stored log.Reader) { expect(t, "opening", a.Open(stored), nil) })
		store.Update(func(tx *log.Tx) {
			must(a.Apply(tx, entry, push))(t)
			must(a.Apply(tx, entry, push))(t)
			a.Flush(tx)
		})
		digests[i] = store.Digest()
	}
	expect(t, "the second digest", digests[1], digests[0])
}

func TestEntriesThatAStartReplaysAreLeftOutOfTheFigures(t *testing.T) {
	a := &applier{Service: newUnstartedRig(t).Service, replayThrough: 7}
	push := state.Encode(state.Stamp{Project: "plant"}, &state.Push{Messages: drafts("q", 1)})
	store := log.OpenMemory()
	defer store.Close()
	store.View(func(stored log.Reader) { expect(t, "opening", a.Open(stored), nil) })
	store.Update(func(tx *log.Tx) {
		for index := uint64(5); index < 10; index++ {
			must(a.Apply(tx, raft.Entry{Index: index, Time: 1000, Format: pack.MaxVersion}, push))(t)
		}
		a.Flush(tx)
	})
	expect(t, "the pushes that were counted", a.QueueTotals()[0].Counts[stats.VerbPushed], 2)
}
