package state

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"

	"github.com/busq/busq/log"
)

// The machine keeps bodies, events, the heads of queues and the filters of keys in memory, and the store forgets a
// retracted key only if it was written once. This test checks that neither matters to a node that loses its power, or that
// starts from a copy of the state.
func TestEveryCutInPowerAndEveryCopyReplaysToTheSameState(t *testing.T) {
	entries, digests := busyLog(t)
	disk := newWatchedDisk()
	live := openReplica(t, disk.watched())
	var archives [][]byte
	var held *log.Snapshot
	for position := 0; position < len(entries); {
		position = min(position+1+position%5, len(entries))
		live.applyThrough(entries, position)
		if position%4 == 0 {
			live.folder.Flush()
			time.Sleep(time.Millisecond) // This only spreads the flushes. Any timing must give the same state.
		}
		if position > (len(archives)+1)*len(entries)/8 && held == nil {
			held = live.folder.State.Snapshot()
		} else if held != nil && position%3 == 0 {
			// The snapshot has stayed open while later entries were applied and flushed.
			var archive bytes.Buffer
			expect(t, "archiving", held.Archive(&archive), nil)
			archives = append(archives, archive.Bytes())
			held.Close()
			held = nil
		}
	}
	if held != nil {
		held.Close()
	}
	expect(t, "the digest without a cut", live.folder.State.Digest(), digests[len(entries)])
	expect(t, "closing", live.folder.Close(), nil)
	expect(t, "some tables were compacted", disk.removedTables > 0, true)

	finish := func(what string, fs vfs.FS) (from int) {
		replica := openReplica(t, fs)
		defer replica.folder.Close()
		from = replica.applied()
		expect(t, fmt.Sprint("the digest of ", what, " at entry ", from), replica.folder.State.Digest(), digests[from])
		const stepEntries = 50
		for position := from; position < len(entries); position += stepEntries {
			// A run's index is stored when it closes, and is gone ten minutes later. These steps are shorter than that.
			through := min(position+stepEntries, len(entries))
			replica.applyThrough(entries, through)
			expect(t, fmt.Sprint("the digest of ", what, " from entry ", from, " at ", through), replica.folder.State.Digest(),
				digests[through])
		}
		return from
	}
	wantedCuts := 60
	if testing.Short() {
		wantedCuts = 8
	}
	positions := map[int]bool{}
	for i := range wantedCuts {
		positions[finish("a cut", disk.cuts[i*len(disk.cuts)/wantedCuts])] = true
	}
	expect(t, "the cuts left many different states", len(positions) > wantedCuts/4, true)
	expect(t, "there are copies", len(archives) > 3, true)
	for _, archive := range archives {
		fs := vfs.NewMem()
		expect(t, "restoring", log.Restore(log.Options{FS: fs, Dir: replicaDir}, bytes.NewReader(archive)), nil)
		finish("a copy", fs)
	}
}

// busyLog returns entries of many commands each, which close and drop runs of keys, and the digest after every number of them.
func busyLog(t *testing.T) (entries []sharedEntry, digests []string) {
	const length = 500
	s := &sharingTrial{rig: newRig(t), random: rand.New(rand.NewPCG(1, 0))}
	digests = append(digests, s.store.Digest())
	keys := 0
	for len(entries) < length {
		entry := sharedEntry{now: s.now}
		for range 1 + s.random.IntN(12) {
			command := s.randomCommand()
			if push, isPush := command.(*Push); isPush {
				keys++
				push.Key = fmt.Append(nil, "key ", keys)
				switch s.random.IntN(10) {
				case 0: // a repeat, whose key may be in any run or may have expired
					push.Key = fmt.Append(nil, "key ", 1+s.random.IntN(keys))
				case 1: // a payload that the store keeps apart from its key
					push.Messages[0].Payload = bytes.Repeat([]byte("x"), 2000)
				}
			}
			entry.commands = append(entry.commands, s.encode("tester", command))
		}
		entries = append(entries, entry)
		for _, result := range s.applyEntries([]sharedEntry{entry}, true, true) {
			s.note(result)
		}
		s.store.Update(func(tx *log.Tx) { tx.Advance(log.Position{Index: uint64(len(entries)), Term: 1}) })
		digests = append(digests, s.store.Digest())
		s.advance([]time.Duration{0, 0, 100 * time.Millisecond, 20 * time.Second}[s.random.IntN(4)])
	}
	runs := s.machine.projects[s.project].keyRuns
	expect(t, "runs of keys were closed and dropped", runs.first > 1 && runs.open > runs.first, true)
	return entries, digests
}

// A watchedDisk remembers what a cut in power would leave just before each sync of the state's files.
type watchedDisk struct {
	fs *vfs.MemFS

	mutex         sync.Mutex
	random        *rand.Rand
	cuts          []*vfs.MemFS
	removedTables int
}

func newWatchedDisk() *watchedDisk {
	return &watchedDisk{fs: vfs.NewCrashableMem(), random: rand.New(rand.NewPCG(2, 0))}
}

func (d *watchedDisk) watched() vfs.FS {
	return errorfs.Wrap(d.fs, errorfs.InjectorFunc(func(op errorfs.Op) error {
		d.mutex.Lock()
		defer d.mutex.Unlock()
		switch {
		case !strings.Contains(op.Path, "state-"):
		case op.Kind == errorfs.OpRemove && strings.HasSuffix(op.Path, ".sst"):
			d.removedTables++
		case op.Kind == errorfs.OpFileSync || op.Kind == errorfs.OpFileSyncData:
			d.cuts = append(d.cuts, d.fs.CrashClone(vfs.CrashCloneCfg{UnsyncedDataPercent: 50 * d.random.IntN(3), RNG: d.random}))
		}
		return nil
	}))
}

const replicaDir = "/data"

// A replica is a follower's machine on a whole data folder.
type replica struct {
	t       *testing.T
	folder  *log.Folder
	machine *Machine
}

func openReplica(t *testing.T, fs vfs.FS) *replica {
	folder, err := log.Open(log.Options{FS: fs, Dir: replicaDir, Fatal: func(err error) { t.Error(err) }})
	expect(t, "opening a folder", err, nil)
	r := &replica{t: t, folder: folder, machine: new(Machine)}
	r.machine.SetFormat(3)
	folder.State.View(func(stored log.Reader) { expect(t, "opening a machine", r.machine.Open(stored), nil) })
	return r
}

func (r *replica) applied() int { return int(r.folder.State.Position().Index) }

// applyThrough applies, in one write, the entries that bring the replica up to a number of them.
func (r *replica) applyThrough(entries []sharedEntry, count int) {
	r.folder.State.Update(func(tx *log.Tx) {
		for _, entry := range entries[r.applied():count] {
			r.machine.BeginEntry(tx)
			for _, command := range entry.commands {
				_, err := r.machine.Apply(tx, entry.now, command, false)
				expect(r.t, "applying", err, nil)
			}
		}
		r.machine.Flush(tx)
		tx.Advance(log.Position{Index: uint64(count), Term: 1})
	})
}
