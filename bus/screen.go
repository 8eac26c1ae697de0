package bus

import (
	"bytes"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/busq/busq/bus/subject"
)

// A screen's token sits in a web page, and may not peek into queues. So the pattern ">" in its receive does not let it
// hear copies of pushes, which would show it every job. Only the other patterns in its receive do. It does hear the
// values of queues that retain, which its own node gives to it.

// copyLimitOf returns the subjects under which a caller may hear copies of pushes. It returns nil if the caller may
// hear them wherever it may subscribe.
func copyLimitOf(caller Caller) subject.Limit {
	if !caller.Screen || !caller.Receive.Allows(">") {
		return nil
	}
	named := subject.Limit{}
	for _, pattern := range caller.Receive {
		if pattern != ">" {
			named = append(named, pattern)
		}
	}
	return named
}

// hearsValue decides for a subscription whose destination hears kindValue.
func (s *subscription) hearsValue(value *Pushed) bool {
	if s.destination.Retained {
		return true
	}
	// This is a screen without Retained. It gets just the pushes that the leader's copies would have brought it, were
	// it not for its copyLimit.
	return value.Removed == "" && value.Origin == "" && !s.copyLimit.Allows(value.Subject)
}

// withoutForbiddenCopies returns the messages that the subscription's copyLimit allows. It leaves the given slice alone.
func (s *subscription) withoutForbiddenCopies(messages []*bufferedMessage) []*bufferedMessage {
	return slices.DeleteFunc(slices.Clone(messages), func(m *bufferedMessage) bool {
		return m.value == nil && isCopyOutside(m.fields, s.copyLimit)
	})
}

// isCopyOutside reports whether an encoded message is the copy of a push under a subject that a limit does not allow.
// It has to parse the message, because a frame from another node says nothing else about it.
func isCopyOutside(fields []byte, limit subject.Limit) bool {
	if !bytes.Contains(fields, []byte(`"queued_id"`)) {
		return false
	}
	var message struct {
		Subject  string `json:"subject"`
		QueuedID string `json:"queued_id"`
	}
	object := slices.Concat([]byte("{"), fields, []byte("}"))
	err := json.Unmarshal(object, &message, jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	return err != nil || message.QueuedID != "" && !limit.Allows(message.Subject)
}
