package log

import (
	"context"
	"errors"
	"io/fs"
	"strings"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/sstable"
	"github.com/cockroachdb/pebble/v2/sstable/blob"
	"github.com/cockroachdb/pebble/v2/vfs"
)

// blobGuard opens blob files on Pebble's behalf. Pebble panics on one that is
// missing or has a bad footer, so the node would crash at every start and never rebuild.
type blobGuard struct {
	vfs.FS
	disk *disk
}

func (g blobGuard) Open(name string, options ...vfs.OpenOption) (vfs.File, error) {
	file, err := g.FS.Open(name, options...)
	if !strings.HasSuffix(name, ".blob") {
		return file, err
	}
	if err == nil {
		if err = checkFooter(file); err == nil {
			return file, nil
		}
		file.Close()
	}
	if errors.Is(err, fs.ErrNotExist) || pebble.IsCorruptionError(err) {
		err = g.disk.foundDamage(name, err)
	}
	return nil, err
}

func checkFooter(file vfs.File) error {
	readable, err := sstable.NewSimpleReadable(file)
	if err == nil {
		_, err = blob.NewFileReader(context.Background(), readable, blob.FileReaderOptions{})
	}
	return err
}

// checkBlobs finds a blob file that is missing from a state. Pebble would open the
// state regardless, and panic at the first use of the file without asking blobGuard.
func (d *disk) checkBlobs(name string) error {
	options := d.stateOptions(false)
	options.ReadOnly = true // so that no compaction gets there first
	db, err := d.openPebble(name, options)
	if err != nil {
		return err
	}
	for file := range db.DebugCurrentVersion().BlobFiles.All() {
		if _, err = d.FS.Stat(d.FS.PathJoin(d.path(name), file.Physical.FileNum.String()+".blob")); err != nil {
			break
		}
	}
	return errors.Join(diagnose("opening "+name, err), db.Close())
}
