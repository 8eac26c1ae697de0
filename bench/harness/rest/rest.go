// Package rest is the raw HTTP client of the harness, the fault run and the benchmarks. Unlike the real client it hides
// nothing: Do sends a request once, and its error says whether the request can have taken effect.
package rest

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/busq/busq/api/wire"
)

const (
	// attemptTimeout is how long Retry waits for a node, which may be paused, before it asks the next node.
	attemptTimeout = 8 * time.Second
	retryPause     = 10 * time.Millisecond
	// idleConnectionsPerNode is enough for the heavy load with the most callers to reuse its connections.
	idleConnectionsPerNode = 2000
)

var errBadAnswer = errors.New("the answer is not what the API describes")

// A Request is one HTTP call.
type Request struct {
	Method, Path string
	// Body is sent unchanged if it is a []byte, and otherwise as JSON. A nil Body sends nothing.
	Body any
	// Key is the idempotency key, if the call has one.
	Key string
	// Project is the project to act in. If it is empty, the token's own project is used.
	Project string
	// Token, if set, is sent in place of the client's.
	Token string

	// sqsAction and sqsKeys are set for a call to the SQS API.
	sqsAction string
	sqsKeys   wire.SQSCredentials
}

func (r Request) String() string { return cmp.Or(r.sqsAction, r.Method+" "+r.Path) }

// Get returns a GET request.
func Get(path string) Request { return Request{Method: http.MethodGet, Path: path} }

// Post returns a POST request. The body may be nil.
func Post(path string, body any) Request {
	return Request{Method: http.MethodPost, Path: path, Body: body}
}

// Put returns a PUT request.
func Put(path string, body any) Request {
	return Request{Method: http.MethodPut, Path: path, Body: body}
}

// Delete returns a DELETE request.
func Delete(path string) Request { return Request{Method: http.MethodDelete, Path: path} }

// A BodyReader consumes the body of a successful answer as it arrives.
type BodyReader func(body io.Reader) error

// A Client makes calls with one token. It is safe for concurrent use.
type Client struct {
	token     string
	transport *http.Transport
}

// New returns a client that sends the token. With an empty token, its calls have no Authorization header.
func New(token string) *Client {
	return &Client{token: token, transport: &http.Transport{MaxIdleConnsPerHost: idleConnectionsPerNode}}
}

// Trust makes the client accept only the given certificates for HTTPS. It must be called before the first request.
func (c *Client) Trust(roots *x509.CertPool) {
	c.transport.TLSClientConfig = &tls.Config{RootCAs: roots}
	c.transport.ForceAttemptHTTP2 = true
}

// Close drops the connections that are not in use.
func (c *Client) Close() { c.transport.CloseIdleConnections() }

// Send sends a request to the node at url, and returns the response whatever its status. The caller closes its body.
func (c *Client) Send(ctx context.Context, url string, r Request) (*http.Response, error) {
	body, isBytes := r.Body.([]byte)
	if r.Body != nil && !isBytes {
		encoded, err := json.Marshal(r.Body)
		if err != nil {
			return nil, err
		}
		body = encoded
	}
	request, err := http.NewRequestWithContext(ctx, r.Method, url+r.Path, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	if r.sqsAction != "" {
		r.sign(request, body)
		return c.transport.RoundTrip(request)
	}
	if token := cmp.Or(r.Token, c.token); token != "" {
		request.Header.Set("Authorization", "Bearer "+token)
	}
	if r.Project != "" {
		request.Header.Set(wire.HeaderProject, r.Project)
	}
	if r.Key != "" {
		// If the header had its canonical name, net/http would repeat a failed request without telling the caller.
		request.Header["idempotency-key"] = []string{r.Key}
	}
	return c.transport.RoundTrip(request)
}

// Do sends a request once to the node at url. If the node refuses it, the error is a *wire.Problem.
//
// A successful answer is decoded as JSON into answer, with three exceptions: nil discards the body, a *string receives
// it as text, and a BodyReader reads it.
func (c *Client) Do(ctx context.Context, url string, r Request, answer any) error {
	response, err := c.Send(ctx, url, r)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	refused := response.StatusCode >= http.StatusBadRequest
	if read, streams := answer.(BodyReader); streams && !refused {
		return read(response.Body)
	}
	body, err := io.ReadAll(response.Body)
	if err != nil {
		return err
	}
	decode := func(into any) error {
		if json.Unmarshal(body, into) != nil {
			return fmt.Errorf("%w: %v gave %s: %.200s", errBadAnswer, r, response.Status, body)
		}
		return nil
	}
	text, wantsText := answer.(*string)
	switch {
	case refused && r.sqsAction != "":
		return sqsRefusal(response, body)
	case refused:
		problem := new(wire.Problem)
		return cmp.Or(decode(problem), error(problem))
	case wantsText:
		*text = string(body)
		return nil
	case answer == nil || response.StatusCode == http.StatusNoContent:
		return nil
	default:
		return decode(answer)
	}
}

// Retry sends a request to the nodes in turn until one gives a final answer. The request must be safe to repeat.
func (c *Client) Retry(ctx context.Context, urls []string, r Request, answer any) error {
	for next := rand.IntN(len(urls)); ; next++ {
		attempt, cancel := context.WithTimeout(ctx, attemptTimeout)
		err := c.Do(attempt, urls[next%len(urls)], r, answer)
		cancel()
		if !NotApplied(err) && !Unknown(err) {
			return err
		}
		select {
		case <-ctx.Done():
			return fmt.Errorf("%v: %w", r, errors.Join(ctx.Err(), err))
		case <-time.After(retryPause):
		}
	}
}

// Metric returns the value of one series in a node's metrics. The series is written with its labels, as the node prints it.
func (c *Client) Metric(ctx context.Context, url, series string) (float64, error) {
	var metrics string
	if err := c.Do(ctx, url, Get("/metrics"), &metrics); err != nil {
		return 0, err
	}
	for line := range strings.Lines(metrics) {
		if value, ok := strings.CutPrefix(line, series+" "); ok {
			return strconv.ParseFloat(strings.TrimSpace(value), 64)
		}
	}
	return 0, fmt.Errorf("the metrics of %s lack %s", url, series)
}

// HighestTerm returns the highest Raft term among the nodes. Each election raises it.
func (c *Client) HighestTerm(ctx context.Context, urls []string) (int, error) {
	highest := 0
	for _, url := range urls {
		attempt, cancel := context.WithTimeout(ctx, attemptTimeout)
		term, err := c.Metric(attempt, url, "busq_term")
		cancel()
		if err != nil {
			return 0, err
		}
		highest = max(highest, int(term))
	}
	return highest, nil
}

// Code returns the code of the problem in err, or an empty code if err holds no problem.
func Code(err error) wire.Code {
	if problem, ok := errors.AsType[*wire.Problem](err); ok {
		return problem.Code
	}
	return ""
}

// NotApplied reports whether err is a temporary failure after which the request certainly has no effect.
func NotApplied(err error) bool {
	if failure, ok := errors.AsType[*net.OpError](err); ok && failure.Op == "dial" {
		return true
	}
	code := Code(err)
	return code == wire.CodeUnavailable || code == wire.CodeOverloaded || code == wire.CodeDiskFull
}

// Unknown reports whether err is a failure after which the request may or may not take effect.
func Unknown(err error) bool {
	code := Code(err)
	return err != nil && !NotApplied(err) && !errors.Is(err, errBadAnswer) && (code == "" || code == wire.CodeOutcomeUnknown)
}
