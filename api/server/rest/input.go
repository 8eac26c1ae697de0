package rest

import (
	"bytes"
	"time"
	"unicode/utf8"

	"github.com/busq/busq/api/server/codec"
	"github.com/busq/busq/api/wire"
	"github.com/busq/busq/log/problem"
)

// Envelope reads the body as a JSON object, calling read with each field's name.
func (c *Call) Envelope(allowed codec.Fields, read func(r *codec.Reader, field string)) {
	switch {
	case c.Err != nil:
	case len(codec.TrimSpace(c.Body)) == 0:
		c.Fail(problem.Invalid("the body is empty; send a JSON object with %s", allowed))
	case c.compressed():
		c.Fail(problem.Invalid(compressedDetail))
	default:
		c.Fail(codec.Object(codec.Input{Body: c.Body, Skew: c.skew, Sender: c}, allowed, read))
	}
}

// Payload returns the body as a payload of at most limit bytes.
func (c *Call) Payload(limit int) []byte {
	payload, err := codec.Payload(c.Body, c.Flag("text", false), limit)
	if err != nil && c.compressed() {
		err = problem.New(wire.CodeInvalidPayload, compressedDetail)
	}
	c.Fail(err)
	return payload
}

const compressedDetail = "the body is compressed, and busq does not unpack bodies; send it uncompressed, with no Content-Encoding"

// compressed reports whether the body looks compressed. Content-Encoding alone does not decide
// that, since a gateway may unpack a body and leave the header.
func (c *Call) compressed() bool {
	const gzipMagic = "\x1f\x8b"
	coding := c.Request.Header.Get("Content-Encoding")
	return bytes.HasPrefix(c.Body, []byte(gzipMagic)) || coding != "" && coding != "identity" && !utf8.Valid(c.Body)
}

// Decode reads a JSON body into one of package wire's types. A body that contains a message's payload needs Envelope
// instead, which keeps the payload's bytes as they were sent.
func (c *Call) Decode(into any) {
	if c.compressed() {
		c.Fail(problem.Invalid(compressedDetail))
	}
	if c.Err == nil {
		c.Err = codec.Value(c.Body, into)
	}
}

// DurationField checks a duration that Decode has read, and converts it. It returns nil if the field was left out.
func (c *Call) DurationField(name string, d *wire.Duration, allowed codec.Span) *time.Duration {
	if d == nil {
		return nil
	}
	if err := allowed.Check(*d); err != nil {
		c.Fail(problem.Invalid("%s: %v", name, err))
	}
	return new(codec.StoredExpiry(time.Duration(*d)))
}
