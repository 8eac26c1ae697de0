package log

import (
	"math/rand/v2"
	"sync"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"
)

// A folder's new names may reach the disk in any order until it is synced.
func TestAStartCutShortAtAnySyncLeavesAFolderThatOpens(t *testing.T) {
	if testing.Short() {
		t.Skip("it opens a folder several times for each sync")
	}
	const outcomesPerSync = 8
	live := vfs.NewCrashableMem()
	f := open(t, Options{FS: live})
	appendEntries(t, f, 1, 5, 1, 100)
	apply(f, 1, 5, 1)
	must(t, f.Close())

	var mutex sync.Mutex
	var outcomes []*vfs.MemFS
	half := vfs.CrashCloneCfg{UnsyncedDataPercent: 50, RNG: rand.New(rand.NewPCG(1, 1))}
	f = open(t, Options{FS: errorfs.Wrap(live, errorfs.InjectorFunc(func(op errorfs.Op) error {
		mutex.Lock()
		defer mutex.Unlock()
		if op.Kind == errorfs.OpFileSync || op.Kind == errorfs.OpFileSyncData {
			for range outcomesPerSync {
				outcomes = append(outcomes, live.CrashClone(half))
			}
		}
		return nil
	}))})
	appendEntries(t, f, 6, 6, 1, 100)
	apply(f, 6, 6, 1)
	must(t, f.Close())

	if len(outcomes) == 0 {
		t.Fatal("nothing was synced")
	}
	for _, disk := range outcomes {
		after := open(t, Options{FS: disk})
		if _, last := after.Log.Span(); last < 5 || after.State.Position().Index < 5 {
			t.Fatalf("the log ends at %d and the state at %d; both had reached 5", last, after.State.Position().Index)
		}
		must(t, after.Close())
	}
}
