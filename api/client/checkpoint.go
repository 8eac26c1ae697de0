package client

import (
	"context"
	"fmt"
	"net/http"
	"strconv"
	"time"

	"github.com/busq/busq/api/wire"
)

// A CheckpointWrite stores the next version of one of the token's checkpoints. Unless the checkpoint still has the version
// that was read, nothing is stored, and the error is [ErrChanged].
type CheckpointWrite struct {
	Name string
	// Version is the version that was read, which is 0 for a checkpoint that did not exist. The new version is one higher.
	Version int64
	// Value is any value that encodes as JSON of at most 256 KiB.
	Value any
}

// appendFields appends the version and the value, and the brace that closes their object.
func (w *CheckpointWrite) appendFields(body []byte) ([]byte, error) {
	value, err := encodePayload(w.Value)
	if err != nil {
		return nil, fmt.Errorf("the checkpoint's value: %w", err)
	}
	body = append(body, `"version":`...)
	body = strconv.AppendInt(body, w.Version, 10)
	body = append(body, `,"value":`...)
	body = append(body, value...)
	return append(body, '}'), nil
}

// appendToBatch appends the write as a field of a batch, if there is one.
func (w *CheckpointWrite) appendToBatch(body []byte) ([]byte, error) {
	if w == nil {
		return body, nil
	}
	body = append(body, `,"checkpoint":{"name":`...)
	body = appendString(body, w.Name)
	return w.appendFields(append(body, ','))
}

func checkpointCall(method, name string) *call {
	return &call{method: method, path: "/v1/checkpoints/" + name, invalid: checkSubject(name)}
}

// Checkpoint reads one of the token's checkpoints. One that does not exist has version 0. A program that copies from elsewhere
// stores its position there with each [Batch], and so stores each message once however long it was away.
func (c *Client) Checkpoint(ctx context.Context, name string) (wire.Checkpoint, error) {
	read := checkpointCall(http.MethodGet, name)
	read.expect = `"version"`
	return fetch[wire.Checkpoint](ctx, c, read)
}

// SetCheckpoint stores a checkpoint with no messages. After [ErrOutcomeUnknown], read it to learn whether it was stored.
func (c *Client) SetCheckpoint(ctx context.Context, write CheckpointWrite) error {
	body, err := write.appendFields([]byte("{"))
	if err != nil {
		return err
	}
	put := checkpointCall(http.MethodPut, write.Name)
	put.body = body
	put.repeat = ifUnapplied
	return c.do(ctx, put, nil)
}

// DeleteCheckpoint removes a checkpoint, if it exists. It is the token's own, unless an admin gives another token's id.
func (c *Client) DeleteCheckpoint(ctx context.Context, name, tokenID string) error {
	removal := checkpointCall(http.MethodDelete, name)
	removal.query = query("").text("token", tokenID)
	return c.do(ctx, removal, nil)
}

// Checkpoints lists the checkpoints of all the project's tokens, for an admin.
func (c *Client) Checkpoints(ctx context.Context, page Page) (wire.CheckpointPage, error) {
	return fetch[wire.CheckpointPage](ctx, c, &call{
		method: http.MethodGet, path: "/v1/checkpoints", query: page.query(), expect: `"checkpoints"`,
	})
}

// Detach is [Client.Extend] for messages that were locked with [LockOptions.Run]. They stay locked, and their queue goes on
// without them.
func (c *Client) Detach(ctx context.Context, lease time.Duration, receipts ...string) (time.Time, error) {
	extend := &call{path: "/v1/locks/extend", query: query("").duration("lease", lease).flag("detach", true)}
	return c.settle(ctx, extend, settlement{Receipts: receipts})
}
