package check

import "slices"

// Replacements is the history of a queue that is bound to several subjects. Each subject has one writer, which pushes one
// message after another with the same entity and with replace.
type Replacements struct {
	// ByOrigin means that the format in force lets a copy replace only the copies that have the same origin.
	ByOrigin bool
	// Pushes has the pushes to each subject, in order. Each push has one message.
	Pushes map[string][]Push
	Reads  []Read
}

// Judge requires that the queue holds at most one copy from each subject, which is no older than the last one
// acknowledged. With ByOrigin, it must hold a copy from every subject that has had a push acknowledged.
func (h *Replacements) Judge([]ClockStep) error {
	for _, read := range h.Reads {
		for origin, pushes := range h.Pushes {
			if err := h.checkOrigin(read, origin, pushes); err != nil {
				return err
			}
		}
	}
	return nil
}

func (h *Replacements) checkOrigin(read Read, origin string, pushes []Push) error {
	acknowledged := -1
	for i, push := range pushes {
		if push.Outcome == Answered && push.precedes(read.Span) {
			acknowledged = i
		}
	}
	copies := slices.DeleteFunc(slices.Clone(read.Messages), func(m Message) bool { return m.Origin != origin })
	switch {
	case len(copies) > 1:
		return broken("at %v, %s held %d copies from %s", read.Start, read.Queue, len(copies), origin)
	case len(copies) == 1:
		i := slices.IndexFunc(pushes, func(push Push) bool { return push.Names[0] == copies[0].Name })
		if i < max(acknowledged, 0) {
			return broken("at %v, %s held %s, which was replaced or never pushed", read.Start, read.Queue, copies[0].Name)
		}
	case acknowledged >= 0 && (h.ByOrigin || len(read.Messages) == 0):
		return broken("at %v, %s had lost its copy from %s", read.Start, read.Queue, origin)
	}
	return nil
}
