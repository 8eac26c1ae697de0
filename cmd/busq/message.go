package main

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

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
		Entity: m.Entity, Priority: m.Priority, Binary: m.Binary, Origin: m.Origin, FirstID: m.FirstID,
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
		if data, binary := m.Bytes(); binary && o.raw {
			text = append(text, data...)
			continue
		} else if binary && !o.json {
			o.warnOfBase64()
		}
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

// rawFlag is for the commands that can print one payload alone.
func (o *output) rawFlag(command *cobra.Command) {
	command.Flags().BoolVar(&o.raw, "raw", false, "write a binary payload as its bytes, rather than as a string of base64")
}

func (o *output) warnOfBase64() {
	o.warned.Do(func() { o.note("Bytes are shown as a string of base64; --json marks them as binary.") })
}

func (o *output) busMessage(m client.BusMessage) error {
	if !o.json {
		if m.Omitted {
			o.note("The payload of %s is too large for the bus, and shows as null; see 'busq queue peek %s %[1]s'.", m.QueuedID, m.Subject)
		} else if m.Binary {
			o.warnOfBase64()
		}
		return o.line("%s\t%s", m.Subject, []byte(m.Payload))
	}
	return o.line("%s", withPayload(wire.BusMessage{
		Seq: m.Seq, Subject: m.Subject, Project: m.Project, Scope: m.Scope, Hops: m.Hops,
		SentAt: wire.Time{Time: m.SentAt}, Meta: m.Meta, QueuedID: m.QueuedID,
		Entity: m.Entity, Priority: m.Priority, Binary: m.Binary, Origin: m.Origin, Omitted: m.Omitted, Retained: m.Retained,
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
func preview(payload []byte, binary bool) string {
	if binary {
		return fmt.Sprintf("(%s)", count(base64.RawStdEncoding.DecodedLen(len(bytes.Trim(payload, `"=`))), "byte"))
	}
	return shorten(strings.Join(strings.Fields(string(payload)), " "))
}
