package main

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/spf13/cobra"

	"github.com/busq/busq/api/client"
	"github.com/busq/busq/api/wire"
	"github.com/busq/busq/cmd/busq/internal/payload"
	"github.com/busq/busq/cmd/busq/internal/words"
)

// asWire converts one of the client's messages into the API's type for it. The two have the same JSON, but only the
// API's type writes every time in the same way, with milliseconds.
func asWire[Wire any](message any) (converted Wire) {
	if err := json.Unmarshal(payload.Encode(message), &converted); err != nil {
		panic(err)
	}
	return converted
}

// messageJSON returns a queued message as the API writes it.
func messageJSON(m client.Message) []byte {
	value := m.Payload
	m.Payload = jsontext.Value("null")
	return payload.EncodeWith(asWire[wire.Message](m), value)
}

// messageTexts returns what is printed for each message: its payload, after its receipt and a tab if it is locked.
func (o *output) messageTexts(messages []client.Message) [][]byte {
	texts := make([][]byte, len(messages))
	for i, m := range messages {
		texts[i] = o.messageText(m)
	}
	return texts
}

func (o *output) messageText(m client.Message) []byte {
	if o.json {
		return append(messageJSON(m), '\n')
	}
	if m.Binary && o.raw {
		data, _ := m.Bytes()
		return data
	}
	if m.Binary {
		o.noteBase64()
	}
	if m.Receipt != "" {
		return fmt.Appendf(nil, "%s\t%s\n", m.Receipt, []byte(m.Payload))
	}
	return fmt.Appendf(nil, "%s\n", []byte(m.Payload))
}

func (o *output) messages(messages []client.Message) error {
	_, err := o.stdout().Write(o.messageTexts(messages))
	return err
}

// rawFlag declares --raw, for a command that can print one payload alone.
func (o *output) rawFlag(command *cobra.Command) {
	command.Flags().BoolVar(&o.raw, "raw", false, "write a binary payload as its bytes, rather than as a string of base64")
}

func (o *output) noteBase64() {
	o.base64Noted.Do(func() { o.note("Bytes are shown as a string of base64; --json marks them as binary.") })
}

// busMessage prints a message that a subscription has heard.
func (o *output) busMessage(m client.BusMessage) error {
	value := m.Payload
	if o.json {
		m.Payload = jsontext.Value("null")
		return o.line("%s", payload.EncodeWith(asWire[wire.BusMessage](m), value))
	}
	switch {
	case m.Removed != "":
		o.note("The value of %s is gone (%s), and shows as null.", strings.TrimSpace(m.Subject+" "+m.Entity), m.Removed)
	case m.Omitted:
		o.note("The payload of %s is too large for the bus, and shows as null; see 'busq queue peek %s %[1]s'.",
			m.QueuedID, m.Subject)
	case m.Binary:
		o.noteBase64()
	}
	return o.line("%s\t%s", m.Subject, []byte(value))
}

// answer writes the payload that a request was answered with. Only a queued request has an id, and only
// a request on the bus has the project of its receiver.
func (o *output) answer(id, project, by string, value []byte) error {
	if !o.json {
		return o.line("%s", value)
	}
	return o.line("%s", payload.EncodeWith(struct {
		ID      string          `json:"id,omitempty"`
		Payload json.RawMessage `json:"payload"`
		Project string          `json:"project,omitempty"`
		By      string          `json:"by,omitempty"`
	}{ID: id, Project: project, By: by}, value))
}

func (o *output) id(id string) error {
	if o.json {
		return o.object(map[string]string{"id": id})
	}
	return o.line("%s", id)
}

// preview returns the start of a payload, on one line.
func preview(value []byte, binary bool) string {
	if binary {
		return fmt.Sprintf("(%s)", words.Count(base64.RawStdEncoding.DecodedLen(len(bytes.Trim(value, `"=`))), "byte"))
	}
	return words.Shorten(strings.Join(strings.Fields(string(value)), " "))
}
