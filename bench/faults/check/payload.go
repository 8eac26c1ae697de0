package judge

import (
	"bytes"
	"math/rand/v2"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/busq/busq/api/wire"
)

// A message's name starts with its kind, which fixes its payload.
const (
	// Text is the name as a JSON string.
	Text = "text"
	// Bytes and LargeBytes are the name, a zero and noise. LargeBytes is past the default max_payload.
	Bytes      = "bytes"
	LargeBytes = "large"
)

// Payload returns a message's bytes, or nil if it is text.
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
	_, _ = rand.NewChaCha8(seed).Read(noise) // never fails
	return append([]byte(name+"\x00"), noise...)
}

// Identify finds a message's name in its payload, and checks every byte of that.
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
	return Message{name, m.ID, string(m.State), m.Entity, m.Priority, m.Origin, m.FirstID}, nil
}
