package api

import (
	"net/http"
	"slices"
	"strconv"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/busq/busq/api/wire"
)

// Header values, shared by all answers.
var (
	jsonType    = []string{"application/json"}
	problemType = []string{wire.ProblemContentType}
	noStore     = []string{"no-store"}
)

const (
	// writeBytes is how much of an answer the caller must read in each StallTimeout.
	writeBytes = 256 << 10
	// smallBytes is an answer that a socket takes at once, and so needs no deadline.
	smallBytes = 4 << 10
)

func (c *call) header() http.Header { return c.writer.Header() }

// answer sends what a buffer holds as JSON, and frees it.
func (c *call) answer(status int, body *buffer) error {
	defer body.free()
	c.respond(status, jsonType, body.raw("\n").bytes)
	return nil
}

// answerWith sends a value that holds no payload.
func (c *call) answerWith(status int, value any) error {
	encoded, err := json.Marshal(value, json.Deterministic(true))
	if err != nil {
		return err
	}
	c.respond(status, jsonType, append(encoded, '\n'))
	return nil
}

func (c *call) noContent() error {
	c.begin(http.StatusNoContent, nil)
	return nil
}

// respond sends a whole answer. A failed write means that the caller has gone.
func (c *call) respond(status int, contentType []string, body []byte) {
	c.header()["Content-Length"] = []string{strconv.Itoa(len(body))}
	c.begin(status, contentType)
	if len(body) <= smallBytes {
		_, _ = c.writer.Write(body)
		return
	}
	_, _ = c.Write(body)
}

// begin sends the status and headers.
func (c *call) begin(status int, contentType []string) {
	c.commonHeaders()
	if contentType != nil {
		c.header()["Content-Type"] = contentType
	}
	c.writer.WriteHeader(status)
	c.writer.WriteHeaderNow()
}

func (c *call) commonHeaders() {
	if leader := c.api.node.LeaderURL(); leader != "" {
		c.header()[wire.HeaderLeader] = []string{leader}
	}
	if c.request.Method == http.MethodGet && c.header()["Cache-Control"] == nil {
		c.header()["Cache-Control"] = noStore
	}
}

// Write sends and flushes part of an answer that has begun. It fails when the
// caller has gone or has stopped reading.
func (c *call) Write(data []byte) (written int, err error) {
	controller := c.controller()
	// Under HTTP/2 a deadline left standing would reset an idle stream.
	defer func() { _ = controller.SetWriteDeadline(time.Time{}) }()
	for part := range slices.Chunk(data, writeBytes) {
		if err := controller.SetWriteDeadline(time.Now().Add(StallTimeout)); err != nil {
			return written, err
		}
		n, err := c.writer.Write(part)
		if written += n; err != nil {
			return written, err
		}
	}
	return written, controller.Flush()
}
