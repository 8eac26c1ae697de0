package state

import (
	"cmp"
	"encoding/binary"
	"iter"
	"slices"

	"github.com/busq/busq/log"
	"github.com/busq/busq/log/pack"
)

// maxFront bounds the members that a set keeps in its record. Half of that moves to or from its keys at a time.
const maxFront = 64

// An orderedSet holds any number of members, and has the lowest in its owner's record. So a small set has no keys,
// and one that is used at its low end seldom searches among those that were deleted.
type orderedSet struct {
	// front is empty only if the set is.
	front []member
	// rest counts the members that have keys of their own. None is below from, and all of front are.
	rest int64
	from uint64
}

// A member is ordered by its key, which no other has.
type member struct{ key, value uint64 }

// A setKeys returns the prefix of a set's keys.
type setKeys func() key

func (o *orderedSet) Fields(c *pack.Codec) {
	var last uint64
	pack.List(c, &o.front, func(c *pack.Codec, m *member) {
		step := m.key - last
		pack.Uint(c, &step)
		if last += step; c.Reading() {
			m.key = last
		}
		pack.Uint(c, &m.value)
	})
	if len(o.front) > 0 {
		pack.Int(c, &o.rest)
		pack.Uint(c, &o.from)
	}
}

func (o *orderedSet) size() int64 { return int64(len(o.front)) + o.rest }

func (o *orderedSet) search(key uint64) (int, bool) {
	return slices.BinarySearchFunc(o.front, key, func(m member, key uint64) int { return cmp.Compare(m.key, key) })
}

func (o *orderedSet) add(tx *log.Tx, keys setKeys, m member) {
	if o.rest > 0 && m.key >= o.from {
		o.store(tx, keys, m)
		return
	}
	at, _ := o.search(m.key)
	if o.front = slices.Insert(o.front, at, m); len(o.front) > maxFront {
		for _, m := range o.front[maxFront/2:] {
			o.store(tx, keys, m)
		}
		o.front, o.from = o.front[:maxFront/2], o.front[maxFront/2].key
	}
}

func (o *orderedSet) store(tx *log.Tx, keys setKeys, m member) {
	var value [binary.MaxVarintLen64]byte
	tx.Set(keys().number(m.key), binary.AppendUvarint(value[:0], m.value))
	o.rest++
}

// remove takes out a member that is there.
func (o *orderedSet) remove(tx *log.Tx, keys setKeys, key uint64) {
	if at, found := o.search(key); found {
		o.front = slices.Delete(o.front, at, at+1)
	} else {
		tx.Delete(keys().number(key))
		o.rest--
	}
	if len(o.front) == 0 {
		for m := range o.after(tx, keys, 0) {
			if o.front = append(o.front, m); len(o.front) == maxFront/2 {
				break
			}
		}
		for _, m := range o.front {
			tx.Delete(keys().number(m.key))
			o.rest, o.from = o.rest-1, m.key+1
		}
	}
	if o.rest == 0 {
		o.from = 0
	}
	if len(o.front) == 0 {
		o.front = nil // as it would be if it were loaded
	}
}

// last returns the highest key of a set that is not empty.
func (o *orderedSet) last(stored log.Reader, keys setKeys) uint64 {
	if o.rest == 0 {
		return o.front[len(o.front)-1].key
	}
	prefix := slices.Clip(slices.Clone(keys()))
	it := stored.Range(prefix.number(o.from), prefix.number(1<<64-1))
	defer it.Close()
	it.Last()
	return lastNumber(it.Key())
}

// after yields the members above a key, in order.
func (o *orderedSet) after(stored log.Reader, keys setKeys, key uint64) iter.Seq[member] {
	front, left, from := o.front, o.rest, max(o.from, key+1)
	return func(yield func(member) bool) {
		for _, m := range front {
			if m.key > key && !yield(m) {
				return
			}
		}
		if left == 0 {
			return
		}
		prefix := slices.Clip(slices.Clone(keys()))
		it := stored.Range(prefix.number(from), prefix.number(1<<64-1))
		defer it.Close()
		for ok := it.First(); ok; ok = it.Next() {
			value, _ := binary.Uvarint(it.Value())
			// Stopping at the last avoids a walk over deleted keys.
			if left--; !yield(member{lastNumber(it.Key()), value}) || left == 0 {
				return
			}
		}
	}
}
