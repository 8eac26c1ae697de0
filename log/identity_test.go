package log

import (
	"bytes"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"

	"github.com/busq/busq/log/pack"
)

// Each release treats the next one's data as this one treats the format after its newest.
const nextFormat = pack.MaxVersion + 1

func TestAFolderOfANewerFormatIsRefusedAndLeftAlone(t *testing.T) {
	disk := vfs.NewMem()
	f := open(t, Options{FS: disk})
	appendEntries(t, f, 1, 3, 1, 100)
	must(t, f.RaiseFormat(nextFormat))
	must(t, f.Close())

	watched := errorfs.Wrap(disk, errorfs.InjectorFunc(func(op errorfs.Op) error {
		switch op.Kind {
		case errorfs.OpCreate, errorfs.OpRename, errorfs.OpRemove, errorfs.OpRemoveAll, errorfs.OpFileWrite:
			t.Errorf("%s was changed", op.Path)
		default:
		}
		return nil
	}))
	want := fmt.Sprintf("this folder is of format %d, and this busq knows formats up to %d", nextFormat, pack.MaxVersion)
	for _, options := range []Options{{}, {Rebuild: true}, {Salvage: true}} {
		options.Dir = dir
		options.FS = watched
		if _, err := Open(options); errors.Is(err, ErrDamaged) || !strings.Contains(fmt.Sprint(err), want) {
			t.Fatalf("got %v", err)
		}
	}
}

func TestABackupOfANewerFormatIsRefusedBeforeAnythingIsWritten(t *testing.T) {
	state := OpenMemory()
	defer state.Close()
	state.Update(func(tx *Tx) { tx.Advance(Position{Index: 1, Term: 1, Upgrades: nextFormat - pack.Version}) })
	snapshot := state.Snapshot()
	defer snapshot.Close()
	var archive bytes.Buffer
	must(t, snapshot.Archive(&archive))

	options := Options{Dir: dir, FS: vfs.NewMem()}
	err := Restore(options, bytes.NewReader(archive.Bytes()))
	if !errors.Is(err, pack.ErrTooNew) || errors.Is(err, ErrBadArchive) || Exists(options) {
		t.Fatalf("got %v, and a folder: %v", err, Exists(options))
	}
}
