package check

// A LinkStream is the messages that one client pushed, one call after another, for a link to carry to one queue.
type LinkStream struct {
	Pushes []Push
	// Arrived is the queue at the other end, read once the link had emptied the source. For queued requests, it is each
	// message that was ever locked there, in the order of their ids.
	Arrived Read
	// Answers is nil unless the messages are queued requests. It then has the answer that each asker collected, by name. The
	// worker at the other end answers each request with its name.
	Answers map[string]string
}

// Judge demands that each acknowledged message arrived once and in order. A push of unknown outcome may have been stored at
// any later time, or never, but only whole, once and in its own order.
func (s *LinkStream) Judge([]ClockStep) error {
	positions, err := s.Arrived.positions()
	if err != nil {
		return err
	}
	accounted := 0
	lastAcknowledged := -1
	for _, push := range s.Pushes {
		_, arrived := positions[push.Names[0]]
		switch {
		case arrived && push.Outcome == Refused:
			return broken("%s holds %s, whose push was refused", s.Arrived.Queue, push.Names[0])
		case !arrived && push.Outcome != Answered:
			continue
		}
		previous := -1
		if push.Outcome == Answered {
			previous = lastAcknowledged
		}
		for _, name := range push.Names {
			position, arrived := positions[name]
			if !arrived {
				return broken("%s never arrived in %s", name, s.Arrived.Queue)
			}
			if position < previous {
				return broken("%s arrived in %s before %s, which was pushed first", name, s.Arrived.Queue,
					s.Arrived.Messages[previous].Name)
			}
			previous = position
		}
		accounted += len(push.Names)
		if push.Outcome != Answered {
			continue
		}
		lastAcknowledged = previous
		if name := push.Names[0]; s.Answers != nil && s.Answers[name] != name {
			return broken("the asker of %s got %q", name, s.Answers[name])
		}
	}
	if accounted != len(positions) {
		return broken("%s holds %d messages that belong to no whole push", s.Arrived.Queue, len(positions)-accounted)
	}
	return nil
}
