package state

import (
	"errors"

	"github.com/busq/busq/log/pack"
)

// A message's sender is the name of the token that pushed it. It comes from the command's Stamp and never from a draft in
// the log, so no caller can choose it.
//
//   - A copy, a moved message and a redriven one keep the sender of the original push.
//   - A scheduled message's sender is the token that made the schedule, and an imported one's is the importer.
//   - The answer to a queued request has the token that replied.
//
// Messages and answers that were stored before format 3 have no sender.

// senderBytesStep rounds up the room for a sender in an answer. All the messages of a block get the room that its longest
// name needs. With rounding that is usually what each push's Estimate predicted, even if the names differ in length.
const senderBytesStep = 64

// sender returns the name to store with what the present command pushes or answers.
func (s *step) sender() string {
	if !s.format3InForce() {
		return ""
	}
	return s.By
}

// senderBytes returns the most that the sender adds to an answer. A name has no control characters, so an escape at most
// doubles a byte.
func (content *Content) senderBytes() int {
	if content.By == "" {
		return 0
	}
	bytes := len(`,"by":""`) + 2*len(content.By)
	return (bytes + senderBytesStep - 1) / senderBytesStep * senderBytesStep
}

// hasSender reports whether any of the body's messages has a sender.
func (b body) hasSender() bool {
	for i := range b {
		if b[i].By != "" {
			return true
		}
	}
	return false
}

// senderFields encodes or decodes the senders. Neighbours usually have the same one, so each is stored with a repeat count.
func (b body) senderFields(c *pack.Codec) {
	for rest := b; len(rest) > 0; {
		repeats := 1
		for !c.Reading() && repeats < len(rest) && rest[repeats].By == rest[0].By {
			repeats++
		}
		pack.Int(c, &repeats)
		if repeats < 1 || repeats > len(rest) {
			c.Fail(errors.New("a sender's repeat count does not fit its body"))
			return
		}
		pack.String(c, &rest[0].By)
		for i := 1; c.Reading() && i < repeats; i++ {
			rest[i].By = rest[0].By
		}
		rest = rest[repeats:]
	}
}
