package log

import (
	"fmt"
	"strings"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
)

// walGuard ends the node if the write-ahead log fails, and keeps that from Pebble.
// Told of a failure while it changes to a new file, Pebble kills the process without naming the cause.
type walGuard struct {
	vfs.FS
	disk *disk
}

func (g walGuard) Create(name string, category vfs.DiskWriteCategory) (vfs.File, error) {
	return g.start(name, func() (vfs.File, error) { return g.FS.Create(name, category) })
}

func (g walGuard) ReuseForWrite(old, name string, category vfs.DiskWriteCategory) (vfs.File, error) {
	return g.start(name, func() (vfs.File, error) { return g.FS.ReuseForWrite(old, name, category) })
}

func (g walGuard) start(name string, create func() (vfs.File, error)) (vfs.File, error) {
	if !strings.HasSuffix(name, ".log") {
		return create()
	}
	// Only the last file may end badly, or the next start would take it for damage.
	if err := g.disk.err(); err != nil {
		g.disk.halt(err)
	}
	file, err := create()
	if err != nil {
		g.disk.halt(fmt.Errorf("starting a file of the log: %w", err))
	}
	return walFile{file, g.disk}, nil
}

func (g walGuard) OpenDir(name string) (vfs.File, error) {
	folder, err := g.FS.OpenDir(name)
	if err != nil {
		return nil, err
	}
	return walFolder{folder, g.disk}, nil
}

type walFolder struct {
	vfs.File
	disk *disk
}

func (f walFolder) Sync() error {
	if err := f.File.Sync(); err != nil {
		f.disk.halt(fmt.Errorf("syncing the log's folder: %w", err))
	}
	return nil
}

// A walFile hides its errors from Pebble, and does nothing once the node has failed. Log.Sync reports the failure.
type walFile struct {
	vfs.File
	disk *disk
}

func (f walFile) do(operation func() error) error {
	if f.disk.err() == nil {
		if err := operation(); err != nil {
			_ = f.disk.fail(fmt.Errorf("writing the log: %w", err))
		}
	}
	return nil
}

func (f walFile) Write(data []byte) (int, error) {
	return len(data), f.do(func() error { _, err := f.File.Write(data); return err })
}

func (f walFile) SyncTo(length int64) (whole bool, _ error) {
	err := f.do(func() (err error) { whole, err = f.File.SyncTo(length); return err })
	return whole, err
}

func (f walFile) SyncData() error {
	defer func() { f.disk.syncedAt.Store(new(time.Now())) }()
	return f.do(f.File.SyncData)
}

func (f walFile) Close() error {
	err := f.File.Close()
	return f.do(func() error { return err })
}
