package log

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"strings"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/sstable"
	"github.com/cockroachdb/pebble/v2/sstable/blob"
	"github.com/cockroachdb/pebble/v2/vfs"
)

// blobGuard opens and makes blob files on Pebble's behalf. Pebble panics on one that is
// missing or has a bad footer, so the node would crash at every start and never rebuild.
type blobGuard struct {
	vfs.FS
	disk *disk
}

func isBlob(name string) bool { return strings.HasSuffix(name, ".blob") }

func (g blobGuard) Open(name string, options ...vfs.OpenOption) (vfs.File, error) {
	file, err := g.FS.Open(name, options...)
	if !isBlob(name) {
		return file, err
	}
	if err == nil {
		err = checkFooter(file)
		if err == nil {
			return file, nil
		}
		file.Close()
	}
	if errors.Is(err, fs.ErrNotExist) || pebble.IsCorruptionError(err) {
		err = g.disk.reportDamage(name, err)
	}
	return nil, err
}

func (g blobGuard) Create(name string, category vfs.DiskWriteCategory) (vfs.File, error) {
	file, err := g.FS.Create(name, category)
	if err != nil || !isBlob(name) {
		return file, err
	}
	return blobFile{file, g.disk}, nil
}

// A blobFile ends the node if it cannot be written. Told of a failure in a blob
// file's last write, sync or close, Pebble dereferences nil, and the cause is lost.
type blobFile struct {
	vfs.File
	disk *disk
}

func (b blobFile) check(err error) error {
	if err != nil {
		b.disk.halt(fmt.Errorf("storing payloads: %w", err))
	}
	return nil
}

func (b blobFile) Write(data []byte) (int, error) {
	n, err := b.File.Write(data)
	return n, b.check(err)
}

func (b blobFile) SyncTo(length int64) (bool, error) {
	whole, err := b.File.SyncTo(length)
	return whole, b.check(err)
}

func (b blobFile) SyncData() error { return b.check(b.File.SyncData()) }

func (b blobFile) Close() error { return b.check(b.File.Close()) }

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
		_, err = d.FS.Stat(d.FS.PathJoin(d.path(name), file.Physical.FileNum.String()+".blob"))
		if err != nil {
			break
		}
	}
	return errors.Join(classify("opening "+name, err), db.Close())
}
