package log

import (
	"bytes"
	"errors"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"
)

// failOneWrite fails the change to the disk that brings the countdown to zero.
func failOneWrite(disk vfs.FS, countdown *atomic.Int64) vfs.FS {
	return errorfs.Wrap(disk, errorfs.InjectorFunc(func(op errorfs.Op) error {
		if op.Kind.ReadOrWrite() == errorfs.OpIsWrite && countdown.Add(-1) == 0 {
			return syscall.ENOSPC
		}
		return nil
	}))
}

func TestAFlushThatFailsAtAnyStepIsRetriedOrEndsTheNodeAndLosesNothing(t *testing.T) {
	payload := dataOf(1, 50_000)
	for step := int64(1); ; step++ {
		live, countdown := vfs.NewCrashableMem(), new(atomic.Int64)
		f := open(t, Options{FS: failOneWrite(live, countdown)})
		appendEntries(t, f, 1, 1, 1, 100)
		f.State.Update(func(tx *Tx) {
			tx.Set([]byte("payload"), payload)
			tx.Advance(Position{Index: 1, Term: 1})
		})
		countdown.Store(step)
		err := f.State.flush()
		unreached := countdown.Swap(0) > 0

		after := open(t, Options{FS: live.CrashClone(vfs.CrashCloneCfg{})})
		if err == nil || after.State.Position().Index == 1 {
			after.State.View(func(state Reader) {
				if got, _ := state.Get([]byte("payload")); !bytes.Equal(got, payload) {
					t.Errorf("step %d: %d bytes of the payload are left", step, len(got))
				}
			})
		}
		expectSpan(t, after, 1, 1)
		must(t, after.Close())
		if err == nil {
			must(t, f.Close())
		}
		if unreached {
			return
		}
	}
}

// The entries fill several memtables, so the steps include changes to a new file, and to a recycled one.
func TestALogThatFailsAtAnyStepKeepsWhatItAcknowledged(t *testing.T) {
	if testing.Short() {
		t.Skip("it writes a log once for each step that can fail")
	}
	const entries, size = 16, 120_000
	for step := int64(1); ; step++ {
		live, countdown := vfs.NewCrashableMem(), new(atomic.Int64)
		f := open(t, Options{FS: failOneWrite(live, countdown)})
		countdown.Store(step)
		var acknowledged atomic.Uint64
		done := make(chan struct{})
		go func() {
			defer close(done)
			for index := uint64(1); index <= entries; index++ {
				if f.Log.Append([]Entry{{Index: index, Term: 1, Data: dataOf(index, size)}}) != nil || f.Log.Sync() != nil {
					return
				}
				acknowledged.Store(index)
			}
		}()
		select {
		case <-done:
		case <-f.failed:
		}
		unreached, reached := countdown.Swap(0) > 0, acknowledged.Load()

		after := open(t, Options{FS: live.CrashClone(vfs.CrashCloneCfg{})})
		for index := uint64(1); index <= reached; index++ {
			if entry, err := after.Log.Get(index); !bytes.Equal(entry.Data, dataOf(index, size)) {
				t.Fatalf("step %d: entry %d of %d is lost: %v", step, index, reached, err)
			}
		}
		must(t, after.Close())
		if f.err() == nil {
			_ = f.Close() // a flush that was under way may be the step that failed
		} else if !errors.Is(f.err(), syscall.ENOSPC) {
			t.Errorf("step %d: the failure is %v", step, f.err())
		}
		if unreached {
			return
		}
	}
}

func TestARestoreOntoAFullDiskSaysSo(t *testing.T) {
	state := OpenMemory()
	defer state.Close()
	state.Update(func(tx *Tx) { tx.Set([]byte("payload"), dataOf(1, 50_000)) })
	snapshot := state.Snapshot()
	defer snapshot.Close()
	var archive bytes.Buffer
	must(t, snapshot.Archive(&archive))

	for _, suffix := range []string{".blob", ".sst"} {
		full := errorfs.Wrap(vfs.NewMem(), errorfs.InjectorFunc(func(op errorfs.Op) error {
			if op.Kind == errorfs.OpFileWrite && strings.HasSuffix(op.Path, suffix) {
				return syscall.ENOSPC
			}
			return nil
		}))
		if err := Restore(Options{Dir: dir, FS: full}, bytes.NewReader(archive.Bytes())); !errors.Is(err, syscall.ENOSPC) {
			t.Errorf("with no room for a %s file, got %v", suffix, err)
		}
	}
}
