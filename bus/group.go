package bus

import "cmp"

// choose appends the receivers of a message, given the destinations that the router matched: one member of each group,
// and every destination that has no group.
func (b *Bus) choose(chosen, matched []*destination) []*destination {
	for len(matched) > 0 {
		receiver := matched[0]
		members := 1
		if receiver.Group != "" {
			for members < len(matched) && sameGroup(matched[members], receiver) {
				members++
			}
			receiver = b.pickMember(matched[:members])
		}
		chosen = append(chosen, receiver)
		matched = matched[members:]
	}
	return chosen
}

func sameGroup(a, b *destination) bool { return a.Group == b.Group && a.project == b.project }

// pickMember picks the member with the best availability. Among equals it picks the one that owes this node the fewest
// replies, and then the one whose last turn is longest ago. Each member records its own last turn, because the members
// of a group may hear different subjects.
func (b *Bus) pickMember(members []*destination) *destination {
	for {
		best := members[0]
		bestTurn := best.lastTurn.Load()
		for _, member := range members[1:] {
			turn := member.lastTurn.Load()
			order := cmp.Or(
				cmp.Compare(member.availability.Load(), best.availability.Load()),
				cmp.Compare(member.pendingCount.Load(), best.pendingCount.Load()),
				cmp.Compare(turn, bestTurn),
			)
			if order < 0 {
				best = member
				bestTurn = turn
			}
		}
		// The swap fails if another sender has just picked the same member.
		claimed := best.lastTurn.CompareAndSwap(bestTurn, b.turns.Add(1))
		if claimed {
			return best
		}
	}
}
