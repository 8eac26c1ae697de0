package state

import (
	"crypto/sha256"
	"encoding/binary"
	"time"
)

// dedupLife is how long a message keeps out its duplicates. They are stored as idempotency keys are, which last longer.
const dedupLife = 5 * time.Minute

// A sieve parts the messages of a push to a declared queue into the new ones and their duplicates.
type sieve struct {
	fresh []Draft
	keys  [][]byte // of the fresh
	// For each message, stored is the number of an earlier push's, or else among has its position among the fresh.
	stored []uint64
	among  []int
}

func (s *step) sift(messages []Draft, terms *Declaration) *sieve {
	v := &sieve{stored: make([]uint64, len(messages)), among: make([]int, len(messages))}
	seen := map[string]int{}
	for i, draft := range messages {
		var hashed []byte
		if len(draft.Dedup) > 0 {
			sum := sha256.Sum256(append(binary.BigEndian.AppendUint64(nil, terms.firstVersion), draft.Dedup...))
			hashed = sum[:16]
		}
		if first, found := s.recall(hashed); found && s.now < after(first.at, dedupLife) {
			v.stored[i] = first.ids[0]
		} else if at, again := seen[string(hashed)]; again && hashed != nil {
			v.among[i] = at
		} else {
			draft.unbounded, seen[string(hashed)], v.among[i] = true, len(v.fresh), len(v.fresh)
			v.fresh, v.keys = append(v.fresh, draft), append(v.keys, hashed)
		}
	}
	return v
}

// widen turns the answer for the fresh messages into one for all, and remembers the fresh.
func (v *sieve) widen(s *step, answer *keyRecord) {
	fresh, answered := answer.ids, 0
	for i, hashed := range v.keys {
		s.remember(hashed, keyRecord{ids: fresh[i : i+1]})
	}
	answer.ids, answer.kept = make(idList, len(v.stored)), nil
	for i, id := range v.stored {
		if id == 0 && v.among[i] == answered {
			answered++
		} else {
			answer.kept = append(answer.kept, i)
		}
		if answer.ids[i] = id; id == 0 {
			answer.ids[i] = fresh[v.among[i]]
		}
	}
}
