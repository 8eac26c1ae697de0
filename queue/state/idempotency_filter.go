package state

import (
	"encoding/binary"
	"sync/atomic"
)

// A keyFilter is a Bloom filter of idempotency keys. All of a key's bits are in one filterGroup, so a lookup reads one
// CPU cache line. The words are atomic because the state machine adds keys while other goroutines look them up. Filters
// are stored on disk, so a change to how bits are chosen needs a new data format.
type keyFilter []filterGroup

type filterGroup [4]atomic.Uint64

// groupKeys is the number of keys that a filterGroup is sized for. That gives each key about 21 bits, at which one
// lookup in 3,000 is a false positive.
const groupKeys = 12

func newKeyFilter(capacity int) keyFilter { return make(keyFilter, capacity/groupKeys+1) }

// A keyProbe is a key's bits, worked out once for a lookup in many filters.
type keyProbe struct {
	// place chooses the group, as a fraction of 1<<32.
	place uint64
	bits  [len(filterGroup{})]uint64
}

func newKeyProbe(hash uint64) keyProbe {
	probe := keyProbe{place: hash >> 32}
	const goldenRatio = 0x9e3779b97f4a7c15
	mixed := hash * goldenRatio >> 16
	for i := range probe.bits {
		probe.bits[i] = 1<<(mixed%64) | 1<<(mixed>>6%64)
		mixed >>= 12
	}
	return probe
}

func (f keyFilter) group(probe *keyProbe) *filterGroup { return &f[probe.place*uint64(len(f))>>32] }

func (f keyFilter) add(hash uint64) {
	probe := newKeyProbe(hash)
	group := f.group(&probe)
	for i, bits := range probe.bits {
		group[i].Or(bits)
	}
}

// mayHold is false only if the key was never added.
func (f keyFilter) mayHold(probe *keyProbe) bool {
	group := f.group(probe)
	var missing uint64
	for i, bits := range probe.bits {
		missing |= bits &^ group[i].Load()
	}
	return missing == 0
}

const filterGroupBytes = len(filterGroup{}) * 8

func (f keyFilter) encode() []byte {
	encoded := make([]byte, 0, len(f)*filterGroupBytes)
	for i := range f {
		for word := range f[i] {
			encoded = binary.LittleEndian.AppendUint64(encoded, f[i][word].Load())
		}
	}
	return encoded
}

func decodeKeyFilter(encoded []byte) keyFilter {
	f := make(keyFilter, len(encoded)/filterGroupBytes)
	for i := range f {
		for word := range f[i] {
			f[i][word].Store(binary.LittleEndian.Uint64(encoded[i*filterGroupBytes+word*8:]))
		}
	}
	return f
}
