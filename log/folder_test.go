package log

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"

	"github.com/busq/busq/log/pack"
)

const dir = "/data"

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func open(t testing.TB, options Options) *Folder {
	t.Helper()
	options.Dir = dir
	f, err := Open(options)
	must(t, err)
	return f
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("never:", what)
		}
	}
}

func dataOf(index uint64, size int) []byte {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{byte(index), byte(index >> 8)}).Read(data)
	return data
}

func appendEntries(t testing.TB, f *Folder, from, to, term uint64, size int) {
	t.Helper()
	for index := from; index <= to; index++ {
		must(t, f.Log.Append([]Entry{{Index: index, Term: term, Data: dataOf(index, size)}}))
	}
	must(t, f.Log.Sync())
}

func apply(f *Folder, from, to, term uint64) {
	f.State.Update(func(tx *Tx) {
		for index := from; index <= to; index++ {
			tx.Set(fmt.Appendf(nil, "k%08d", index), dataOf(index, 100))
		}
		tx.Advance(Position{Index: to, Term: term})
	})
}

func expectSpan(t *testing.T, f *Folder, first, last uint64) {
	t.Helper()
	if gotFirst, gotLast := f.Log.Span(); gotFirst != first || gotLast != last {
		t.Fatalf("the log spans %d to %d, want %d to %d", gotFirst, gotLast, first, last)
	}
}

func archiveOf(t testing.TB, entries uint64) (archive []byte, digest string) {
	f := open(t, Options{FS: vfs.NewMem()})
	defer f.Close()
	apply(f, 1, entries, 7)
	snapshot := f.State.Snapshot()
	defer snapshot.Close()
	var out bytes.Buffer
	must(t, snapshot.Archive(&out))
	return out.Bytes(), snapshot.Digest()
}

func TestWhatWasSyncedSurvivesPowerLoss(t *testing.T) {
	disk := vfs.NewCrashableMem()
	f := open(t, Options{FS: disk})
	defer f.Close()
	must(t, f.Log.SetVote(Vote{Term: 2, VotedIn: 2, VotedFor: []byte("n1")}))
	appendEntries(t, f, 1, 30, 1, 3000)
	must(t, f.Log.DropFrom(21))
	appendEntries(t, f, 21, 25, 2, 3000)
	apply(f, 1, 10, 1)
	for seed := range uint64(10) {
		after := open(t, Options{
			FS: disk.CrashClone(vfs.CrashCloneCfg{UnsyncedDataPercent: int(seed) * 10, RNG: rand.New(rand.NewPCG(seed, 0))}),
		})
		expectSpan(t, after, 1, 25)
		entry, err := after.Log.Get(25)
		if vote := after.Log.Vote(); err != nil || entry.Term != 2 || !bytes.Equal(entry.Data, dataOf(25, 3000)) ||
			string(vote.VotedFor) != "n1" {
			t.Fatalf("entry 25 is of term %d (%v), and the vote is %+v", entry.Term, err, vote)
		}
		must(t, after.Close())
	}
}

func TestTheLogIsTruncatedBySizeUnlessPinned(t *testing.T) {
	disk := vfs.NewCrashableMem()
	f := open(t, Options{FS: disk, RetainBytes: 20_000})
	defer f.Close()
	var last uint64
	grow := func() {
		appendEntries(t, f, last+1, last+10, 1, 1000)
		apply(f, last+1, last+10, 1)
		last += 10
		f.Flush()
		eventually(t, "a truncation point", func() bool { return !f.Log.segmentFull() })
	}
	release := f.Log.Pin(5)
	for range 6 {
		grow()
	}
	expectSpan(t, f, 1, 60)
	release()
	grow()
	eventually(t, "truncation", func() bool { first, _ := f.Log.Span(); return first > 30 })
	if _, err := f.Log.Get(30); !errors.Is(err, ErrNoEntry) {
		t.Fatalf("a truncated entry gave %v", err)
	}
	after := open(t, Options{FS: disk.CrashClone(vfs.CrashCloneCfg{})})
	defer after.Close()
	if first, _ := after.Log.Span(); first > after.State.Position().Index {
		t.Fatalf("after power loss the log starts at %d and the state ends at %d", first, after.State.Position().Index)
	}
}

