package state

import (
	"hash/crc32"
	"sync/atomic"
	"time"

	"github.com/busq/busq/log"
	"github.com/busq/busq/log/pack"
	"github.com/busq/busq/log/problem"
)

// keyTTL is how long an idempotency key is honoured. Keys are stored by the
// period of that length in which they were used, so a lookup tries two periods
// and a whole period is dropped with one range delete.
const keyTTL = 10 * time.Minute

func keyPeriod(now int64) int64 { return now/keyTTL.Milliseconds() + 1 }

// A keyRecord is the first answer to a call with a key.
type keyRecord struct {
	at  int64
	ids idList
	// For a push.
	fingerprint uint64
	expiresAt   int64
	kept        []int
	replaced    int64
	copies      []copyRecord
	// For a lock.
	serial uint64
	// For a move.
	progress progress
}

type copyRecord struct {
	subject string
	id      uint64
}

func (k *keyRecord) Fields(c *pack.Codec) {
	pack.Int(c, &k.at)
	k.ids.Fields(c)
	pack.Uint(c, &k.fingerprint)
	pack.Int(c, &k.expiresAt)
	pack.Uint(c, &k.serial)
	if c.Since(2, k.kept != nil || k.replaced != 0 || k.copies != nil || k.progress.through != 0) {
		pack.List(c, &k.kept, pack.Int)
		pack.Int(c, &k.replaced)
		pack.List(c, &k.copies, func(c *pack.Codec, r *copyRecord) {
			pack.String(c, &r.subject)
			pack.Uint(c, &r.id)
		})
		pack.Uint(c, &k.progress.next)
		pack.Uint(c, &k.progress.through)
		pack.Int(c, &k.progress.moved)
	}
}

func (m *Machine) lookUpKey(stored log.Reader, project string, hashed []byte, now int64) (keyRecord, bool) {
	for period := keyPeriod(now); len(hashed) > 0 && period >= keyPeriod(now)-1; period-- {
		var first keyRecord
		if m.filters.mayHold(period, hashed) && load(stored, append(newKey(project, tableKey).time(period), hashed...), &first) {
			return first, now <= after(first.at, keyTTL)
		}
	}
	return keyRecord{}, false
}

func (s *step) findKey(hashed []byte) (keyRecord, bool) {
	return s.lookUpKey(s.tx, s.Project, hashed, s.now)
}

// sameCall refuses a call that is not the one for which its key was used.
func (s *step) sameCall(first keyRecord, fingerprint uint64) bool {
	if first.fingerprint != fingerprint {
		s.refuse(problem.CodeKeyReused, "this Idempotency-Key was used for a call with other options or another body; use a new key")
	}
	return first.fingerprint == fingerprint
}

func (s *step) saveKey(hashed []byte, answer keyRecord) {
	if len(hashed) == 0 {
		return
	}
	period := keyPeriod(s.now)
	answer.at = s.now
	s.filters.add(period, hashed)
	s.put(s.tx, append(s.scratchKey(tableKey).time(period), hashed...), &answer)
	s.project.firstKeyPeriod, s.project.lastKeyPeriod = earlier(s.project.firstKeyPeriod, period), period
}

// keysDue returns when the first period of keys is past all use, or zero.
func (p *project) keysDue() int64 {
	if p.firstKeyPeriod == 0 {
		return 0
	}
	return (p.firstKeyPeriod + 1) * keyTTL.Milliseconds()
}

func (s *step) trimKeys() {
	p := s.project
	if !reached(p.keysDue(), s.now) {
		return
	}
	kept := keyPeriod(s.now) - 1
	s.tx.DeleteRange(newKey(p.name, tableKey).time(p.firstKeyPeriod), newKey(p.name, tableKey).time(kept))
	if p.firstKeyPeriod = kept; p.lastKeyPeriod < kept {
		p.firstKeyPeriod = 0
	}
}

// keyFilters spares the store most lookups of new keys, which are random and so
// the dearest reads there are. It holds a Bloom filter for each of the two live
// periods, and answers only for periods that began after the machine was opened.
type keyFilters struct {
	openedIn atomic.Int64
	periods  [2]atomic.Pointer[keyFilter]
}

// keyFilterWords gives 2 MiB a period: one false hit in 100 at a million keys.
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

// KeyUsed reports whether a hashed idempotency key has a first answer to repeat.
func (v *View) KeyUsed(hashed []byte) bool {
	_, found := v.machine.lookUpKey(v.stored, v.name, hashed, v.now)
	return found
}
