package dispatch

import (
	"slices"
)

const (
	// Past these, a rotation forgets which queues have something, and finds them again by a search.
	maxRoundSubjects = 1024
	maxCandidates    = 500_000

	// A search passes over fewPasses queues that have nothing for it whenever its line is looked at. In each entry,
	// searchesPerEntry lines get manyPasses.
	fewPasses        = 16
	manyPasses       = 512
	searchesPerEntry = 4
	// searchBatch is the fewest subjects worth opening the index for.
	searchBatch = 32
)

// A rotation gives a pattern's queues their turns, a round at a time. It follows the commands' reports, so the state
// is searched only when the pattern is new, a policy has changed, or a round is too long to remember.
//
// Every matching queue that has something to hand out is in now or next, or ahead of the search, unless stale is set.
// They may also hold queues that have nothing.
type rotation struct {
	now, next []string
	rounds    map[string]round
	// searching means that this round goes on with the queues after cursor.
	searching bool
	cursor    string
	// stale makes the next round a search.
	stale bool
}

type round uint8

const (
	thisRound round = 1 << iota
	nextRound
)

func (r *rotation) size() int { return len(r.now) + len(r.next) }

// mark notes that a subject is in a round, and is false if it was already.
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
	if r.rounds[subject] &^= in; r.rounds[subject] == 0 {
		delete(r.rounds, subject)
	}
}

// remember gives a queue a turn in the next round.
func (s *lines) remember(l *line, subject string) {
	switch {
	case l.literal || l.rounds[subject]&nextRound != 0:
	case len(l.next) >= maxRoundSubjects || s.candidates >= maxCandidates:
		l.stale = true
	default:
		l.mark(subject, nextRound)
		l.next = append(l.next, subject)
		s.candidates++
	}
}

// extend adds queues to the end of this round.
func (s *lines) extend(l *line, subjects []string) {
	for _, subject := range subjects {
		if l.mark(subject, thisRound) {
			l.now = append(l.now, subject)
			s.candidates++
		}
	}
}

// restore gives queues back the turns that they could not use.
func (s *lines) restore(l *line, subjects []string) {
	subjects = slices.DeleteFunc(subjects, func(subject string) bool { return !l.mark(subject, thisRound) })
	l.now = append(subjects, l.now...)
	s.candidates += len(subjects)
}

// spend ends the turns of this round's first queues.
func (s *lines) spend(l *line, count int) {
	for _, subject := range l.now[:count] {
		l.unmark(subject, thisRound)
	}
	l.now = l.now[count:]
	s.candidates -= count
}

// endNextRound empties the next round, and returns what it held.
func (s *lines) endNextRound(l *line) []string {
	subjects := l.next
	for _, subject := range subjects {
		l.unmark(subject, nextRound)
	}
	l.next = nil
	s.candidates -= len(subjects)
	return subjects
}

// gather returns up to count queues that have something to hand out, in turn. For a pattern they are the front of
// this round. If it returns none, there are none, unless the line is still searching.
func (p *plan) gather(l *line, count, passes int) []string {
	if l.literal {
		if p.available(queueName{l.project, l.pattern}) == 0 {
			return nil
		}
		return []string{l.pattern}
	}
	live, searched, tookNext := 0, false, false
	for {
		if live = p.weed(l, live, count, &passes); live == count {
			break
		}
		if l.searching && passes > 0 {
			want := max(count-live, searchBatch)
			var found []string
			found, l.cursor = p.queues(l.project).Search(l.pattern, l.cursor, want, passes)
			if l.searching = l.cursor != ""; l.searching && len(found) < want {
				passes = 0
			}
			p.extend(l, found)
		} else if l.stale && !l.searching && !searched {
			l.searching, l.stale, searched = true, false, true
		} else if !tookNext && (!l.searching || live == 0) { // a long search holds up no queue that is known
			p.extend(l, p.endNextRound(l))
			tookNext = true
		} else {
			break
		}
	}
	return l.now[:live]
}

// weed drops the queues that have nothing from this round, until its first count have something. The first live
// are known to. It returns how many are then known.
func (p *plan) weed(l *line, live, count int, passes *int) int {
	seen := live
	for ; seen < len(l.now) && live < count; seen++ {
		if p.available(queueName{l.project, l.now[seen]}) > 0 {
			l.now[live], l.now[seen] = l.now[seen], l.now[live]
			live++
		} else if l.searching {
			*passes--
		}
	}
	// The dead are now between the live and the unseen. Moving them to the front keeps the cost to what was seen.
	dead := seen - live
	for i := live - 1; i >= 0 && dead > 0; i-- {
		l.now[i], l.now[i+dead] = l.now[i+dead], l.now[i]
	}
	p.spend(l, dead)
	return live
}

// available counts what one more call could be handed from a queue in this entry.
func (p *plan) available(name queueName) int {
	supply := p.supply(name)
	if supply.Stalled {
		p.catchUp(name)
		p.stalled[name] = true
		return 0
	}
	return min(supply.Ready, supply.Limit)
}
