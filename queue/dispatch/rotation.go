package dispatch

import (
	"slices"

	"github.com/busq/busq/queue/state"
)

const (
	// Past these limits, for one round and for all rounds together, a rotation forgets which queues have messages. It
	// finds them again by a search.
	maxRoundSubjects = 1024
	maxCandidates    = 500_000

	// Whenever a waitlist is looked at, its search may pass over shortScan queues that have nothing for it. In each
	// entry, searchesPerEntry waitlists may also pass over longScan queues.
	shortScan        = 16
	longScan         = 512
	searchesPerEntry = 4
	// searchBatch is the fewest subjects worth opening the index for.
	searchBatch = 32
)

// A rotation gives turns, a round at a time, to a pattern's queues whose most urgent messages have one priority. It
// learns of them from the commands' effects, so it searches the state only when the pattern is new, a policy has
// changed, or a round is too long to remember.
//
// Every matching queue that has something to hand out is in current or next, or ahead of the search, at its own
// priority or a higher one, unless stale is set. The rounds may also hold queues that have nothing.
type rotation struct {
	// current and next are the subjects of this round and the next. rounds says which of the two each subject is in.
	current, next []string
	rounds        map[string]round
	// searching means that this round goes on with the queues after cursor.
	searching bool
	cursor    string
	// stale means that the rounds may lack some queues, so the next round must search the state.
	stale bool
	// unexplored holds up lower priorities until a search has ended, because nothing is known of this priority yet.
	unexplored bool
}

// A pick is a queue, and the priority at which it has a turn.
type pick struct {
	subject  string
	priority int
}

func (l *waitlist) rotation(priority int) *rotation {
	if l.rotations[priority] == nil {
		l.rotations[priority] = new(rotation)
	}
	return l.rotations[priority]
}

func (l *waitlist) searching() bool {
	return slices.ContainsFunc(l.rotations[:], func(r *rotation) bool { return r != nil && r.searching })
}

// A round is a set of bits for this round and the next.
type round uint8

const (
	thisRound round = 1 << iota
	nextRound
)

// mark notes that a subject is in a round, and returns false if it was there already.
func (r *rotation) mark(subject string, in round) bool {
	if r.rounds[subject]&in != 0 {
		return false
	}
	if r.rounds == nil {
		r.rounds = map[string]round{}
	}
	r.rounds[subject] |= in
	return true
}

func (r *rotation) unmark(subject string, in round) {
	r.rounds[subject] &^= in
	if r.rounds[subject] == 0 {
		delete(r.rounds, subject)
	}
}

// addToNextRound gives a queue a turn in the next round.
func (s *waitlists) addToNextRound(l *waitlist, queue pick) {
	if l.literal {
		return
	}
	switch r := l.rotation(queue.priority); {
	case r.rounds[queue.subject]&nextRound != 0:
	case len(r.next) >= maxRoundSubjects || s.candidates >= maxCandidates:
		r.stale = true
	default:
		r.mark(queue.subject, nextRound)
		r.next = append(r.next, queue.subject)
		s.candidates++
	}
}

// addToThisRound adds queues to the end of this round.
func (s *waitlists) addToThisRound(r *rotation, subjects []string) {
	for _, subject := range subjects {
		if r.mark(subject, thisRound) {
			r.current = append(r.current, subject)
			s.candidates++
		}
	}
}

// restoreTurns gives queues back the turns that they could not use.
func (s *waitlists) restoreTurns(l *waitlist, picks []pick) {
	var fronts [state.Priorities][]string
	for _, queue := range picks {
		if l.rotation(queue.priority).mark(queue.subject, thisRound) {
			fronts[queue.priority] = append(fronts[queue.priority], queue.subject)
		}
	}
	for priority, front := range fronts {
		if r := l.rotations[priority]; front != nil {
			r.current = append(front, r.current...)
			s.candidates += len(front)
		}
	}
}

// endTurns ends the turns of this round's first queues.
func (s *waitlists) endTurns(r *rotation, count int) {
	for _, subject := range r.current[:count] {
		r.unmark(subject, thisRound)
	}
	r.current = r.current[count:]
	s.candidates -= count
}

// endNextRound empties the next round, and returns what it held.
func (s *waitlists) endNextRound(r *rotation) []string {
	subjects := r.next
	for _, subject := range subjects {
		r.unmark(subject, nextRound)
	}
	r.next = nil
	s.candidates -= len(subjects)
	return subjects
}
