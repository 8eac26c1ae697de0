package state

import (
	"cmp"
	"encoding/binary"
	"iter"
	"slices"

	"github.com/busq/busq/log"
	"github.com/busq/busq/log/pack"
)

// maxFront is the most members that a set keeps in its owner's record. Members move between that record and keys of their
// own maxFront/2 at a time.
const maxFront = 64

// An orderedSet is a sorted set of any size. Its lowest members are stored inside its owner's record, and the others each
// under a key of their own. A small set therefore needs no keys, and one that is consumed from its low end seldom has to
// search past deleted keys.
type orderedSet struct {
	// front has the lowest members, in order. It is empty only if the set is.
	front []member
	// rest is the number of members that have keys of their own. They are all at least from, and all of front are below it.
	rest int64
	from uint64
}

// A member is an element of an orderedSet. Members are sorted by key, and no two have the same key.
type member struct{ key, value uint64 }

// A setKeys returns the prefix of the keys under which a set's other members are stored.
type setKeys func() key

func (o *orderedSet) Fields(c *pack.Codec) {
	var last uint64
	pack.List(c, &o.front, func(c *pack.Codec, m *member) {
		gap := m.key - last
		pack.Uint(c, &gap)
		last += gap
		if c.Reading() {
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
	o.front = slices.Insert(o.front, at, m)
	if len(o.front) > maxFront {
		for _, m := range o.front[maxFront/2:] {
			o.store(tx, keys, m)
		}
		o.from = o.front[maxFront/2].key
		o.front = o.front[:maxFront/2]
	}
}

// store gives a member a key of its own.
func (o *orderedSet) store(tx *log.Tx, keys setKeys, m member) {
	var value [binary.MaxVarintLen64]byte
	tx.Set(keys().number(m.key), binary.AppendUvarint(value[:0], m.value))
	o.rest++
}

// remove takes out the member with a key. The set must have it.
func (o *orderedSet) remove(tx *log.Tx, keys setKeys, key uint64) {
	if at, found := o.search(key); found {
		o.front = slices.Delete(o.front, at, at+1)
	} else {
		tx.Delete(keys().number(key))
		o.rest--
	}
	if len(o.front) == 0 {
		o.refillFront(tx, keys)
	}
	if o.rest == 0 {
		o.from = 0
	}
	if len(o.front) == 0 {
		o.front = nil // as it would be if it were loaded
	}
}

// refillFront moves the lowest members from their own keys into the empty front.
func (o *orderedSet) refillFront(tx *log.Tx, keys setKeys) {
	for m := range o.after(tx, keys, 0) {
		o.front = append(o.front, m)
		if len(o.front) == maxFront/2 {
			break
		}
	}
	for _, m := range o.front {
		tx.Delete(keys().number(m.key))
		o.rest--
		o.from = m.key + 1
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
	front, left := o.front, o.rest
	from := max(o.from, key+1)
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
			if !yield(member{key: lastNumber(it.Key()), value: value}) {
				return
			}
			left--
			if left == 0 {
				return // before calling Next, which might have to pass over many deleted keys
			}
		}
	}
}
