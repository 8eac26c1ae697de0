// Package clienttest makes messages for unit tests of handlers. It needs no server.
package clienttest

import (
	"fmt"
	"sync/atomic"
	"time"

	"github.com/busq/busq/api/client"
)

var lastID atomic.Uint64

// Message returns the message that a worker's handler gets on the first attempt, after a push of the payload. Set other
// fields, such as Attempts or LastProgress, on the result. It panics if a push could not encode the payload. The progress
// that a handler reports on it cannot be read; [NewJob] keeps that.
func Message(subject string, payload any) client.Message {
	draft, err := client.Draft{Subject: subject, Payload: payload}.Wire()
	if err != nil {
		panic(err)
	}
	id := fmt.Sprintf("%016x", lastID.Add(1))
	now := time.Now()
	return client.Message{
		ID: id, Subject: subject, Payload: []byte(draft.Payload), Binary: draft.Binary, Attempts: 1, PushedAt: now,
		Receipt: "test-" + id, LockedUntil: now.Add(time.Minute),
	}.WithProgressReceiver(new(progressLog))
}

// BusMessage returns the message that a subscriber's or a responder's handler gets. It panics as [Message] does.
func BusMessage(subject string, payload any) client.BusMessage {
	m := Message(subject, payload)
	return client.BusMessage{
		Seq: 1, Subject: subject, Payload: m.Payload, Binary: m.Binary, Project: "default", Scope: client.ScopeProject,
		SentAt: m.PushedAt,
	}
}
