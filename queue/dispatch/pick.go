package dispatch

import "github.com/busq/busq/queue/state"

// pickQueues returns up to count queues that have something to hand out, the most urgent first and then in turn. For a
// pattern they are the fronts of its rounds. If it returns none, there are none, unless the waitlist is still searching.
func (p *plan) pickQueues(l *waitlist, count, scanBudget int) (picks []pick) {
	if l.literal {
		if !p.canHandOut(l, l.pattern) {
			return nil
		}
		return []pick{{l.pattern, p.supply(queueName{l.project, l.pattern}).Ready.Top()}}
	}
	for priority := 0; l.needsRescan && priority < state.Priorities; priority++ {
		if p.queues(l.project).Priorities()&(1<<priority) != 0 {
			r := l.rotation(priority)
			r.stale, r.unexplored = true, true
		}
	}
	l.needsRescan = false
	for priority := state.Priorities - 1; priority >= 0 && len(picks) < count; priority-- {
		r := l.rotations[priority]
		if r == nil {
			continue
		}
		for _, subject := range p.pickQueuesAt(l, priority, count-len(picks), scanBudget) {
			picks = append(picks, pick{subject, priority})
		}
		if r.unexplored = r.unexplored && (r.searching || r.stale); r.unexplored && r.searching {
			break
		}
	}
	return picks
}

func (p *plan) pickQueuesAt(l *waitlist, priority, count, scanBudget int) []string {
	r := l.rotations[priority]
	live, searched, tookNext := 0, false, false
	for {
		if live = p.prune(l, priority, live, count, &scanBudget); live == count {
			break
		}
		if r.searching && scanBudget > 0 {
			want := max(count-live, searchBatch)
			var found []string
			found, r.cursor = p.queues(l.project).Search(l.pattern, r.cursor, priority, want, scanBudget)
			if r.searching = r.cursor != ""; r.searching && len(found) < want {
				scanBudget = 0
			}
			p.addToThisRound(r, found)
		} else if r.stale && !r.searching && !searched {
			r.searching, r.stale, searched = true, false, true
		} else if !tookNext && (!r.searching || live == 0) { // a long search holds up no queue that is known
			p.addToThisRound(r, p.endNextRound(r))
			tookNext = true
		} else {
			break
		}
	}
	return r.current[:live]
}

// prune drops the queues that have nothing at a priority from this round, until its first count have something. The
// first live are known to. It returns how many are then known.
func (p *plan) prune(l *waitlist, priority, live, count int, scanBudget *int) int {
	r, seen := l.rotations[priority], live
	for ; seen < len(r.current) && live < count; seen++ {
		if subject := r.current[seen]; p.canHandOut(l, subject) {
			top := p.supply(queueName{l.project, subject}).Ready.Top()
			if top == priority {
				r.current[live], r.current[seen] = r.current[seen], r.current[live]
				live++
				continue
			}
			p.addToNextRound(l, pick{subject, top})
		}
		if r.searching {
			*scanBudget--
		}
	}
	// The dead are now between the live and the unseen. Moving them to the front keeps the cost to what was seen.
	dead := seen - live
	for i := live - 1; i >= 0 && dead > 0; i-- {
		r.current[i], r.current[i+dead] = r.current[i+dead], r.current[i]
	}
	p.endTurns(r, dead)
	return live
}

// canHandOut reports whether one more of a waitlist's calls could be handed something from a queue in this entry. If the
// queue is held up by what no command will end, it sees to that.
func (p *plan) canHandOut(l *waitlist, subject string) bool {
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
