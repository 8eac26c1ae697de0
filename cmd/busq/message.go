package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/busq/busq/api/client"
	"github.com/busq/busq/api/wire"
)

// withPayload encodes a value whose payload is nil, and then puts one in, since an encoder would respell it.
func withPayload(value any, payload []byte) []byte {
	const name = `"payload":`
	return bytes.Replace(encode(value), []byte(name+"null"), append([]byte(name), payload...), 1)
}

// messageJSON is a queued message as the API spells it.
func messageJSON(m client.Message) []byte {
	message := wire.Message{
		ID: m.ID, Subject: m.Subject, Meta: m.Meta, Attempts: m.Attempts, PushedAt: wire.Time{Time: m.PushedAt},
		Receipt: m.Receipt, LockedUntil: wire.Time{Time: m.LockedUntil}, ReplyTo: m.ReplyTo,
		State: wire.State(m.State), Reason: m.Reason, ReadyAt: wire.Time{Time: m.ReadyAt},
	}
	if m.ExpiresAt != nil {
		message.ExpiresAt.Time = *m.ExpiresAt
	}
	return withPayload(message, m.Payload)
}

// messages writes a line for each: its payload, after its receipt and a tab if it is locked.
func (o *output) messages(messages []client.Message) error {
	var text []byte
	for _, m := range messages {
		switch {
		case o.json:
			text = append(text, messageJSON(m)...)
		case m.Receipt != "":
			text = append(append(text, m.Receipt+"\t"...), m.Payload...)
		default:
			text = append(text, m.Payload...)
		}
		text = append(text, '\n')
	}
	_, err := o.data.Write(text)
	return err
}

func (o *output) busMessage(m client.BusMessage) error {
	if !o.json {
		return o.line("%s\t%s", m.Subject, []byte(m.Payload))
	}
	return o.line("%s", withPayload(wire.BusMessage{
		Seq: m.Seq, Subject: m.Subject, Project: m.Project, Scope: m.Scope, Hops: m.Hops,
		SentAt: wire.Time{Time: m.SentAt}, Meta: m.Meta, QueuedID: m.QueuedID,
	}, m.Payload))
}

// answer writes the payload that a request was answered with. A queued request has an id, and one on the bus a project.
func (o *output) answer(id, project string, payload []byte) error {
	if !o.json {
		return o.line("%s", payload)
	}
	return o.line("%s", withPayload(struct {
		ID      string          `json:"id,omitempty"`
		Payload json.RawMessage `json:"payload"`
		Project string          `json:"project,omitempty"`
	}{ID: id, Project: project}, payload))
}

func (o *output) id(id string) error {
	if o.json {
		return o.object(map[string]string{"id": id})
	}
	return o.line("%s", id)
}

// cellWidth is the most characters of a payload or a reason that a table shows.
const cellWidth = 60

func shorten(text string) string {
	if start := fmt.Sprintf("%.*s", cellWidth, text); start != text {
		return start + "…"
	}
	return text
}

// preview is the start of a payload, on one line.
func preview(payload []byte) string {
	return shorten(strings.Join(strings.Fields(string(payload)), " "))
}
