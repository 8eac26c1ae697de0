package log

import (
	"cmp"
	"encoding/binary"
	"errors"
	"sync"

	"github.com/cockroachdb/pebble/v2/vfs"
)

const highWaterFile = "mark"

// A highWaterMark is how far the log has got, in a file of its own.
//
// Pebble takes damage near the end of its write-ahead log, or anywhere in its
// manifest, for the end of the file, and opens without what followed
// (cockroachdb/pebble#4560). A node that
// went on from there could vote against what it had acknowledged. The mark is
// raised after each sync, without one of its own, so it is never ahead of the
// truth; a log that is behind it has lost something.
type highWaterMark struct {
	mutex       sync.Mutex
	file        vfs.File
	term, index uint64
}

func openHighWaterMark(d *disk, fresh bool) (m *highWaterMark, err error) {
	m = new(highWaterMark)
	if data, err := d.readChecksummed(highWaterFile); err == nil && len(data) == 16 {
		m.term, m.index = binary.BigEndian.Uint64(data), binary.BigEndian.Uint64(data[8:])
	} else if !fresh {
		d.Logger.Warn("the high-water mark is unreadable, so the log's length goes unchecked at this start", "error", err)
	}
	m.file, err = d.FS.Create(d.path(highWaterFile+".new"), vfs.WriteCategoryUnspecified)
	if err != nil {
		return nil, err
	}
	if err := cmp.Or(m.write(), m.file.Sync()); err != nil {
		return nil, errors.Join(err, m.file.Close())
	}
	return m, cmp.Or(d.FS.Rename(d.path(highWaterFile+".new"), d.path(highWaterFile)), d.syncFolder(d.Dir))
}

func (m *highWaterMark) write() error {
	data := binary.BigEndian.AppendUint64(make([]byte, 0, 20), m.term)
	_, err := m.file.WriteAt(appendChecksum(binary.BigEndian.AppendUint64(data, m.index)), 0)
	return err
}

func (m *highWaterMark) raise(term, index uint64) error {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	m.term, m.index = max(m.term, term), max(m.index, index)
	return m.write()
}

// lower moves the mark back. It must be called before entries are dropped on purpose.
func (m *highWaterMark) lower(term, index uint64) error {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	m.term, m.index = min(m.term, term), min(m.index, index)
	return cmp.Or(m.write(), m.file.SyncData())
}

func (m *highWaterMark) close() error { return errors.Join(m.file.SyncData(), m.file.Close()) }
