package state

import "github.com/busq/busq/log"

// Until format 3, time was cut into periods as long as keyTTL, and an idempotency key was stored under the period in
// which it was used. A lookup tries two periods, and a whole period is dropped with one range delete.

// keyPeriod returns the number of the period that contains a time. It is never zero.
func keyPeriod(now int64) int64 { return now/keyTTL.Milliseconds() + 1 }

func findInPeriods(stored log.Reader, p *project, hashed []byte, now int64) (keyRecord, bool) {
	for _, period := range [...]int64{keyPeriod(now), keyPeriod(now) - 1} {
		if p.firstKeyPeriod == 0 || period < p.firstKeyPeriod || period > p.lastKeyPeriod {
			continue
		}
		if record, found := loadKeyRecord(stored, append(newKey(p.name, tableKey).time(period), hashed...)); found {
			return record, true
		}
	}
	return keyRecord{}, false
}

func (s *step) addToPeriod(hashed []byte, record *keyRecord) {
	period := keyPeriod(s.now)
	s.put(s.tx, append(s.scratchKey(tableKey).time(period), hashed...), record)
	s.project.firstKeyPeriod = earlier(s.project.firstKeyPeriod, period)
	s.project.lastKeyPeriod = period
}

// keyPeriodsDue returns when every key in the project's oldest period will have expired, or zero if there are no periods.
func (p *project) keyPeriodsDue() int64 {
	if p.firstKeyPeriod == 0 {
		return 0
	}
	return (p.firstKeyPeriod + 1) * keyTTL.Milliseconds()
}

// trimPeriods deletes the periods whose keys have all expired.
func (s *step) trimPeriods() {
	p := s.project
	if !reached(p.keyPeriodsDue(), s.now) {
		return
	}
	kept := keyPeriod(s.now) - 1
	s.tx.DeleteRange(newKey(p.name, tableKey).time(p.firstKeyPeriod), newKey(p.name, tableKey).time(kept))
	p.firstKeyPeriod = kept
	if p.lastKeyPeriod < kept {
		p.firstKeyPeriod = 0
	}
}
