package state

import (
	"time"

	"github.com/busq/busq/log"
	"github.com/busq/busq/log/pack"
	"github.com/busq/busq/log/problem"
)

// keyTTL is how long an idempotency key is honoured. Time is cut into periods of that length, and a key is stored under the
// period in which it was used. A lookup therefore tries two periods, and a whole period is dropped with one range delete.
const keyTTL = 10 * time.Minute

// keyPeriod returns the number of the period that contains a time. It is never zero.
func keyPeriod(now int64) int64 { return now/keyTTL.Milliseconds() + 1 }

// A keyRecord remembers the answer to a call with an idempotency key, so that a repeat can get the same answer.
type keyRecord struct {
	// at is when the record was written, and ids has the messages that the call stored or locked.
	at  int64
	ids idList
	// fingerprint is a hash of a push's or a move's options, which tells a repeat from another call with the same key.
	fingerprint uint64
	// These are the rest of a push's answer. Result describes them.
	expiresAt int64
	kept      []int
	replaced  int64
	copies    []copyRecord
	// serial identifies a lock.
	serial uint64
	// progress is how far a move has come.
	progress progress
}

// A copyRecord identifies a copy that a binding made.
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
	if c.Since(3, k.progress.left != 0) {
		pack.Int(c, &k.progress.left)
		pack.Uint(c, &k.progress.firstHeld)
	}
}

// lookUpKey returns the record of a hashed idempotency key, and whether the key is still honoured. The key may be empty.
func (m *Machine) lookUpKey(stored log.Reader, project string, hashed []byte, now int64) (keyRecord, bool) {
	if len(hashed) == 0 {
		return keyRecord{}, false
	}
	for _, period := range [...]int64{keyPeriod(now), keyPeriod(now) - 1} {
		if !m.filters.mayHold(period, hashed) {
			continue
		}
		var first keyRecord
		if found := load(stored, append(newKey(project, tableKey).time(period), hashed...), &first); found {
			return first, now <= after(first.at, keyTTL)
		}
	}
	return keyRecord{}, false
}

func (s *step) findKey(hashed []byte) (keyRecord, bool) {
	return s.lookUpKey(s.tx, s.Project, hashed, s.now)
}

// sameCall reports whether a call repeats the one that first used its key. If not, it refuses the call.
func (s *step) sameCall(first keyRecord, fingerprint uint64) bool {
	if first.fingerprint != fingerprint {
		s.refuse(problem.CodeKeyReused, "this Idempotency-Key was used for a call with other options or another body; use a new key")
	}
	return first.fingerprint == fingerprint
}

// saveKey remembers an answer under a hashed idempotency key. It does nothing if the key is empty.
func (s *step) saveKey(hashed []byte, answer keyRecord) {
	if len(hashed) == 0 {
		return
	}
	period := keyPeriod(s.now)
	answer.at = s.now
	s.filters.add(period, hashed)
	s.put(s.tx, append(s.scratchKey(tableKey).time(period), hashed...), &answer)
	s.project.firstKeyPeriod = earlier(s.project.firstKeyPeriod, period)
	s.project.lastKeyPeriod = period
}

// keysDue returns when every key in the project's oldest period will have expired, or zero if there are no keys.
func (p *project) keysDue() int64 {
	if p.firstKeyPeriod == 0 {
		return 0
	}
	return (p.firstKeyPeriod + 1) * keyTTL.Milliseconds()
}

// trimKeys deletes the periods whose keys have all expired.
func (s *step) trimKeys() {
	p := s.project
	if !reached(p.keysDue(), s.now) {
		return
	}
	kept := keyPeriod(s.now) - 1
	s.tx.DeleteRange(newKey(p.name, tableKey).time(p.firstKeyPeriod), newKey(p.name, tableKey).time(kept))
	p.firstKeyPeriod = kept
	if p.lastKeyPeriod < kept {
		p.firstKeyPeriod = 0
	}
}

// KeyUsed reports whether a hashed idempotency key has a first answer to repeat.
func (v *View) KeyUsed(hashed []byte) bool {
	_, found := v.machine.lookUpKey(v.stored, v.name, hashed, v.now)
	return found
}
