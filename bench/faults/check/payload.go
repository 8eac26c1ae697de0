package check

import (
	"bytes"
	"math/rand/v2"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/busq/busq/api/wire"
)

// A message's name starts with its kind, which fixes its payload.
const (
	// A Text message's payload is its name, as a JSON string.
	Text = "text"
	// The other kinds are binary: the name, a zero byte and noise. LargeBytes exceeds the default max_payload.
	Bytes      = "bytes"
	LargeBytes = "large"
)

// Payload returns the payload of a binary message, or nil for a Text message.
func Payload(name string) []byte {
	var noise []byte
	switch {
	case strings.HasPrefix(name, Bytes):
		noise = make([]byte, 500)
	case strings.HasPrefix(name, LargeBytes):
		noise = make([]byte, wire.MaxPayloadBytes)
	default:
		return nil
	}
	var seed [32]byte
	copy(seed[:], name)
	_, _ = rand.NewChaCha8(seed).Read(noise) // This read never fails.
	return append([]byte(name+"\x00"), noise...)
}

// Identify finds a message's name in its payload, and checks every byte of the payload.
func Identify(m wire.Message) (Message, error) {
	var name string
	var payload []byte
	var err error
	if m.Binary {
		err = json.Unmarshal(m.Payload, &payload)
		before, _, _ := bytes.Cut(payload, []byte{0})
		name = string(before)
	} else {
		err = json.Unmarshal(m.Payload, &name)
	}
	if err != nil || !strings.HasPrefix(name, Text) && !m.Binary || !bytes.Equal(payload, Payload(name)) {
		return Message{}, broken("the payload of %s came out changed: %.60s", m.ID, m.Payload)
	}
	return Message{
		Name: name, ID: m.ID, State: string(m.State), Entity: m.Entity, Priority: m.Priority,
		Origin: m.Origin, FirstID: m.FirstID, Reason: m.Reason, By: m.By,
	}, nil
}
