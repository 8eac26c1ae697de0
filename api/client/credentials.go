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
	// rotations counts the calls under way in which the client rotates its own token.
	rotations atomic.Int32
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

// adopt takes the new secret of a token that the client has rotated itself. It waits for a reading of the source, which would
// put the old secret back.
func (c *credentials) adopt(secret string) error {
	c.reading.Lock()
	defer c.reading.Unlock()
	return c.set(secret)
}

// mayChange reports whether the client could yet get another token than one that was refused.
func (c *credentials) mayChange(refused string) bool {
	return c.source != nil || c.rotations.Load() > 0 || c.authorization() != refused
}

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

// renewToken handles a 401 for a call's latest attempt. It returns nil if the call should be made again, with another token.
func (c *Client) renewToken(ctx context.Context, call *call, failure *Error) error {
	var why wire.Unauthorized
	_ = json.Unmarshal(failure.Details, &why) // Most refusals have no details.
	// Whoever rotated the token may still be writing the new secret to its file. A client that has only just started more
	// likely has a stale file, and does not wait for long.
	patience := min(cmp.Or(call.retryFor, c.retryFor), leastRereadPatience+time.Since(c.credentials.firstReadAt))
	giveUpAt := time.Now().Add(patience)
	replaced, err := c.credentials.replace(call.authorization)
	worthWaiting := func() bool {
		return why.Rotated && c.credentials.mayChange(call.authorization) && c.open.Err() == nil && time.Now().Before(giveUpAt)
	}
	for !replaced && worthWaiting() {
		if err := sleep(ctx, rereadInterval); err != nil {
			return fmt.Errorf("%w, after %w", err, failure)
		}
		replaced, err = c.credentials.replace(call.authorization)
	}
	call.tokenChanges++
	repeatable := err == nil && replaced && !why.Sent && call.tokenChanges <= maxTokenChanges
	switch {
	case call.reliesOnKey() && (!repeatable || !why.Rotated):
		// A rotated token keeps its idempotency keys. Any other token has its own, so its repeat could store a message twice.
		return call.finalError(failure)
	case err != nil:
		return fmt.Errorf("%w; %w", failure, err)
	case !repeatable:
		return failure
	default:
		call.authorization = c.credentials.authorization()
		return nil
	}
}
