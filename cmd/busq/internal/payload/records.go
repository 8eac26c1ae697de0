package payload

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/busq/busq/api/client"
	"github.com/busq/busq/api/wire"
	"github.com/busq/busq/bus/subject"
	"github.com/busq/busq/cmd/busq/internal/failure"
)

// MaxRecordBytes bounds a line of an export. It has room for the largest payload with every character escaped, and for
// the other fields.
const MaxRecordBytes = 3 * wire.MaxQueuePayloadBytes

// A record is one line of an export: a message as the API imports it. An import ignores the id, which tells the user
// where an export that was cut short got to.
type record struct {
	wire.Draft
	ID string `json:"id"`
}

// waitingParentReason is the reason of a waiting parent in an export. An import gives new ids and starts no tree, so the
// parent is written as dead: it then neither runs before its children nor vanishes.
const waitingParentReason = "exported while it waited for its children"

// WaitsForChildren reports whether a message of a peek is a parent that still waits.
func WaitsForChildren(m client.Message) bool {
	return m.Children != nil && m.State == string(wire.StateDelayed) && m.ReadyAt.IsZero()
}

func recordOf(m client.Message) record {
	r := record{ID: m.ID}
	r.Subject = m.Subject
	r.Payload = []byte(m.Payload)
	r.Binary = m.Binary
	r.Meta = m.Meta
	r.Entity = m.Entity
	r.Priority = m.Priority
	r.Origin = m.Origin
	r.At.Time = m.ReadyAt
	r.Retrying = m.Retrying
	r.BeenDead = m.BeenDead
	r.MaxAttempts = m.MaxAttempts
	r.RetryDelay = m.RetryDelay
	r.MaxRun = m.MaxRun
	r.Progress = []byte(m.LastProgress)
	if m.State == string(wire.StateDead) {
		r.Dead = true
		r.Reason = m.Reason
	}
	if WaitsForChildren(m) {
		r.Dead = true
		r.Reason = waitingParentReason
	}
	if m.ExpiresAt != nil {
		r.ExpiresAt.Time = *m.ExpiresAt
	} else {
		// With no expiry of its own, the message would get the default of the queue that imports it.
		r.Expiry = new(wire.Never)
	}
	return r
}

// AppendRecords appends the line of an export for each message. No line has a line break inside it.
func AppendRecords(text []byte, messages []client.Message) []byte {
	var current record
	fields := FieldsOf(&current)
	for _, message := range messages {
		current = recordOf(message)
		separator := `{"`
		for _, field := range fields {
			name := field.Name
			value := field.Get()
			if value == nil {
				continue
			}
			if field.IsPayload() && bytes.ContainsAny(value, "\r\n") {
				name = TextField
				value = Encode(string(value))
			}
			text = append(text, separator+name+`":`...)
			text = append(text, value...)
			separator = `,"`
		}
		text = append(text, "}\n"...)
	}
	return text
}

// EachRecord reads an export. It calls visit with the number, the size and the message of each line that is not blank.
func EachRecord(input io.Reader, visit func(line, size int, draft wire.Draft) error) error {
	var current record
	fields := FieldsOf(&current)
	decoder := new(jsontext.Decoder)
	scanner := lineScanner(input, MaxRecordBytes)
	line := 0
	for scanner.Scan() {
		line++
		text := bytes.Trim(bytes.TrimPrefix(scanner.Bytes(), byteOrderMark), jsonSpace)
		if len(text) == 0 {
			continue
		}
		current = record{}
		if err := readRecord(text, fields, decoder); err != nil {
			return failure.Usage("line %d: %v", line, err)
		}
		if err := visit(line, len(text), current.Draft); err != nil {
			return err
		}
	}
	if errors.Is(scanner.Err(), bufio.ErrTooLong) {
		return failure.New(wire.CodeTooLarge, "line %d: a line is at most %d MiB", line+1, MaxRecordBytes>>20)
	}
	return scanner.Err()
}

func readRecord(text []byte, fields Fields, decoder *jsontext.Decoder) error {
	const want = "each line is one object, as 'busq queue export' writes it"
	switch {
	case !utf8.Valid(text):
		return errors.New("not UTF-8; save the file as UTF-8")
	case !jsontext.Value(text).IsValid(AllowRepeatedNames):
		return fmt.Errorf("not one JSON value (%s); %s", describeSyntaxError(text), want)
	case text[0] != '{':
		return errors.New(want + "; for a file of payloads, use 'busq push --file'")
	}
	// The text is valid, so the decoder cannot fail.
	decoder.Reset(bytes.NewBuffer(text), AllowRepeatedNames)
	_, _ = decoder.ReadToken()
	seen := make([]string, 0, len(fields))
	for decoder.PeekKind() == '"' {
		name, _ := decoder.ReadToken()
		field, err := fields.Named(name.String())
		if err != nil {
			return err
		}
		if slices.Contains(seen, field.Name) {
			return fmt.Errorf("%s is given twice", field.Name)
		}
		seen = append(seen, field.Name)
		value, _ := decoder.ReadValue()
		if err := field.Set(value); err != nil {
			return err
		}
	}
	return nil
}

// CheckDraft checks the parts of a message that its own Validate leaves out: the subjects and the payload. It returns
// the size of the payload as a queue stores it.
func CheckDraft(draft *wire.Draft) (size int, err error) {
	if draft.Subject == "" {
		return 0, errors.New("subject is missing")
	}
	if err := subject.Check(draft.Subject); err != nil {
		return 0, err
	}
	if draft.Origin != "" {
		if err := subject.Check(draft.Origin); err != nil {
			return 0, fmt.Errorf("origin: %w", err)
		}
	}
	if draft.Parent != nil && draft.Parent.ID == "" {
		return 0, errors.New("parent: give the id of a stored message, as a string; a file has no positions")
	}
	if draft.Payload == nil {
		return 0, errors.New("payload is missing; for no data, write null")
	}
	stored, err := draft.StoredPayload()
	return len(stored), err
}
