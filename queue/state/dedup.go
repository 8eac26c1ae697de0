package state

import (
	"crypto/sha256"
	"encoding/binary"
	"time"
)

// dedupWindow is how long a message keeps out its duplicates. They are stored as idempotency keys are, which last longer.
const dedupWindow = 5 * time.Minute

// A dedupFilter parts the messages of a push to a declared queue into the new ones and their duplicates.
type dedupFilter struct {
	fresh []Draft
	keys  [][]byte // of the fresh
	// For each message, storedID is the number of an earlier push's, or else freshIndex has its position among the fresh.
	storedID   []uint64
	freshIndex []int
}

func (s *step) filterDuplicates(messages []Draft, declaration *Declaration) *dedupFilter {
	v := &dedupFilter{storedID: make([]uint64, len(messages)), freshIndex: make([]int, len(messages))}
	seen := map[string]int{}
	for i, draft := range messages {
		var hashed []byte
		if len(draft.Dedup) > 0 {
			sum := sha256.Sum256(append(binary.BigEndian.AppendUint64(nil, declaration.firstVersion), draft.Dedup...))
			hashed = sum[:16]
		}
		if first, found := s.findKey(hashed); found && s.now < after(first.at, dedupWindow) {
			v.storedID[i] = first.ids[0]
		} else if at, again := seen[string(hashed)]; again && hashed != nil {
			v.freshIndex[i] = at
		} else {
			draft.ignoresPolicy, seen[string(hashed)], v.freshIndex[i] = true, len(v.fresh), len(v.fresh)
			v.fresh, v.keys = append(v.fresh, draft), append(v.keys, hashed)
		}
	}
	return v
}

// completeAnswer turns the answer for the fresh messages into one for all, and remembers the fresh.
func (v *dedupFilter) completeAnswer(s *step, answer *keyRecord) {
	fresh, answered := answer.ids, 0
	for i, hashed := range v.keys {
		s.saveKey(hashed, keyRecord{ids: fresh[i : i+1]})
	}
	answer.ids, answer.kept = make(idList, len(v.storedID)), nil
	for i, id := range v.storedID {
		if id == 0 && v.freshIndex[i] == answered {
			answered++
		} else {
			answer.kept = append(answer.kept, i)
		}
		if answer.ids[i] = id; id == 0 {
			answer.ids[i] = fresh[v.freshIndex[i]]
		}
	}
}
