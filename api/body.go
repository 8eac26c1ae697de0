package api

import (
	"bytes"
	"errors"
	"io"
	"net/http"
	"os"
	"time"

	"github.com/busq/busq/api/wire"
)

const (
	// firstBufferBytes is what a body gets on the word of its Content-Length. More
	// is allocated only as bytes arrive, so a stalled upload holds little.
	firstBufferBytes = 64 << 10
	bufferGrowth     = 4
	// progressBytes must move within each StallTimeout.
	progressBytes = 16 << 10
	// maxPayloadBodyBytes leaves room for white space around the largest payload.
	maxPayloadBodyBytes = wire.MaxPayloadBytes + 64<<10
)

var byteOrderMark = []byte("\xef\xbb\xbf")

// readBody reads to the end, even where the route takes no body: only then
// does net/http notice a caller hanging up.
func (c *call) readBody() error {
	length := c.request.ContentLength
	if length == 0 {
		return nil
	}
	limit, tooLarge := int64(wire.MaxBodyBytes), errBodyTooLarge
	if c.endpoint.traits&payloadBody != 0 {
		limit, tooLarge = maxPayloadBodyBytes, errPayloadTooLarge
	}
	if length > limit {
		return tooLarge
	}
	next := min(length, firstBufferBytes)
	if length < 0 {
		length, next = limit, smallBytes-1
	}

	// Each buffer has a spare byte, in which to see the end or the excess.
	var body []byte
	for progress := 0; ; {
		if len(body) == cap(body) {
			if err := c.hold(next + 1); err != nil {
				return err
			}
			body = append(make([]byte, 0, next+1), body...)
			next = min(next*bufferGrowth, length)
		}
		n, err := c.request.Body.Read(body[len(body):cap(body)])
		body = body[:len(body)+n]
		switch {
		case int64(len(body)) > length:
			return tooLarge
		case err == io.EOF:
			c.body = bytes.TrimPrefix(body, byteOrderMark)
			return c.refuseStrayBody()
		case errors.Is(err, os.ErrDeadlineExceeded):
			return invalid("the body stalled after %d bytes; send at least %d KiB every %s", len(body), progressBytes>>10, StallTimeout)
		case err != nil:
			return invalid("the body broke off after %d bytes: %v", len(body), err)
		case len(body)-progress >= progressBytes:
			progress = len(body)
			_ = c.controller().SetReadDeadline(time.Now().Add(StallTimeout)) // on failure the next read fails too
		}
	}
}

// hold raises the call's share of the bytes in flight to total.
func (c *call) hold(total int64) error {
	if total <= smallBytes {
		return nil
	}
	if err := c.api.admission.reserve(total - c.heldBytes); err != nil {
		return err
	}
	c.heldBytes = total
	return nil
}

// refuseStrayBody catches options sent in the body, which would be ignored.
func (c *call) refuseStrayBody() error {
	if c.endpoint.traits&(payloadBody|envelopeBody) == 0 && c.hasFields() {
		return invalid("%s %s takes no body; options go in the query", c.endpoint.method, c.endpoint.path)
	}
	return nil
}

// hasFields reports whether the body is more than what tools send when there is nothing to say.
func (c *call) hasFields() bool {
	body := string(trimSpace(c.body))
	return body != "" && body != "{}" && body != "null"
}

// controller reaches past Gin's writer, whose Flush drops errors.
func (c *call) controller() *http.ResponseController {
	return http.NewResponseController(c.rawWriter())
}

func (c *call) rawWriter() http.ResponseWriter {
	return c.writer.(interface{ Unwrap() http.ResponseWriter }).Unwrap()
}

var errBodyTooLarge = problem(wire.CodeTooLarge, "a body is at most %d MiB; send smaller batches", wire.MaxBodyBytes>>20)
