package bus

import "cmp"

// choose appends the receivers among what the router matched: one member of
// each group, and everyone else.
func (b *Bus) choose(chosen, matched []*route) []*route {
	for len(matched) > 0 {
		first, members := matched[0], 1
		if first.Group != "" {
			for members < len(matched) && matched[members].Group == first.Group && matched[members].project == first.project {
				members++
			}
			first = b.pickMember(matched[:members])
		}
		chosen, matched = append(chosen, first), matched[members:]
	}
	return chosen
}

// pickMember picks the member with the best availability; among equals the one that owes
// this node the fewest replies, and then the one that has waited longest. A
// counter for the group would not do: its members may hear different subjects.
func (b *Bus) pickMember(members []*route) *route {
	for {
		best, itsTurn := members[0], members[0].lastTurn.Load()
		for _, r := range members[1:] {
			turn := r.lastTurn.Load()
			if cmp.Or(cmp.Compare(r.availability.Load(), best.availability.Load()), cmp.Compare(r.pendingCount.Load(), best.pendingCount.Load()), cmp.Compare(turn, itsTurn)) < 0 {
				best, itsTurn = r, turn
			}
		}
		if best.lastTurn.CompareAndSwap(itsTurn, b.turns.Add(1)) {
			return best
		}
	}
}
