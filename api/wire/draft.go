package wire

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"unicode/utf8"

	"github.com/busq/busq/log/limits"
)

// A Draft is a message to push. This struct is the one definition of a push's fields, and Validate is the one check
// of them. The query options of a single push, the JSON of a batch, an import and a schedule, and the Go client's
// encoding all follow from it, through DraftFields.
//
// A field is both a query option and a JSON field, unless its `in` tag says "json" (JSON only) or "import" (only in
// the JSON of an import).
type Draft struct {
	Subject string          `json:"subject" in:"json"`
	Payload json.RawMessage `json:"payload" in:"json"`
	// Expiry counts from the push. Nil means the queue's default.
	Expiry *Duration `json:"expiry,omitzero"`
	// Delay is how long the message waits before it is ready.
	Delay Duration          `json:"delay,omitzero"`
	Meta  map[string]string `json:"meta,omitzero" in:"json"`
	// Hops counts the messages that led to this one, so that a loop of programs ends.
	Hops int `json:"hops,omitzero"`
	// Entity is what the message is about. An entity's messages go out one at a time, in push order.
	Entity    string    `json:"entity,omitzero"`
	IfWaiting IfWaiting `json:"if_waiting,omitzero"`
	Priority  int       `json:"priority,omitzero"`
	// At is when the message becomes ready, in place of Delay.
	At Time `json:"at,omitzero"`
	// Binary means that Payload is a JSON string of base64, and that the decoded bytes are stored.
	Binary bool `json:"binary,omitzero"`
	// MaxAttempts and RetryDelay, if set, take the place of those fields of the queue's policy.
	MaxAttempts *int      `json:"max_attempts,omitzero"`
	RetryDelay  *Duration `json:"retry_delay,omitzero"`
	// MaxRun, if set, is the longest that one attempt lasts, in place of the policy's. It may be Never.
	MaxRun *Duration `json:"max_run,omitzero"`
	// Children makes the message wait until at least that many children have been added to it, and all of them have ended.
	Children int `json:"children,omitzero"`
	// Parent, if set, makes the message a child of another.
	Parent *Parent `json:"parent,omitzero"`

	// Dead stores the message as a dead one, and Reason says why it died.
	Dead   bool   `json:"dead,omitzero" in:"import"`
	Reason string `json:"reason,omitzero" in:"import"`
	// Origin is the subject that a binding's copy was pushed to.
	Origin string `json:"origin,omitzero" in:"import"`
	// ExpiresAt is when the message expires, in place of Expiry.
	ExpiresAt Time `json:"expires_at,omitzero" in:"import"`
	// Retrying means that the wait until At, or for Delay, is that of a retry, so the messages behind this one wait too.
	Retrying bool `json:"retrying,omitzero" in:"import"`
	// BeenDead means that the message has been dead before, so that expiry makes it dead again instead of removing it.
	BeenDead bool `json:"been_dead,omitzero" in:"import"`
	// Progress is the JSON that a worker reported last.
	Progress json.RawMessage `json:"progress,omitzero" in:"import"`
}

// IfWaiting says what a push does when its entity already has a waiting message.
type IfWaiting string

// The values of IfWaiting. All but IfWaitingAdd, the default, need an entity.
const (
	IfWaitingAdd     IfWaiting = "add"
	IfWaitingKeep    IfWaiting = "keep"
	IfWaitingReplace IfWaiting = "replace"
)

// Validate returns a *FieldError if no queue would accept the draft's options. It leaves out the subject and the
// payload, whose limits depend on the token and the queue.
func (d *Draft) Validate() error { return d.validate(MaxMetaBytes) }

// ValidateImport is Validate for a message of an import, whose meta may be as large as the attributes of an SQS message.
func (d *Draft) ValidateImport() error { return d.validate(limits.MaxImportedBytes) }

