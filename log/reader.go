package log

import (
	"errors"

	"github.com/cockroachdb/pebble/v2"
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
