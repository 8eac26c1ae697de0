package rest

import (
	"bytes"
	"errors"
	"io"
	"net/http"
	"os"
	"time"

	"github.com/busq/busq/api/server/codec"
	"github.com/busq/busq/api/wire"
	"github.com/busq/busq/log/problem"
	"github.com/busq/busq/queue"
)

const (
	// bufferGrowth is the factor by which the buffer grows for a body of unknown length.
	bufferGrowth = 4
	// progressBytes is how much of a body must arrive within each StallTimeout.
	progressBytes = 16 << 10
	// paddingBytes leaves room for white space around the largest payload.
	paddingBytes = 64 << 10
	// maxDiscardedBytes is how much of a refused body is read, so that its sender gets to see the refusal.
	maxDiscardedBytes = 128 << 20
)

var byteOrderMark = []byte("\xef\xbb\xbf")

// readBody reads the body to its end, even where the route takes no body: only then
// does net/http notice a caller hanging up.
func (c *Call) readBody() error {
	length := c.Request.ContentLength
	if length == 0 {
		return nil
	}
	limit := int64(wire.MaxBodyBytes)
	if payloadBytes := c.endpoint.payloadBytes(); payloadBytes > 0 {
		limit = int64(payloadBytes) + paddingBytes
	}
	if length > limit {
		return c.bodyTooLarge()
	}
	known := length > 0
	if !known {
		length = limit
	}
	// The first part is read before any memory is reserved, so that an upload that never begins holds little. Each
	// buffer has a spare byte, so that a read can find the body's end, or find that it is too long.
	first := min(length, queue.SmallBodyBytes)
	body := make([]byte, 0, first+1)
	reader := c.bodyReader()
	for {
		n, err := reader.Read(body[len(body):cap(body)])
		body = body[:len(body)+n]
		switch {
		case int64(len(body)) > length:
			return c.bodyTooLarge()
		case errors.Is(err, io.EOF):
			c.Admission.BodyRead(cap(body))
			c.Body = body
			c.signedBody = body
			c.bodyRead = true
			if !c.Flag("binary", false) {
				c.Body = bytes.TrimPrefix(body, byteOrderMark)
			}
			return c.refuseStrayBody()
		case errors.Is(err, os.ErrDeadlineExceeded):
			c.bodyRead = true
			return problem.Invalid("the body stalled after %d bytes; send at least %d KiB every %s", len(body),
				progressBytes>>10, StallTimeout)
		case err != nil:
			c.bodyRead = true
			return problem.Invalid("the body broke off after %d bytes: %v", len(body), err)
		case len(body) < cap(body):
			continue
		case int64(len(body)) == first+1:
			reader.extend(2 * StallTimeout) // allows for the wait for memory
			if err := c.Admission.AwaitBody(c.Ctx, int(length)); err != nil {
				return err
			}
			reader.extend(StallTimeout)
		}
		next := length
		if !known {
			next = min(int64(len(body))*bufferGrowth, length)
		}
		body = append(make([]byte, 0, next+1), body...)
	}
}

// A bodyReader gives a body more time for as long as it makes progress.
type bodyReader struct {
	call *Call
	// sinceExtended counts the bytes read since the deadline last moved.
	sinceExtended int
}

func (c *Call) bodyReader() *bodyReader {
	c.bodyBegun = true
	return &bodyReader{call: c}
}

func (r *bodyReader) Read(into []byte) (int, error) {
	n, err := r.call.Request.Body.Read(into)
	r.sinceExtended += n
	if err == nil && r.sinceExtended >= progressBytes {
		r.extend(StallTimeout)
	}
	return n, err
}

func (r *bodyReader) extend(by time.Duration) {
	r.sinceExtended = 0
	_ = r.call.controller().SetReadDeadline(time.Now().Add(by)) // on failure the next read fails too
}

// expectsUnreadBody reports whether the caller may still be sending a large body.
func (c *Call) expectsUnreadBody() bool {
	length := c.Request.ContentLength
	awaitsContinue := !c.bodyBegun && c.Request.Header["Expect"] != nil
	return c.Request.ProtoMajor == 1 && !c.bodyRead && !awaitsContinue && (length < 0 || length > queue.SmallBodyBytes)
}

// discardBody is called before a refusal is sent. It returns a function to call afterwards, which reads and drops the
// rest of the body. Many clients read nothing until they have sent everything. If the connection were closed first,
// they would see a broken pipe, and would not learn that nothing changed.
func (c *Call) discardBody() (afterAnswer func()) {
	c.Header().Set("Connection", "close")
	_ = c.controller().EnableFullDuplex() // if this fails, net/http closes the connection without reading the rest
	return func() {
		reader := c.bodyReader()
		reader.extend(StallTimeout)
		if err := c.controller().Flush(); err == nil {
			_, _ = io.CopyN(io.Discard, reader, maxDiscardedBytes) // the connection closes whatever the result
		}
	}
}

// refuseStrayBody catches options sent in the body, which would be ignored.
func (c *Call) refuseStrayBody() error {
	if c.endpoint.Traits&(PayloadBody|EnvelopeBody) == 0 && c.HasFields() {
		return problem.Invalid("%s %s takes no body; options go in the query", c.endpoint.Method, c.endpoint.Path)
	}
	return nil
}

// HasFields reports whether the body holds more than "", {} or null, which tools send for no body.
func (c *Call) HasFields() bool {
	body := string(codec.TrimSpace(c.Body))
	return body != "" && body != "{}" && body != "null"
}

// controller returns a controller of net/http's own writer, because Gin's Flush drops errors.
func (c *Call) controller() *http.ResponseController {
	return http.NewResponseController(c.rawWriter())
}

func (c *Call) rawWriter() http.ResponseWriter {
	return c.Writer.(interface{ Unwrap() http.ResponseWriter }).Unwrap()
}

func (c *Call) bodyTooLarge() error {
	if payloadBytes := c.endpoint.payloadBytes(); payloadBytes > 0 {
		return codec.PayloadTooLarge(payloadBytes)
	}
	return problem.New(wire.CodeTooLarge, "a body is at most %d MiB; send smaller batches", wire.MaxBodyBytes>>20)
}
