package dispatch

import "github.com/busq/busq/queue/state"

// pickQueues returns up to count queues that have something to hand out, the most urgent first and then in turn.
// For a wildcard they come from the fronts of its rounds. If it returns none, then either no queue has anything or the
// waitlist is still searching.
func (p *plan) pickQueues(l *waitlist, count, scanBudget int) (picks []pick) {
	if l.literal {
		if !p.canHandOut(l, l.pattern) {
			return nil
		}
		return []pick{{subject: l.pattern, priority: p.supply(l.queue(l.pattern)).Ready.Top()}}
	}
	for priority := 0; l.needsRescan && priority < state.Priorities; priority++ {
		if p.queues(l.project).Priorities()&(1<<priority) != 0 {
			r := l.rotation(priority)
			r.stale = true
			r.unexplored = true
		}
	}
	l.needsRescan = false
	for priority := state.Priorities - 1; priority >= 0 && len(picks) < count; priority-- {
		r := l.rotations[priority]
		if r == nil {
			continue
		}
		for _, subject := range p.pickQueuesAt(l, priority, count-len(picks), scanBudget) {
			picks = append(picks, pick{subject: subject, priority: priority})
		}
		r.unexplored = r.unexplored && (r.searching || r.stale)
		if r.unexplored && r.searching {
			break
		}
	}
	return picks
}

// pickQueuesAt is pickQueues for one priority. It fills this round from a search or from the next round, as needed.
func (p *plan) pickQueuesAt(l *waitlist, priority, count, scanBudget int) []string {
	r := l.rotations[priority]
	ready := 0
	var beganSearch, tookNextRound bool
	for {
		ready = p.dropEmptyQueues(l, priority, ready, count, &scanBudget)
		switch {
		case ready == count:
			return r.current[:ready]
		case r.searching && scanBudget > 0:
			wanted := max(count-ready, searchBatch)
			found, cursor := p.queues(l.project).Search(l.pattern, r.cursor, priority, wanted, scanBudget)
			r.cursor = cursor
			r.searching = cursor != ""
			if r.searching && len(found) < wanted {
				scanBudget = 0
			}
			p.addToThisRound(r, found)
		case r.stale && !r.searching && !beganSearch:
			r.searching = true
			r.stale = false
			beganSearch = true
		case !tookNextRound && (!r.searching || ready == 0): // A long search holds up no queue that is known already.
			p.addToThisRound(r, p.endNextRound(r))
			tookNextRound = true
		default:
			return r.current[:ready]
		}
	}
}

// dropEmptyQueues drops the queues that have nothing at a priority from this round, until its first count queues all
// have something. The first `ready` queues are known to have something. It returns how many are known to afterwards.
func (p *plan) dropEmptyQueues(l *waitlist, priority, ready, count int, scanBudget *int) int {
	r := l.rotations[priority]
	checked := ready
	for ; checked < len(r.current) && ready < count; checked++ {
		if subject := r.current[checked]; p.canHandOut(l, subject) {
			top := p.supply(l.queue(subject)).Ready.Top()
			if top == priority {
				r.current[ready], r.current[checked] = r.current[checked], r.current[ready]
				ready++
				continue
			}
			p.addToNextRound(l, pick{subject: subject, priority: top})
		}
		if r.searching {
			*scanBudget--
		}
	}
	// Empty queues now sit between the ready ones and the unchecked ones. Moving them to the front lets them be dropped
	// without moving the unchecked ones, of which there may be many.
	empty := checked - ready
	for i := ready - 1; i >= 0 && empty > 0; i-- {
		r.current[i], r.current[i+empty] = r.current[i+empty], r.current[i]
	}
	p.endTurns(r, empty)
	return ready
}

// canHandOut reports whether one more of a waitlist's calls could be handed something from a queue in this entry. If a
// purge or a rate holds the queue up, it starts the sweep or sets the timer that will wake the waitlist.
func (p *plan) canHandOut(l *waitlist, subject string) bool {
	name := l.queue(subject)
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