// Pebble opens a write-ahead log of large records that has a flipped bit without
// complaint, and without the records after it.
func TestSilentLossIsNoticed(t *testing.T) {
	live := vfs.NewCrashableMem()
	f := open(t, Options{FS: live})
	defer f.Close()
	appendEntries(t, f, 1, 1, 1, 100_000)
	crashed := func() *vfs.MemFS {
		disk := live.CrashClone(vfs.CrashCloneCfg{UnsyncedDataPercent: 100, RNG: rand.New(rand.NewPCG(1, 1))})
		names, _ := disk.List(dir + "/log")
		names = slices.DeleteFunc(names, func(name string) bool { return !strings.HasSuffix(name, ".log") })
		wal, err := disk.UnsafeGetFileDataBuffer(dir + "/log/" + slices.Max(names))
		must(t, err)
		wal[99_000] ^= 1
		return disk
	}
	if _, err := Open(Options{Dir: dir, FS: crashed()}); !errors.Is(err, ErrDamaged) ||
		!strings.Contains(err.Error(), "once reached 1") {
		t.Fatalf("got %v", err)
	}
	must(t, open(t, Options{FS: crashed(), Salvage: true}).Close())

	disk := crashed()
	rebuilt := open(t, Options{FS: disk, Rebuild: true})
	defer rebuilt.Close()
	expectSpan(t, rebuilt, 0, 0)
	id := rebuilt.Identity()
	if _, err := disk.Stat(dir + "/damaged-" + id.Incarnation + "/log"); err != nil || !id.Rebuilt ||
		id.Incarnation == f.Identity().Incarnation {
		t.Fatalf("the identity is %+v, and the damaged log: %v", id, err)
	}
}

func TestTheSystemsErrorsAndLaterFormatsAreNotDamage(t *testing.T) {
	disk := vfs.NewMem()
	f := open(t, Options{FS: disk})
	appendEntries(t, f, 1, 3, 1, 10)
	must(t, f.Close())
	short := errorfs.Wrap(disk, errorfs.InjectorFunc(func(op errorfs.Op) error {
		if op.Kind == errorfs.OpOpen && strings.Contains(op.Path, "MANIFEST") {
			return syscall.EMFILE
		}
		return nil
	}))
	if _, err := Open(Options{Dir: dir, FS: short, Rebuild: true}); !errors.Is(err, syscall.EMFILE) ||
		errors.Is(err, ErrDamaged) {
		t.Fatalf("got %v", err)
	}
	f = open(t, Options{FS: disk})
	expectSpan(t, f, 1, 3)
	must(t, f.Close())

	file, err := disk.Create(dir+"/identity", vfs.WriteCategoryUnspecified)
	must(t, err)
	_, err = file.Write(appendChecksum([]byte{pack.MaxVersion + 1}))
	must(t, errors.Join(err, file.Close()))
	if _, err := Open(Options{Dir: dir, FS: disk, Rebuild: true}); !errors.Is(err, pack.ErrTooNew) {
		t.Fatalf("got %v", err)
	}
}

func TestPowerLossAtEachStepOfAnInstall(t *testing.T) {
	archive, digest := archiveOf(t, 20)
	disk := vfs.NewCrashableMem()
	crashes := make(chan *vfs.MemFS, 1000)
	f := open(t, Options{FS: errorfs.Wrap(disk, errorfs.InjectorFunc(func(op errorfs.Op) error {
		if op.Kind == errorfs.OpFileSync || op.Kind == errorfs.OpFileSyncData || op.Kind == errorfs.OpRemoveAll {
			crashes <- disk.CrashClone(vfs.CrashCloneCfg{})
		}
		return nil
	}))})
	defer f.Close()
	appendEntries(t, f, 1, 30, 1, 10) // a stale tail that reaches past the snapshot
	for len(crashes) > 0 {
		<-crashes
	}
	staged, err := f.Stage(bytes.NewReader(archive))
	must(t, err)
	must(t, f.Install(staged))
	crashes <- disk.CrashClone(vfs.CrashCloneCfg{})

	outcomes := map[bool]int{}
	for range len(crashes) {
		after := open(t, Options{FS: <-crashes})
		installed := after.State.Digest() == digest
		outcomes[installed]++
		if installed {
			expectSpan(t, after, 0, 0)
		} else {
			expectSpan(t, after, 1, 30)
		}
		must(t, after.Close())
	}
	if len(outcomes) != 2 {
		t.Fatalf("the crashes did not fall on both sides of the switch: %v", outcomes)
	}
}

func TestADamagedArchiveWritesNothing(t *testing.T) {
	archive, digest := archiveOf(t, 6000)
	damaged := [][]byte{nil, archive[:len(archive)-1], archive[:len(archive)-10], append(slices.Clone(archive), 0)}
	for at := 0; at < len(archive); at += len(archive) / 37 {
		flipped := slices.Clone(archive)
		flipped[at] ^= 4
		damaged = append(damaged, flipped, archive[:at])
	}
	disk := vfs.NewMem()
	for i, bad := range damaged {
		err := Restore(Options{Dir: dir, FS: disk}, bytes.NewReader(bad))
		if names, _ := disk.List("/"); !errors.Is(err, ErrBadArchive) || len(names) > 0 {
			t.Fatalf("archive %d gave %v and left %v", i, err, names)
		}
	}
	must(t, Restore(Options{Dir: dir, FS: disk}, bytes.NewReader(archive)))
	if err := Restore(Options{Dir: dir, FS: disk}, bytes.NewReader(archive)); err == nil {
		t.Fatal("a restore wrote over data")
	}
	f := open(t, Options{FS: disk})
	defer f.Close()
	if f.State.Digest() != digest || !f.Identity().Founding {
		t.Fatalf("restored as %+v, with another digest or no cluster to found", f.Identity())
	}
}

