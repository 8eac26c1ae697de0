package check

// Rotation is the history of devices that push to one queue, each with a token of its own that it rotates meanwhile.
type Rotation struct {
	// Named means that the format in force stored senders from the start. Otherwise a message may have none.
	Named  bool
	Pushes []SentPush
	// Repeats are calls that were made again under their idempotency key, perhaps after a rotation.
	Repeats []Repeat
	Uses    []SecretUse
	// Final is the queue after all the calls.
	Final []Message
}

// A SentPush is the push of one message by the token with the name By.
type SentPush struct {
	Call
	Name, By string
}

// A Repeat has the two answers to one push or rotation: a message's id, or a digest of a secret. Its Span covers both calls.
type Repeat struct {
	Span
	What, First, Second string
}

// A SecretUse is a call that a node accepted or refused because of its secret.
type SecretUse struct {
	Span
	By string
	// Valid is true for a token's newest secret, and for an older one that repeats the rotation which replaced it. It is false
	// for one that a rotation has ended, on a node that has accepted a later secret.
	Valid, Accepted bool
}

// Judge requires that no device was locked out, that no secret outlived its end, that a repeat got the first answer, and
// that each message is stored once and names the token that pushed it.
func (h *Rotation) Judge(steps []ClockStep) error {
	for _, use := range h.Uses {
		if use.Accepted && !use.Valid {
			return broken("at %v, a secret of %s worked after its end", use.Start, use.By)
		}
		// A step of the clocks may end the time in which a rotation can be repeated.
		if use.Valid && !use.Accepted && !use.overlapsStep(steps) {
			return broken("at %v, %s was locked out", use.Start, use.By)
		}
	}
	for _, repeat := range h.Repeats {
		if repeat.First != repeat.Second && !repeat.overlapsStep(steps) {
			return broken("at %v, the repeat of a %s got %s, and not %s", repeat.End, repeat.What, repeat.Second, repeat.First)
		}
	}
	senders := map[string]string{}
	for _, push := range h.Pushes {
		senders[push.Name] = push.By
	}
	stored := map[string]int{}
	for _, m := range h.Final {
		stored[m.Name]++
		if m.By != senders[m.Name] && (m.By != "" || h.Named) {
			return broken("%s was pushed by %q, and names %q", m.Name, senders[m.Name], m.By)
		}
	}
	for _, push := range h.Pushes {
		switch count := stored[push.Name]; {
		case count == 0 && push.Outcome == Answered:
			return broken("%s was acknowledged, and is lost", push.Name)
		case count > 1 && !push.overlapsStep(steps):
			return broken("%s is stored %d times", push.Name, count)
		}
	}
	return nil
}
