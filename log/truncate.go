package log

import (
	"context"
	"slices"

	"github.com/cockroachdb/pebble/v2"

	"github.com/busq/busq/log/pack"
)

const (
	// keptCuts is how many cuts make up Options.RetainBytes.
	keptCuts = 2
	// maxPinnedCuts bounds the log that a slow follower can make us keep.
	maxPinnedCuts = 64
)

// cuts are indexes at which the state was flushed, a like number of bytes apart.
// The log is truncated from one to the next, and so by size, without counting.
type cuts []uint64

func (c *cuts) Fields(codec *pack.Codec) { pack.List(codec, c, pack.Uint[uint64]) }

// Pin keeps the log from an index on, within a bound, until release is called.
func (l *Log) Pin(index uint64) (release func()) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	l.pins[&index] = struct{}{}
	return func() {
		l.mutex.Lock()
		defer l.mutex.Unlock()
		delete(l.pins, &index)
	}
}

func (l *Log) cutDue() bool { return l.appendedBytes.Load() >= l.RetainBytes/keptCuts }

// cut notes that the state is on the disk up to an index, and drops what is then
// too old to keep. The entry at a cut stays, since replication starts by naming it.
func (l *Log) cut(ctx context.Context, flushed uint64) error {
	var all cuts
	if _, err := l.read(cutsKey, &all); err != nil {
		return err
	}
	l.appendedBytes.Store(0)
	all = append(all, flushed)

	l.mutex.Lock()
	oldest := max(len(all)-1-keptCuts, -1)
	for pin := range l.pins {
		for oldest >= 0 && all[oldest] > *pin && len(all)-oldest < maxPinnedCuts {
			oldest--
		}
	}
	var keepFrom uint64
	if oldest >= 0 {
		// The state is never ahead of the log, except while a snapshot replaces both.
		if keepFrom = min(all[oldest], l.last); keepFrom > l.first {
			l.first = keepFrom
		}
		all = slices.Delete(all, 0, oldest+1)
	}
	l.mutex.Unlock()

	if keepFrom > 0 {
		if err := l.db.Excise(ctx, pebble.KeyRange{Start: entryKey(0), End: entryKey(keepFrom)}); err != nil {
			return err
		}
	}
	return l.commit(func(batch *pebble.Batch) error { return batch.Set(cutsKey, pack.Encode(&all), nil) })
}
