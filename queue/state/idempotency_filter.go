package state

import (
	"hash/crc32"
	"sync/atomic"
)

// keyFilters has a Bloom filter of the idempotency keys in each of the two live periods. It spares the store most lookups
// of new keys, which are random and therefore the slowest reads.
type keyFilters struct {
	// openedIn is the last period that had keys when the machine was opened. The filters cannot rule out keys of that
	// period or an earlier one, because they did not see them all.
	openedIn atomic.Int64
	periods  [2]atomic.Pointer[keyFilter]
}

// keyFilterWords makes a filter 2 MiB. With a million keys, one lookup in 100 is then a false positive.
const keyFilterWords = 1 << 18

type keyFilter struct {
	period int64
	words  [keyFilterWords]atomic.Uint64
}

// probe returns the word that holds a key's bits, and those bits.
func (f *keyFilter) probe(hashed []byte) (*atomic.Uint64, uint64) {
	place, bits := crc32.ChecksumIEEE(hashed), crc32.ChecksumIEEE(hashed[len(hashed)/2:])
	return &f.words[place%keyFilterWords], 1<<(bits%64) | 1<<(bits>>6%64) | 1<<(bits>>12%64) | 1<<(bits>>18%64)
}

func (f *keyFilters) reset(lastPeriod int64) {
	f.openedIn.Store(lastPeriod)
	f.periods[0].Store(nil)
	f.periods[1].Store(nil)
}

func (f *keyFilters) add(period int64, hashed []byte) {
	filter := f.periods[period&1].Load()
	if filter == nil || filter.period != period {
		filter = &keyFilter{period: period}
		f.periods[period&1].Store(filter)
	}
	word, bits := filter.probe(hashed)
	word.Or(bits)
}

// mayHold returns false only if the key was certainly not used in the period.
func (f *keyFilters) mayHold(period int64, hashed []byte) bool {
	filter := f.periods[period&1].Load()
	switch {
	case period <= f.openedIn.Load():
		return true
	case filter == nil || filter.period != period:
		return filter != nil && filter.period > period
	default:
		word, bits := filter.probe(hashed)
		return word.Load()&bits == bits
	}
}
