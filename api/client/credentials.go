package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/busq/busq/api/wire"
)

const (
	// maxTokenChanges bounds how often one call is repeated with another token.
	maxTokenChanges = 3
	// rereadInterval is how often a call that waits for a rotated token's new secret asks for it.
	rereadInterval = 200 * time.Millisecond
	// leastRereadPatience is how long it does so on a new client.
	leastRereadPatience = 2 * time.Second
)

// credentials hold the client's token, and read it again when a node refuses it.
type credentials struct {
	// source is nil if the token is fixed.
	source func() (string, error)
	// header is the value of the Authorization header.
	header atomic.Pointer[string]
	// reading lets one caller at a time use the source.
	reading     sync.Mutex
	firstReadAt time.Time
}

// init chooses the token's source, and reads it.
func (c *credentials) init(config Config) error {
	file := config.TokenFile
	token := config.Token
	c.source = config.TokenSource
	c.firstReadAt = time.Now()
	switch {
	case c.source != nil && file != "", token != "" && (c.source != nil || file != ""):
		return errors.New("give only one of Token, TokenFile and TokenSource")
	case c.source == nil && file == "" && token == "":
		token = strings.TrimSpace(os.Getenv("BUSQ_TOKEN"))
		file = os.Getenv("BUSQ_TOKEN_FILE")
	}
	if token == "" && file != "" {
		c.source = func() (string, error) {
			content, err := os.ReadFile(file)
			return strings.TrimPrefix(string(content), "\ufeff"), err
		}
	}
	if c.source == nil {
		return c.set(token)
	}
	return c.read()
}

func (c *credentials) read() error {
	token, err := c.source()
	if err != nil {
		return fmt.Errorf("cannot read the token: %w", err)
	}
	if strings.TrimSpace(token) == "" {
		return errors.New("no token: its file or source is empty")
	}
	return c.set(token)
}

func (c *credentials) set(token string) error {
	token = strings.TrimSpace(token)
	if token == "" {
		return errors.New("no token: set BUSQ_TOKEN")
	}
	if !fitsHeader(token) {
		return errors.New("the token may not contain control characters")
	}
	c.header.Store(new("Bearer " + token))
	return nil
}

func (c *credentials) authorization() string { return *c.header.Load() }

// replace reports whether the client has another token than one that was refused. It asks the source unless another call
// has already got one.
func (c *credentials) replace(refused string) (replaced bool, err error) {
	c.reading.Lock()
	defer c.reading.Unlock()
	if c.source != nil && c.authorization() == refused {
		err = c.read()
	}
	return c.authorization() != refused, err
}

// renewToken handles a 401 for a call's latest attempt. It returns nil if the call should be made
// again, which is then with another token.
func (c *Client) renewToken(ctx context.Context, call *call, failure *Error) error {
	var why wire.Unauthorized
	_ = json.Unmarshal(failure.Details, &why) // Most refusals have no details.
	// Whoever rotated the token may still be writing the new secret to its file. A client that has only just started more
	// likely has a stale file, and does not wait for long.
	patience := min(cmp.Or(call.retryFor, c.retryFor), leastRereadPatience+time.Since(c.credentials.firstReadAt))
	giveUpAt := time.Now().Add(patience)
	replaced, err := c.credentials.replace(call.authorization)
	for why.Rotated && !replaced && c.credentials.source != nil && c.open.Err() == nil && time.Now().Before(giveUpAt) {
		if err := sleep(ctx, rereadInterval); err != nil {
			return fmt.Errorf("%w, after %w", err, failure)
		}
		replaced, err = c.credentials.replace(call.authorization)
	}
	call.tokenChanges++
	switch {
	case err != nil:
		return fmt.Errorf("%w; %w", failure, err)
	case !replaced, why.Sent, call.tokenChanges > maxTokenChanges:
		return failure
	case call.mayHaveApplied() && call.key != "" && !why.Rotated:
		// Idempotency keys belong to a token, so another token's repeat could store a message twice.
		return call.finalError(failure)
	default:
		return nil
	}
}
