package check

import "slices"

// spared names the messages that a take or lock of unknown outcome cannot have got, going by the closing peeks. They
// are the messages that were still there, with every attempt accounted for.
//
// Without this the search tries every combination of them.
// It only removes orders from the search, so it cannot make a wrong history pass.
func spared(calls []QueueCall, unknown *QueueCall) map[string]bool {
	names := map[string]bool{}
	for _, peek := range calls {
		if peek.Verb != VerbPeek || slices.ContainsFunc(calls, func(c QueueCall) bool {
			return !c.Verb.Reads() && c.End >= peek.Start
		}) {
			continue
		}
		for _, seen := range peek.Result.Messages {
			if unknown.Verb == VerbTake || accountedFor(calls, seen, unknown.Lock) {
				names[seen.Name] = true
			}
		}
	}
	return names
}

// accountedFor reports whether other locks are known to have made all of a message's attempts.
func accountedFor(calls []QueueCall, seen Sighting, except string) bool {
	locks := map[string]bool{}
	for _, c := range calls {
		if c.Verb == VerbRelease && c.Dead && slices.ContainsFunc(c.Holds, func(h Hold) bool { return h.Name == seen.Name }) {
			return false // A redrive may have cleared the message's attempts.
		}
		if c.Verb == VerbLock && c.Lock != except && c.shows(seen.Name) {
			locks[c.Lock] = true
		}
	}
	return len(locks) == seen.Attempts
}
