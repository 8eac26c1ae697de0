package check

// Moves is the history of two queues. Messages are pushed to From, one call after another, and moved to To.
//
// No call reads both queues at once. But messages go only one way, so one that is in To cannot later be in From, and one
// that has left From must from then on be in To.
type Moves struct {
	From, To string
	Pushes   []Push
	// Moves lists the move calls that were answered. An unanswered call may have moved any number of messages.
	Moves []Move
	Reads []Read
}

// A Move is a call that reported Count messages as moved.
type Move struct {
	Span
	Count int
}

// Judge requires that each message is always in exactly one queue, in its order, and that a move leaves nothing behind.
func (h *Moves) Judge([]ClockStep) error {
	held, err := positionsIn(h.Reads)
	if err != nil {
		return err
	}
	for _, push := range h.Pushes {
		for _, name := range push.Names {
			if err := h.follow(push, name, held); err != nil {
				return err
			}
		}
	}
	return h.checkReads()
}

// follow judges where one message was seen.
func (h *Moves) follow(push Push, name string, held []map[string]int) error {
	// left holds the calls by whose end the message had certainly left From.
	var left []Span
	for _, move := range h.Moves {
		if push.Outcome == Answered && push.precedes(move.Span) {
			left = append(left, move.Span)
		}
	}
	for i, read := range h.Reads {
		_, there := held[i][name]
		stored := push.Outcome == Answered && push.precedes(read.Span)
		if read.Queue == h.To && there || read.Queue == h.From && !there && stored {
			left = append(left, read.Span)
		}
	}
	for i, read := range h.Reads {
		switch _, there := held[i][name]; {
		case !read.followsAny(left):
		case read.Queue == h.From && there:
			return broken("at %v, %s was still in %s after it had been moved", read.Start, name, h.From)
		case read.Queue == h.To && !there:
			return broken("at %v, %s had left %s and was not in %s", read.Start, name, h.From, h.To)
		}
	}
	return nil
}

// checkReads judges the order and the ids in each read, and the moves' counts.
func (h *Moves) checkReads() error {
	order := map[string]int{}
	ids := map[string]string{}
	for _, push := range h.Pushes {
		for i, name := range push.Names {
			order[name] = len(order) + 1
			if push.Outcome == Answered {
				ids[name] = push.IDs[i]
			}
		}
	}
	for _, read := range h.Reads {
		last := 0
		reported := 0
		for _, m := range read.Messages {
			if order[m.Name] <= last {
				return broken("%s holds %s out of order, or it was never pushed", read.Queue, m.Name)
			}
			last = order[m.Name]
			if id, known := ids[m.Name]; known && read.Queue == h.To && (m.FirstID != id || m.ID == id) {
				return broken("%s was pushed as %s, and moved as %s with the first id %q", m.Name, id, m.ID, m.FirstID)
			}
		}
		for _, move := range h.Moves {
			if move.precedes(read.Span) {
				reported += move.Count
			}
		}
		if read.Queue == h.To && reported > len(read.Messages) {
			return broken("moves reported %d messages, and %s then held %d", reported, h.To, len(read.Messages))
		}
	}
	return nil
}
