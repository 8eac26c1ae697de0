package client

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/busq/busq/api/wire"
)

// maxAnswerBytes is well above the 8 MiB of payloads that an answer holds.
const maxAnswerBytes = 64 << 20

// answerBuffers holds the buffers that answers are read into. Decoding copies all that it keeps.
var answerBuffers = sync.Pool{New: func() any { return new(bytes.Buffer) }}

// read decodes an answer into result. It trusts the answer only if that is whole and comes from busq, not from a proxy.
func (a *attempt) read(response *http.Response, result any) *Error {
	call := a.call
	body := answerBody{Reader: response.Body, attempt: a}
	kind, _, _ := strings.Cut(response.Header.Get("Content-Type"), ";")
	if call.stream != nil && response.StatusCode == http.StatusOK && kind == call.streamType {
		call.repeat = ifUnsent // a repeat would deliver the start of the stream twice
		if err := call.stream(body); err != nil {
			return networkFailure(a.node, err)
		}
		return nil
	}

	if list, ok := result.(*messageList); ok {
		list.clock = answerClock{date: response.Header.Get("Date"), receivedAt: time.Now()}
	}
	buffer := answerBuffers.Get().(*bytes.Buffer)
	defer answerBuffers.Put(buffer)
	buffer.Reset()
	_, err := buffer.ReadFrom(http.MaxBytesReader(nil, io.NopCloser(body), maxAnswerBytes))
	text := buffer.Bytes()
	switch {
	case response.StatusCode >= http.StatusMultipleChoices:
		return refusal(a.node, response, kind, text)
	case err != nil:
		return networkFailure(a.node, err)
	case call.stream == nil && result == nil && response.StatusCode == http.StatusNoContent:
		return nil
	case result == nil || !bytes.Contains(text, []byte(call.expect)) || decode(text, result) != nil:
		return foreign(a.node, response)
	}
	return nil
}

// refusal returns the error that an answer with a status of 300 or more stands for.
func refusal(from *node, response *http.Response, kind string, body []byte) *Error {
	failure := &Error{}
	if kind != wire.ProblemContentType || decode(body, failure) != nil || failure.Code == "" {
		failure = foreign(from, response)
	}
	failure.Status = response.StatusCode
	// A node reports a body that stopped arriving as invalid, but the fault is the network's, so a repeat may succeed.
	bodyStopped := strings.HasPrefix(failure.Detail, "the body stalled") ||
		strings.HasPrefix(failure.Detail, "the body broke off")
	if failure.Code == codeInvalidRequest && bodyStopped {
		failure.Code = codeUnavailable
	}
	if seconds, err := strconv.Atoi(response.Header.Get("Retry-After")); err == nil {
		failure.retryAfter = time.Duration(seconds) * time.Second
	}
	return failure
}

// foreign returns the error for an answer that came from a proxy, or was cut short. Only a refusal of the request's
// size is final. A proxy's other errors may pass, so the call is repeated.
func foreign(from *node, response *http.Response) *Error {
	failure := &Error{
		Status: response.StatusCode,
		Detail: fmt.Sprintf("%s answered %s, which is not an answer of busq's", from.url, response.Status),
	}
	switch status := response.StatusCode; {
	case status == http.StatusRequestEntityTooLarge, status == http.StatusRequestHeaderFieldsTooLarge:
		failure.Code = codeTooLarge
		failure.Detail = fmt.Sprintf("a proxy at %s answered %s; send less at once, or raise its limit", from.url,
			response.Status)
	case status == http.StatusTooManyRequests:
		failure.Code = codeOverloaded
	case status < http.StatusMultipleChoices, status >= http.StatusInternalServerError:
		failure.Code = codeOutcomeUnknown // nothing says how far the call got
	default:
		failure.foreign = true
	}
	return failure
}
