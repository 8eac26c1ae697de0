package client

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/go-json-experiment/json/jsontext"
)

// ReleaseOptions are the options of a release.
type ReleaseOptions struct {
	// Delay is how long the messages wait before they are ready again. Nil leaves that to the queue's policy.
	Delay *time.Duration
	// At is when they are ready again by the cluster's clock, in place of Delay.
	At time.Time
	// Reason shows in peeks and in history.
	Reason string
	// Dead sets the messages aside until they are redriven.
	Dead bool
	// Uncounted gives the attempt back, for work that was postponed or interrupted rather than failed.
	Uncounted bool
}

// A settlement is the body of a delete, an extend or a release.
type settlement struct {
	Receipts []string       `json:"receipts"`
	Reason   string         `json:"reason,omitempty"`
	Dead     bool           `json:"dead,omitzero"`
	Progress jsontext.Value `json:"progress,omitzero"`
}

// Delete finishes locked messages. If some receipts no longer hold, the others still take effect, and the error is
// [ErrLockLost] with those in its Failed field. The same goes for Extend and Release.
func (c *Client) Delete(ctx context.Context, receipts ...string) error {
	return c.jobs.settle(ctx, receipts, func() error { return c.mergeDelete(ctx, receipts) })
}

func (c *Client) mergeDelete(ctx context.Context, receipts []string) error {
	if c.merging && len(receipts) == 1 {
		if _, err := c.deletes.do(ctx, receipts[0]); !errors.Is(err, errCallAlone) {
			return err
		}
	}
	return c.delete(ctx, receipts)
}

func (c *Client) delete(ctx context.Context, receipts []string) error {
	_, err := c.settle(ctx, &call{path: "/v1/locks/delete"}, settlement{Receipts: receipts})
	return err
}

// Extend gives locks a new lease, counted from now, and returns when it ends. A lease of 0 means 10 minutes.
func (c *Client) Extend(ctx context.Context, lease time.Duration, receipts ...string) (time.Time, error) {
	return c.settle(ctx, &call{path: "/v1/locks/extend", query: query("").duration("lease", lease)},
		settlement{Receipts: receipts})
}

// Release gives locked messages back to their queues.
func (c *Client) Release(ctx context.Context, options ReleaseOptions, receipts ...string) error {
	for _, j := range c.jobs.find(ctx, receipts) {
		j.flushProgress()
	}
	return c.jobs.settle(ctx, receipts, func() error { return c.release(ctx, options, receipts) })
}

func (c *Client) release(ctx context.Context, options ReleaseOptions, receipts []string) error {
	release := &call{path: "/v1/locks/release"}
	if options.Delay != nil {
		release.query = release.query.text("delay", roundUp(*options.Delay).String())
	}
	release.query = release.query.time("at", options.At)
	if options.Uncounted {
		release.query = release.query.text("count", "false")
	}
	_, err := c.settle(ctx, release, settlement{Receipts: receipts, Reason: options.Reason, Dead: options.Dead})
	if release.mayHaveApplied() && errors.Is(err, ErrLockLost) {
		// Most likely the attempt that got no answer released them. Either way they are no longer held.
		if options.Dead {
			return &Error{Code: codeOutcomeUnknown, Detail: "the messages are no longer locked, but may not be dead"}
		}
		return nil
	}
	return err
}

func (c *Client) settle(ctx context.Context, call *call, body settlement) (time.Time, error) {
	call.method = http.MethodPost
	call.body = encode(body)
	call.expect = `"failed"`
	answer, err := fetch[struct {
		Failed      []string  `json:"failed"`
		LockedUntil time.Time `json:"locked_until"`
	}](ctx, c, call)
	if failure, ok := errors.AsType[*Error](err); ok && failure.Code == codeLockLost {
		failure.Failed = body.Receipts
	} else if err == nil && len(answer.Failed) > 0 {
		err = locksLost(answer.Failed, len(body.Receipts))
	}
	return answer.LockedUntil, err
}

func locksLost(failed []string, of int) error {
	return &Error{Code: codeLockLost, Failed: failed, Detail: fmt.Sprintf(
		"%d of %d receipts no longer hold their messages; use a longer lease, or extend it in time", len(failed), of)}
}

// failedReceipts returns the receipts that an error from settle says were lost.
func failedReceipts(err error) []string {
	if failure, ok := errors.AsType[*Error](err); ok {
		return failure.Failed
	}
	return nil
}

func (c *Client) sendDeletes(ctx context.Context, callers []*mergedCaller[string, struct{}]) {
	receipts := make([]string, len(callers))
	for i, caller := range callers {
		receipts[i] = caller.item
	}
	err := c.delete(ctx, receipts)
	failed := failedReceipts(err)
	if err != nil && (len(failed) == 0 || len(callers) == 1) {
		failCallers(callers, err)
		return
	}
	for _, caller := range callers {
		if slices.Contains(failed, caller.item) {
			caller.err = locksLost([]string{caller.item}, 1)
		}
	}
}
