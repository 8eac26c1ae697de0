package history

import "slices"

// spared names the messages that a take or lock of unknown outcome cannot have got, going by the closing peeks: those
// that were still there, with every attempt accounted for. Without this the search tries every combination of them.
// It only removes orders from the search, so it cannot make a wrong history pass.
func spared(calls []Call, unknown *Call) map[string]bool {
	names := map[string]bool{}
	for _, peek := range calls {
		if peek.Verb != Peek || slices.ContainsFunc(calls, func(c Call) bool { return !c.Verb.Reads() && c.End >= peek.Start }) {
			continue
		}
		for _, seen := range peek.Result.Messages {
			if unknown.Verb == Take || accountedFor(calls, seen, unknown.Lock) {
				names[seen.Name] = true
			}
		}
	}
	return names
}

// accountedFor reports whether other locks are known to have made all of a message's attempts.
func accountedFor(calls []Call, seen Sighting, except string) bool {
	locks := map[string]bool{}
	for _, c := range calls {
		if c.Verb == Release && c.Dead && slices.ContainsFunc(c.Holds, func(h Hold) bool { return h.Name == seen.Name }) {
			return false // a redrive may have cleared its attempts
		}
		if c.Verb == Lock && c.Lock != except && slices.ContainsFunc(c.Result.Messages, func(s Sighting) bool { return s.Name == seen.Name }) {
			locks[c.Lock] = true
		}
	}
	return len(locks) == seen.Attempts
}
