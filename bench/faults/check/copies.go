package check

// Copies is the history of a queue, and of the queues that are bound to it. Nothing is removed from any of them.
type Copies struct {
	// Origin is the queue that is pushed to.
	Origin string
	Pushes []Push
	Reads  []Read
}

// Judge requires that a push and its copies are one step. Once the push has been answered, or any of its messages has been
// seen in any queue, every read of every queue has all of its messages. A push that was refused is never seen.
func (h *Copies) Judge([]ClockStep) error {
	held, err := positionsIn(h.Reads)
	if err != nil {
		return err
	}
	for _, read := range h.Reads {
		if err := h.checkMessages(read); err != nil {
			return err
		}
	}
	for _, push := range h.Pushes {
		// stored holds the calls by whose end the push had certainly taken effect.
		var stored []Span
		if push.Outcome == Answered {
			stored = append(stored, push.Span)
		}
		found := make([]int, len(h.Reads))
		for i, read := range h.Reads {
			found[i] = countIn(held[i], push.Names)
			if found[i] > 0 {
				stored = append(stored, read.Span)
			}
		}
		for i, read := range h.Reads {
			if found[i] < len(push.Names) && (found[i] > 0 || read.followsAny(stored)) {
				return broken("at %v, %s had %d of the messages %v, which were stored", read.Start, read.Queue, found[i],
					push.Names)
			}
		}
	}
	return nil
}

func (h *Copies) checkMessages(read Read) error {
	pushed := map[string]bool{}
	for _, push := range h.Pushes {
		for _, name := range push.Names {
			pushed[name] = push.Outcome != Refused
		}
	}
	origin := h.Origin
	if read.Queue == h.Origin {
		origin = ""
	}
	for _, m := range read.Messages {
		if !pushed[m.Name] {
			return broken("%s holds %s, whose push was refused or never made", read.Queue, m.Name)
		}
		if m.Origin != origin {
			return broken("in %s, the origin of %s is %q", read.Queue, m.Name, m.Origin)
		}
	}
	return nil
}

func countIn(held map[string]int, names []string) (count int) {
	for _, name := range names {
		if _, ok := held[name]; ok {
			count++
		}
	}
	return count
}
