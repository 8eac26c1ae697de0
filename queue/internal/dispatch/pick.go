package dispatch

import "github.com/busq/busq/queue/state"

// gather returns up to count queues that have something to hand out, the most urgent first and then in turn. For a
// pattern they are the fronts of its rounds. If it returns none, there are none, unless the line is still searching.
func (p *plan) gather(l *line, count, passes int) (picks []pick) {
	if l.literal {
		if !p.offers(l, l.pattern) {
			return nil
		}
		return []pick{{l.pattern, p.supply(queueName{l.project, l.pattern}).Ready.Top()}}
	}
	for priority := 0; l.unseen && priority < state.Priorities; priority++ {
		if p.queues(l.project).Priorities()&(1<<priority) != 0 {
			r := l.rotation(priority)
			r.stale, r.unseen = true, true
		}
	}
	l.unseen = false
	for priority := state.Priorities - 1; priority >= 0 && len(picks) < count; priority-- {
		r := l.rotations[priority]
		if r == nil {
			continue
		}
		for _, subject := range p.gatherAt(l, priority, count-len(picks), passes) {
			picks = append(picks, pick{subject, priority})
		}
		if r.unseen = r.unseen && (r.searching || r.stale); r.unseen && r.searching {
			break
		}
	}
	return picks
}

func (p *plan) gatherAt(l *line, priority, count, passes int) []string {
	r := l.rotations[priority]
	live, searched, tookNext := 0, false, false
	for {
		if live = p.weed(l, priority, live, count, &passes); live == count {
			break
		}
		if r.searching && passes > 0 {
			want := max(count-live, searchBatch)
			var found []string
			found, r.cursor = p.queues(l.project).Search(l.pattern, r.cursor, priority, want, passes)
			if r.searching = r.cursor != ""; r.searching && len(found) < want {
				passes = 0
			}
			p.extend(r, found)
		} else if r.stale && !r.searching && !searched {
			r.searching, r.stale, searched = true, false, true
		} else if !tookNext && (!r.searching || live == 0) { // a long search holds up no queue that is known
			p.extend(r, p.endNextRound(r))
			tookNext = true
		} else {
			break
		}
	}
	return r.now[:live]
}

// weed drops the queues that have nothing at a priority from this round, until its first count have something. The
// first live are known to. It returns how many are then known.
func (p *plan) weed(l *line, priority, live, count int, passes *int) int {
	r, seen := l.rotations[priority], live
	for ; seen < len(r.now) && live < count; seen++ {
		if subject := r.now[seen]; p.offers(l, subject) {
			top := p.supply(queueName{l.project, subject}).Ready.Top()
			if top == priority {
				r.now[live], r.now[seen] = r.now[seen], r.now[live]
				live++
				continue
			}
			p.remember(l, pick{subject, top})
		}
		if r.searching {
			*passes--
		}
	}
	// The dead are now between the live and the unseen. Moving them to the front keeps the cost to what was seen.
	dead := seen - live
	for i := live - 1; i >= 0 && dead > 0; i-- {
		r.now[i], r.now[i+dead] = r.now[i+dead], r.now[i]
	}
	p.spend(r, dead)
	return live
}

// offers reports whether one more of a line's calls could be handed something from a queue in this entry. If the
// queue is held up by what no command will end, it sees to that.
func (p *plan) offers(l *line, subject string) bool {
	name := queueName{l.project, subject}
	supply := p.supply(name)
	if supply.Stalled {
		p.catchUp(name)
		p.stalled[name] = true
		return false
	}
	if supply.Limit == 0 && supply.FreeAt != 0 && supply.Ready.Total() > 0 {
		p.rates.set(name, supply.FreeAt)
	}
	return supply.Allows(l.lock) > 0
}