func TestDeletedValuesGiveTheirDiskBackEvenAcrossARestart(t *testing.T) {
	t.Parallel()
	disk := vfs.NewMem()
	f := open(t, Options{FS: disk})
	key := func(i int) []byte { return fmt.Appendf(nil, "b%08d", i) }
	f.State.Update(func(tx *Tx) {
		for i := range 200 {
			tx.Set(key(i), dataOf(uint64(i), 30_000))
		}
	})
	must(t, f.State.flush())
	f.State.Update(func(tx *Tx) {
		for i := 1; i < 200; i++ {
			tx.DeleteSized(key(i), 30_000)
		}
	})
	must(t, f.Close())
	f = open(t, Options{FS: disk})
	defer f.Close()
	eventually(t, "the disk came back", func() bool {
		var size int64
		names, _ := disk.List(dir + "/state-1")
		for _, name := range names {
			if info, err := disk.Stat(dir + "/state-1/" + name); err == nil {
				size += info.Size()
			}
		}
		return size < 1<<20
	})
}

func FuzzArchive(f *testing.F) {
	archive, _ := archiveOf(f, 3)
	f.Add(archive)
	f.Add([]byte(archiveMagic + "\xff\xff\xff\xff"))
	f.Fuzz(func(t *testing.T, data []byte) {
		if checkArchive(bytes.NewReader(data)) != nil {
			return
		}
		if checkArchive(io.LimitReader(bytes.NewReader(data), int64(len(data)-1))) == nil {
			t.Fatal("an archive is still whole without its last byte")
		}
	})
}

func TestTheLogIsKeptForAMemberWhileThatIsLessToSendThanTheState(t *testing.T) {
	f := open(t, Options{FS: vfs.NewMem(), RetainBytes: 20_000})
	defer f.Close()
	f.maintenance.stop()
	f.Log.Retain([]uint64{15})
	for last := uint64(10); last <= 80; last += 10 {
		appendEntries(t, f, last-9, last, 1, 1000)
		must(t, f.Log.endSegment(last))
	}
	must(t, f.Log.truncate(t.Context(), 70_000))
	expectSpan(t, f, 10, 80)
	must(t, f.Log.truncate(t.Context(), 60_000))
	expectSpan(t, f, 60, 80)
}

func TestAFolderWhoseStateWasDroppedIsRebuiltUnlessTheCopyIsInstalled(t *testing.T) {
	archive, digest := archiveOf(t, 50)
	disk := vfs.NewCrashableMem()
	f := open(t, Options{FS: disk})
	defer f.Close()
	appendEntries(t, f, 1, 3, 1, 10)
	apply(f, 1, 3, 1)
	staged, err := f.Stage(bytes.NewReader(archive))
	must(t, errors.Join(err, f.DropState()))
	if _, err := disk.Stat(dir + "/state-1"); err == nil {
		t.Fatal("the old state is still on the disk")
	}

	crashed := open(t, Options{FS: disk.CrashClone(vfs.CrashCloneCfg{}), Rebuild: true})
	defer crashed.Close()
	if _, err := crashed.FS.Stat(dir + "/" + damagedPrefix + crashed.Identity().Incarnation + "/state-2"); err == nil ||
		!crashed.Identity().Rebuilt {
		t.Fatalf("after a crash the half copy was kept, or the node was not rebuilt: %+v", crashed.Identity())
	}

	must(t, f.Install(staged))
	whole := open(t, Options{FS: disk.CrashClone(vfs.CrashCloneCfg{})})
	defer whole.Close()
	if whole.State.Digest() != digest {
		t.Fatal("the installed state differs from the archive")
	}
}

func TestAFoldersAndAnArchivesVersionsRiseWithTheFormat(t *testing.T) {
	f := open(t, Options{FS: vfs.NewMem()})
	defer f.Close()
	for format := 1; format <= pack.MaxVersion; format++ {
		f.State.Update(func(tx *Tx) { tx.Advance(Position{Index: 1, Upgrades: format - 1}) })
		var archive bytes.Buffer
		snapshot := f.State.Snapshot()
		must(t, snapshot.Archive(&archive))
		snapshot.Close()
		restored := newDisk(Options{Dir: dir, FS: vfs.NewMem()})
		must(t, Restore(restored.Options, bytes.NewReader(archive.Bytes())))
		identity, err := restored.readChecksummed(identityName)
		must(t, err)
		got := [2]int{pack.VersionOf(archive.Bytes()[len(archiveMagic)+4:]), pack.VersionOf(identity)}
		if got != [2]int{format, format} {
			t.Errorf("in format %d, the archive and the restored folder have versions %v", format, got)
		}
	}
}