func (d *Draft) validate(maxMetaBytes int) error {
	conditional := d.IfWaiting == IfWaitingKeep || d.IfWaiting == IfWaitingReplace
	switch {
	case d.Expiry != nil && *d.Expiry <= 0:
		return invalidField("expiry", "%q is too short; give at least 1ms, or never", *d.Expiry)
	case d.Expiry != nil && !d.ExpiresAt.IsZero():
		return invalidField("expires_at", "expiry and expires_at both say when the message expires; give one")
	case d.Delay < 0 || d.Delay > MaxDuration:
		return invalidField("delay", "%q is out of range; give 0s to %s", d.Delay, MaxDuration)
	case d.Delay != 0 && !d.At.IsZero():
		return invalidField("at", "at and delay both say when the message is ready; give one")
	case len(d.Entity) > MaxEntityBytes:
		return invalidField("entity", "it has %d bytes; give 1 to %d", len(d.Entity), MaxEntityBytes)
	case !utf8.ValidString(d.Entity):
		return invalidField("entity", "it is not UTF-8; check its percent-encoding")
	case !conditional && d.IfWaiting != "" && d.IfWaiting != IfWaitingAdd:
		return invalidField("if_waiting", "%.40q is not add, keep or replace", d.IfWaiting)
	case conditional && d.Entity == "":
		return invalidField("if_waiting", "%s needs an entity; give one, or use add", d.IfWaiting)
	case d.Priority < 0 || d.Priority > MaxPriority:
		return invalidField("priority", "%d is out of range; give a whole number from 0 to %d", d.Priority, MaxPriority)
	case len(d.Progress) > MaxProgressBytes:
		return invalidField("progress", "it has %d bytes; give JSON of at most %d bytes", len(d.Progress), MaxProgressBytes)
	case d.Children < 0 || d.Children > MaxChildren:
		return invalidField("children", "%d is out of range; give a whole number from 1 to %d", d.Children, MaxChildren)
	case d.Children > 0 && conditional:
		return invalidField("children", "a parent cannot have if_waiting=%s; leave one of them out", d.IfWaiting)
	}
	return cmp.Or(checkRetries(d.MaxAttempts, d.RetryDelay), checkMaxRun(d.MaxRun), CheckHops(d.Hops), checkMeta(d.Meta, maxMetaBytes))
}

// CheckHops returns a *FieldError if a message on the bus or in a queue may not have made that many hops.
func CheckHops(hops int) error {
	switch {
	case hops < 0:
		return invalidField("hops", "%d is negative; give a whole number from 0 to %d", hops, MaxHops)
	case hops > MaxHops:
		return &FieldError{Field: "hops", Code: CodeHopLimit, Reason: fmt.Sprintf(
			"the message has made %d hops and the most is %d, so it was dropped; look for receivers that answer each other",
			hops, MaxHops)}
	}
	return nil
}

// CheckMeta returns a *FieldError if a message on the bus or in a queue may not have that meta.
func CheckMeta(meta map[string]string) error { return checkMeta(meta, MaxMetaBytes) }

func checkMeta(meta map[string]string, maxBytes int) error {
	entries, size := 0, 0
	for name, value := range meta {
		if name == "" {
			return invalidField("meta", "an entry has no name")
		}
		if !utf8.ValidString(name) || !utf8.ValidString(value) {
			return invalidField("meta", "the entry %.40q is not UTF-8; check its percent-encoding", name)
		}
		if !isLinkMeta(name, value) {
			entries++
			size += len(name) + len(value)
		}
	}
	if entries > MaxMetaEntries || size > maxBytes {
		return &FieldError{Field: "meta", Code: CodeTooLarge, Reason: fmt.Sprintf(
			"it is at most %d entries and %d bytes in all; move the rest to the payload", MaxMetaEntries, maxBytes)}
	}
	return nil
}

// StoredPayload returns the bytes that a queue stores: Payload itself, or what it decodes to if Binary is set.
func (d *Draft) StoredPayload() ([]byte, error) {
	if !d.Binary {
		return d.Payload, nil
	}
	data, err := decodeBase64String(d.Payload)
	if err != nil {
		return nil, &FieldError{
			Field: "payload", Code: CodeInvalidPayload,
			Reason: "with binary, it must be a string in standard base64 with padding",
		}
	}
	return data, nil
}

func decodeBase64String(value []byte) ([]byte, error) {
	if len(value) < 2 || value[0] != '"' || value[len(value)-1] != '"' {
		return nil, errors.New("not a JSON string")
	}
	if bytes.IndexByte(value, '\\') < 0 {
		return base64.StdEncoding.AppendDecode(nil, value[1:len(value)-1])
	}
	var data []byte
	err := json.Unmarshal(value, &data)
	return data, err
}

// BinaryPayload returns bytes in the form that Payload has when Binary is set.
func BinaryPayload(data []byte) json.RawMessage {
	text := make([]byte, 0, base64.StdEncoding.EncodedLen(len(data))+2)
	text = append(text, '"')
	text = base64.StdEncoding.AppendEncode(text, data)
	return append(text, '"')
}

// A FieldError says why the value of one field or option is refused.
type FieldError struct {
	Field  string
	Code   Code
	Reason string
}

func invalidField(field, format string, args ...any) error {
	return &FieldError{Field: field, Code: CodeInvalidRequest, Reason: fmt.Sprintf(format, args...)}
}

func (e *FieldError) Error() string { return e.Field + ": " + e.Reason }

// Unwrap returns the error as a *Problem.
func (e *FieldError) Unwrap() error { return NewProblem(e.Code, e.Error()) }
