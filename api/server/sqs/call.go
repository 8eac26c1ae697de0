package sqs

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"strings"

	"github.com/google/uuid"

	"github.com/busq/busq/api/wire"
	"github.com/busq/busq/queue"
)

const (
	targetHeader = "X-Amz-Target"
	targetPrefix = "AmazonSQS."
	// account stands in every URL and ARN. The project comes from the key.
	account = "000000000000"
)

var (
	jsonType = []string{"application/x-amz-json-1.0"}
	xmlType  = []string{"text/xml"}
)

// A Call is one SQS request being served. The exported fields are set before Handler.Serve.
type Call struct {
	Caller queue.Caller
	// Skew is how far cluster time is ahead of the wall clocks, in milliseconds.
	Skew int64
	// BeginWait admits the call as one that waits, and returns the context to wait under.
	BeginWait func() (context.Context, error)

	request    *http.Request
	id         string
	speaksJSON bool
	signature  signature
	action     string
	input      any
}

// Claims reports whether a request is for the SQS API.
func Claims(r *http.Request) bool {
	if r.Header[targetHeader] != nil {
		return true
	}
	if r.URL.Path != "/" && queueInPath(r.URL.Path) == "" {
		return false
	}
	if hasAction(r.URL.RawQuery) {
		return true
	}
	return r.Method == http.MethodPost && (strings.HasPrefix(r.Header.Get("Authorization"), "AWS") || hasAction(peek(r)))
}

func hasAction(form string) bool {
	return strings.HasPrefix(form, "Action=") || strings.Contains(form, "&Action=")
}

// peek returns the start of a body, and leaves it to be read.
func peek(r *http.Request) string {
	start, _ := io.ReadAll(io.LimitReader(r.Body, queue.SmallBodyBytes)) // the next read fails too
	r.Body = struct {
		io.Reader
		io.Closer
	}{io.MultiReader(bytes.NewReader(start), r.Body), r.Body}
	return string(start)
}

// queueInPath returns the name in /<account>/<name>, or "".
func queueInPath(path string) string {
	digits, name, _ := strings.Cut(strings.Trim(path, "/"), "/")
	if !isDigits(digits) || strings.Contains(name, "/") {
		return ""
	}
	return name
}

func isDigits(text string) bool { return text != "" && strings.Trim(text, "0123456789") == "" }

// NewCall begins to serve a request that Claims accepts.
func NewCall(r *http.Request) *Call {
	c := &Call{request: r, id: uuid.NewString(), speaksJSON: r.Header[targetHeader] != nil}
	if name, ours := strings.CutPrefix(r.Header.Get(targetHeader), targetPrefix); ours && actions[name].serve != nil {
		c.action = name
	}
	return c
}

// Action is one of Actions, or "" if that is not known, or not yet.
func (c *Call) Action() string { return c.action }

// Decode reads the action and its input.
func (c *Call) Decode(body []byte) error {
	if method := c.request.Method; method != http.MethodPost && method != http.MethodGet {
		return invalidAction.fault("an SQS call is a POST or a GET, and this is %.20q", method)
	}
	if c.speaksJSON {
		if c.action == "" {
			return unknownAction(c.request.Header.Get(targetHeader))
		}
		c.input = actions[c.action].newInput()
		return decodeJSON(body, c.input)
	}
	parameters, err := parseForms(c.request.URL.RawQuery, string(body))
	if err != nil {
		return err
	}
	switch name := parameters.child("Action"); {
	case name == nil:
		return missingAction.fault("the request must contain the parameter Action")
	case actions[name.value].serve == nil:
		return unknownAction(name.value)
	default:
		c.action, c.input = strings.Clone(name.value), actions[name.value].newInput()
		return parameters.decode(c.input)
	}
}

func unknownAction(name string) error {
	return invalidAction.fault("the action %.80q is not valid for this endpoint, which serves only SQS", name)
}

// Headers sets those that every answer has, and returns its content type.
func (c *Call) Headers(header http.Header) (contentType []string) {
	header["X-Amzn-Requestid"] = []string{c.id}
	if c.speaksJSON {
		return jsonType
	}
	return xmlType
}

// idempotencyKey is the same in each of an SDK's retries of a call, or is "".
func (c *Call) idempotencyKey() string {
	if id := c.request.Header["Amz-Sdk-Invocation-Id"]; len(id) == 1 && len(id[0]) <= wire.MaxIdempotencyKeyBytes/2 {
		return id[0]
	}
	return ""
}

func (c *Call) queueURL(name string) string {
	scheme := "http://"
	if c.request.TLS != nil || c.request.Header.Get("X-Forwarded-Proto") == "https" {
		scheme = "https://"
	}
	return scheme + c.request.Host + "/" + account + "/" + name
}

func (c *Call) queueARN(name string) string {
	return "arn:aws:sqs:" + c.signature.region + ":" + account + ":" + name
}

// wallTime converts cluster time. Both are in Unix milliseconds.
func (c *Call) wallTime(clusterTime int64) int64 { return clusterTime - c.Skew }
