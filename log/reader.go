package log

import (
	"errors"

	"github.com/cockroachdb/pebble/v2"

	"github.com/busq/busq/log/pack"
)

// A Reader reads the state. A read that fails ends the node and the goroutine.
type Reader interface {
	// Get returns a copy of a key's value.
	Get(key []byte) (value []byte, found bool)
	// Range covers lower, and the keys from there up to but not including upper.
	Range(lower, upper []byte) *Iter
}

type pebbleReader struct {
	*disk
	from pebble.Reader
}

func (s pebbleReader) Get(key []byte) ([]byte, bool) {
	value, closer, err := s.from.Get(key)
	if errors.Is(err, pebble.ErrNotFound) {
		return nil, false
	}
	s.must(err)
	defer closer.Close()
	return append([]byte{}, value...), true
}

func (s pebbleReader) Range(lower, upper []byte) *Iter {
	iterator, err := s.from.NewIter(&pebble.IterOptions{LowerBound: lower, UpperBound: upper})
	s.must(err)
	return &Iter{s.disk, iterator}
}

// An Iter walks a range of keys. Each move reports whether it found one, whose
// Key and Value are valid until the next move.
type Iter struct {
	disk     *disk
	iterator *pebble.Iterator
}

func (i *Iter) moved(found bool) bool {
	if !found {
		i.disk.must(i.iterator.Error())
	}
	return found
}

// First moves to the first key.
func (i *Iter) First() bool { return i.moved(i.iterator.First()) }

// Last moves to the last key.
func (i *Iter) Last() bool { return i.moved(i.iterator.Last()) }

// Next moves forward.
func (i *Iter) Next() bool { return i.moved(i.iterator.Next()) }

// Prev moves back.
func (i *Iter) Prev() bool { return i.moved(i.iterator.Prev()) }

// SeekGE moves to the first key that is not before the given one.
func (i *Iter) SeekGE(key []byte) bool { return i.moved(i.iterator.SeekGE(key)) }

// Key returns the current key.
func (i *Iter) Key() []byte { return i.iterator.Key() }

// Value returns the current value.
func (i *Iter) Value() []byte {
	value, err := i.iterator.ValueAndErr()
	i.disk.must(err)
	return value
}

// Close frees the iterator.
func (i *Iter) Close() { _ = i.iterator.Close() } // its error has ended the node already

// A Tx gathers writes, and reads the state as it will be after them. It copies
// what it is given.
type Tx struct {
	pebbleReader
	batch    *pebble.Batch
	garbage  *garbage
	pieces   *pack.Pieces
	position *Position
}

// Set stores a value.
func (t *Tx) Set(key, value []byte) { t.must(t.batch.Set(key, value, nil)) }

// SetLarge stores a record, and copies its large byte fields once.
func (t *Tx) SetLarge(key []byte, record pack.Record) {
	t.must(setRecord(t.batch, key, record, t.pieces))
}

func setRecord(batch *pebble.Batch, key []byte, record pack.Record, pieces *pack.Pieces) error {
	defer pieces.Reset()
	pieces.Encode(record)
	set := batch.SetDeferred(len(key), pieces.Len())
	copy(set.Key, key)
	pieces.CopyTo(set.Value)
	return set.Finish()
}

// Delete removes a key.
func (t *Tx) Delete(key []byte) { t.must(t.batch.Delete(key, nil)) }

// DeleteSized removes a key whose value is large enough for its disk to be worth
// reclaiming soon.
func (t *Tx) DeleteSized(key []byte, valueBytes int) {
	t.must(t.batch.DeleteSized(key, uint32(valueBytes), nil))
	t.garbage.add(key, key, int64(valueBytes))
}

// DeleteRange removes the keys that Range would cover. Each call slows reads
// until the next flush (cockroachdb/pebble#2415), so it is for large, rare deletions.
func (t *Tx) DeleteRange(lower, upper []byte) {
	t.must(t.batch.DeleteRange(lower, upper, nil))
	t.garbage.add(lower, upper, rangeGarbageBytes)
}

// Advance records the entry that these writes bring the state up to.
func (t *Tx) Advance(to Position) {
	t.position = &to
	t.Set(positionKey, pack.Encode(&to))
}
