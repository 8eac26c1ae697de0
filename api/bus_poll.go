package api

import (
	"bytes"
	"net/http"
	"strconv"

	"github.com/busq/busq/api/wire"
	"github.com/busq/busq/bus"
)

const (
	// maxPollBytes leaves room in an answer for what each message gains on its way out.
	maxPollBytes = wire.MaxBodyBytes - wire.MaxBatch*256
	// spoolBytes is how much of an answer is gathered before it is written.
	spoolBytes = 64 << 10
)

func (a *API) poll(c *call) error {
	poll := bus.Poll{After: c.busCursor("after", c.text("after", "0")), Max: c.limit(wire.DefaultPageSize), MaxBytes: maxPollBytes, Wait: c.wait()}
	if c.wantsStream() {
		return c.resumeStream(c.param(0), poll.After)
	}
	if c.err != nil {
		return c.err
	}
	batch, err := a.bus.Poll(c.ctx, c.busCaller(), c.param(0), poll)
	if err != nil {
		return err
	}
	defer c.admission.Charge(batch.CopiedBytes)()
	out := spool{call: c, buffer: newBuffer(), contentType: jsonType}
	out.raw(`{"messages":[`)
	for i, m := range batch.Messages {
		out.comma(i)
		out.delivery(m)
	}
	out.raw(`],"cursor":`).number(int64(batch.Cursor)).raw(`,"dropped":`).number(int64(batch.Dropped)).raw("}")
	if !c.writer.Written() {
		return c.answer(http.StatusOK, out.buffer)
	}
	defer out.free()
	out.raw("\n")
	if out.flush(); out.err != nil {
		a.bus.Cut(c.busCaller(), c.param(0))
	}
	return out.err
}

func (c *call) busCursor(name, text string) uint64 {
	cursor, err := strconv.ParseUint(text, 10, 64)
	if err != nil {
		c.fail(invalid("%s is %.40q; it must be the cursor of the last answer, or 0 at first", name, text))
	}
	return cursor
}

// A spool writes bus messages in parts. Subscribers share a message's bytes, and
// gathering each answer whole would make one large message as many copies as it
// has readers.
type spool struct {
	*buffer
	call        *call
	contentType []string
	// oneLine turns the line breaks between a payload's tokens into spaces.
	oneLine bool
	err     error
}

func (s *spool) delivery(m bus.Delivery) {
	s.raw(`{"seq":`).number(int64(m.Seq)).raw(",")
	for rest := m.Fields; len(rest) > 0; {
		part := rest[:min(len(rest), spoolBytes)]
		rest = rest[len(part):]
		if len(s.bytes)+len(part) > spoolBytes {
			s.flush()
		}
		s.json(part)
		if s.oneLine {
			blankLineBreaks(s.bytes[len(s.bytes)-len(part):])
		}
	}
	if m.ReplyTo != "" {
		s.raw(`,"reply_to":`).word(m.ReplyTo)
	}
	s.raw("}")
}

// blankLineBreaks leaves strings alone, since JSON has no raw line break in one.
func blankLineBreaks(json []byte) {
	for _, lineBreak := range [...]byte{'\n', '\r'} {
		rest := json
		for at := bytes.IndexByte(rest, lineBreak); at >= 0; at = bytes.IndexByte(rest, lineBreak) {
			rest[at], rest = ' ', rest[at+1:]
		}
	}
}

// flush writes what is gathered, beginning the answer if need be. After a failure
// it only discards.
func (s *spool) flush() {
	if !s.call.writer.Written() {
		s.call.begin(http.StatusOK, s.contentType)
	}
	if s.err == nil && len(s.bytes) > 0 {
		_, s.err = s.call.Write(s.bytes)
	}
	s.bytes = s.bytes[:0]
}
