package check

import "slices"

// The reasons that the server gives a death by itself.
const (
	reasonLapsed  = "lease lapsed"
	reasonExpired = "expired"
)

// Deaths is the history of a queue in which every release or lapse is a death. Its dead messages are redriven, or moved
// to a second queue. No client deletes a message. The history ends with reads of Queue, Shelter and Queue again.
type Deaths struct {
	Queue, Shelter string
	// OwnReasons means that the format in force gives each death its own reason, which a redrive clears.
	OwnReasons bool
	Releases   []Death
	// Redrives lists the answered calls that left no dead message behind in Queue.
	Redrives []Span
	Reads    []Read
}

// A Death is a release that makes a message dead. No other release has the same reason.
type Death struct {
	Call
	Name, Reason string
}

// Judge requires that a message that has been dead stays in exactly one of the queues, even past its expiry, and that it
// shows the reason of its latest death.
func (h *Deaths) Judge([]ClockStep) error {
	held, err := positionsIn(h.Reads)
	if err != nil {
		return err
	}
	moves := Moves{From: h.Queue, To: h.Shelter, Reads: h.Reads}
	for name, died := range h.firstKnownDeaths() {
		// From its death on, the message must be kept as if it had just been pushed.
		if err := moves.follow(Push{Call: Call{Span: died, Outcome: Answered}}, name, held); err != nil {
			return err
		}
	}
	for _, read := range h.Reads {
		for _, m := range read.Messages {
			if h.OwnReasons && read.Queue == h.Queue && !h.mayHaveReason(m, read.Span) {
				return broken("at %v, %s was %s with the reason %q", read.Start, m.Name, m.State, m.Reason)
			}
		}
	}
	return nil
}

// firstKnownDeaths returns for each message the earliest call by whose end it had certainly been dead.
func (h *Deaths) firstKnownDeaths() map[string]Span {
	deaths := map[string]Span{}
	add := func(name string, call Span) {
		if earlier, known := deaths[name]; !known || call.End < earlier.End {
			deaths[name] = call
		}
	}
	for _, release := range h.Releases {
		if release.Outcome == Answered {
			add(release.Name, release.Span)
		}
	}
	for _, read := range h.Reads {
		for _, m := range read.Messages {
			if m.State == Dead || read.Queue == h.Shelter {
				add(m.Name, read.Span)
			}
		}
	}
	return deaths
}

func (h *Deaths) mayHaveReason(m Message, read Span) bool {
	if m.State != Dead {
		return m.Reason == ""
	}
	if m.Reason == reasonLapsed || m.Reason == reasonExpired {
		return true
	}
	return slices.ContainsFunc(h.Releases, func(release Death) bool {
		cleared := release.Outcome == Answered && slices.ContainsFunc(h.Redrives, func(redrive Span) bool {
			return release.precedes(redrive) && redrive.precedes(read)
		})
		return release.Name == m.Name && release.Reason == m.Reason && release.Outcome != Refused && !cleared
	})
}
