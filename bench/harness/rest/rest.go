// Package rest makes single HTTP calls to busq. Unlike the real client it hides nothing: Do sends a request once,
// and its error says whether the request can have taken effect.
package rest

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/busq/busq/api/wire"
	"github.com/busq/busq/bench/harness"
)

const (
	// attemptTimeout is how long Insist waits for a node, which may be paused, before it asks the next.
	attemptTimeout = 8 * time.Second
	idlePerNode    = 64
)

var errBadAnswer = errors.New("the answer is not what the API describes")

// A Request is one call. Body is sent as JSON unless it is nil, or is bytes.
type Request struct {
	Method, Path string
	Body         any
	Key          string
	// Action is set for a call to the SQS API.
	Action string
	keys   wire.SQSCredentials
}

func (r Request) String() string { return cmp.Or(r.Action, r.Method+" "+r.Path) }

// Get returns a request that reads.
func Get(path string) Request { return Request{Method: http.MethodGet, Path: path} }

// Post returns a request with a body, which may be nil.
func Post(path string, body any) Request {
	return Request{Method: http.MethodPost, Path: path, Body: body}
}

// Delete returns a request that deletes.
func Delete(path string) Request { return Request{Method: http.MethodDelete, Path: path} }

// A Client calls with one token. It is safe for concurrent use.
type Client struct {
	token     string
	transport *http.Transport
}

// New returns a client.
func New(token string) *Client {
	return &Client{token, &http.Transport{MaxIdleConnsPerHost: idlePerNode}}
}

// Close drops the connections that are not in use.
func (c *Client) Close() { c.transport.CloseIdleConnections() }

// Do sends a request to the node at url, and decodes the answer unless that is nil; a *string gets it as text.
// A refusal is a *wire.Problem.
func (c *Client) Do(ctx context.Context, url string, r Request, answer any) error {
	body, raw := r.Body.([]byte)
	if r.Body != nil && !raw {
		var err error
		if body, err = json.Marshal(r.Body); err != nil {
			return err
		}
	}
	request, err := http.NewRequestWithContext(ctx, r.Method, url+r.Path, bytes.NewReader(body))
	if err != nil {
		return err
	}
	request.Header.Set("Authorization", "Bearer "+c.token)
	if r.Action != "" {
		r.sign(request, body)
	} else if r.Key != "" {
		// Under its canonical name, the header would make net/http repeat the request unseen.
		request.Header["idempotency-key"] = []string{r.Key}
	}
	response, err := c.transport.RoundTrip(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if body, err = io.ReadAll(response.Body); err != nil {
		return err
	}
	if response.StatusCode >= http.StatusBadRequest {
		if r.Action != "" {
			return sqsRefusal(response, body)
		}
		problem := new(wire.Problem)
		answer, err = problem, problem
	}
	if text, ok := answer.(*string); ok {
		*text = string(body)
	} else if answer != nil && response.StatusCode != http.StatusNoContent && json.Unmarshal(body, answer) != nil {
		return fmt.Errorf("%w: %v gave %s: %.200s", errBadAnswer, r, response.Status, body)
	}
	return err
}

// Insist tries the nodes in turn until one gives a final answer, so the request must be safe to repeat.
func (c *Client) Insist(ctx context.Context, urls []string, r Request, answer any) (err error) {
	next := rand.IntN(len(urls))
	if late := harness.Await(ctx, func() error {
		attempt, cancel := context.WithTimeout(ctx, attemptTimeout)
		defer cancel()
		next++
		if err = c.Do(attempt, urls[next%len(urls)], r, answer); NotApplied(err) || Unknown(err) {
			return err
		}
		return nil
	}); late != nil {
		return fmt.Errorf("%v: %w", r, late)
	}
	return err
}

// Code is the code of the problem in err, or empty.
func Code(err error) wire.Code {
	if problem, ok := errors.AsType[*wire.Problem](err); ok {
		return problem.Code
	}
	return ""
}

// NotApplied reports a passing failure after which the request certainly has no effect.
func NotApplied(err error) bool {
	failure, ok := errors.AsType[*net.OpError](err)
	code := Code(err)
	return ok && failure.Op == "dial" || code == wire.CodeUnavailable || code == wire.CodeOverloaded || code == wire.CodeDiskFull
}

// Unknown reports a failure after which the request may take effect or not.
func Unknown(err error) bool {
	code := Code(err)
	return err != nil && !NotApplied(err) && !errors.Is(err, errBadAnswer) && (code == "" || code == wire.CodeOutcomeUnknown)
}
