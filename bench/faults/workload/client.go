package workload

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/busq/busq/api/wire"
	"github.com/busq/busq/bench/faults/check"
	"github.com/busq/busq/bench/harness/rest"
)

// A client stays with one node until a call to it fails, so that some clients are on each side of a partition.
type client struct {
	lane     *Lane
	random   *rand.Rand
	url      string
	patience time.Duration
}

func (l *Lane) newClient() *client {
	c := &client{lane: l, random: rand.New(rand.NewPCG(l.random.Uint64(), l.random.Uint64()))}
	// The longest patience outlasts a node's wait for a leader.
	c.patience = pick(c.random, 500*time.Millisecond, 2*time.Second, 6*time.Second)
	c.changeNode()
	return c
}

func (c *client) changeNode() { c.url = pick(c.random, c.lane.target.URLs...) }

// sendOnce sends a request to the client's node, and waits for the answer as long as the client's patience lasts.
func (c *client) sendOnce(ctx context.Context, request rest.Request, answer any) error {
	ctx, cancel := context.WithTimeout(ctx, c.patience)
	defer cancel()
	return c.lane.target.API.Do(ctx, c.url, request, answer)
}

// retryingClient returns a client that repeats every call until it is answered.
func (l *Lane) retryingClient() *client { return &client{lane: l} }

// call sends a request once or, if it has a key, until it is answered. An error is a refusal that no fault explains.
func (c *client) call(ctx context.Context, request rest.Request, answer any) (check.Call, error) {
	call := check.Call{Span: check.Span{Start: Now()}, Outcome: check.Refused}
	retries := request.Key != "" || c.url == ""
	var err error
	if retries {
		err = c.lane.retry(ctx, request, answer)
	} else {
		err = c.sendOnce(ctx, request, answer)
	}
	call.End = Now()
	switch {
	case err == nil:
		call.Outcome = check.Answered
		return call, nil
	case retries && ctx.Err() != nil:
		call.Outcome = check.Unknown // An earlier attempt may have taken effect, whatever the last one was told.
		return call, errors.Join(ctx.Err(), err)
	case rest.Unknown(err):
		call.Outcome = check.Unknown
	case !rest.NotApplied(err):
		return call, fmt.Errorf("%v: %w", request, err)
	}
	c.changeNode()
	return call, nil
}

func (c *client) sometimesKeyed(request rest.Request) rest.Request {
	if c.random.IntN(2) == 0 {
		return c.lane.keyed(request)
	}
	return request
}

// pushNewOptions pushes a batch with options that the last release lacks. Until the format has risen, a node of that release
// refuses them as unknown, and the leader as needing an upgrade. Once such a push has succeeded, every call of this build works.
func (c *client) pushNewOptions(ctx context.Context, batch wire.Batch, answer any) (check.Call, error) {
	request := rest.Post("/v1/queues", batch)
	if c.lane.target.Upgraded {
		return c.call(ctx, c.sometimesKeyed(request), answer)
	}
	// With a key, the refusal of a repeat would not show that the first try can have no effect.
	call, err := c.call(ctx, request, answer)
	return call, except(err, wire.CodeInvalidRequest, wire.CodeUpgradeNeeded)
}

// except returns an error, unless it has one of some codes.
func except(err error, expected ...wire.Code) error {
	if slices.Contains(expected, rest.Code(err)) {
		return nil
	}
	return err
}

// pickShared is pickRecent for a list that the lane's clients share, and that may be empty.
func pickShared[T any](c *client, list *[]T) (item T, found bool) {
	c.lane.mu.Lock()
	defer c.lane.mu.Unlock()
	if len(*list) == 0 {
		return item, false
	}
	return pickRecent(c.random, *list), true
}

// read lists a whole queue. It returns nil if a page was not answered.
func (c *client) read(ctx context.Context, queue string) (*check.Read, error) {
	read := &check.Read{Span: check.Span{Start: Now()}, Queue: c.lane.subject(queue)}
	for after := ""; ; {
		var page wire.MessagePage
		call, err := c.call(ctx, rest.Get(c.lane.path(queue)+"/messages?max=1000"+after), &page)
		if call.Outcome != check.Answered {
			return nil, err
		}
		messages, err := identify(page.Messages)
		read.Messages = append(read.Messages, messages...)
		read.End = call.End
		if err != nil || page.Next == nil {
			return read, err
		}
		after = "&after=" + *page.Next
	}
}

// readInto reads the queues in turn, and records the reads that were answered.
func (c *client) readInto(ctx context.Context, reads *[]check.Read, queues ...string) error {
	for _, queue := range queues {
		read, err := c.read(ctx, queue)
		if err != nil {
			return err
		}
		if read != nil {
			record(c.lane, reads, *read)
		}
	}
	return nil
}

func identify(messages []wire.Message) ([]check.Message, error) {
	var all []check.Message
	for _, m := range messages {
		identified, err := check.Identify(m)
		if err != nil {
			return nil, err
		}
		all = append(all, identified)
	}
	return all, nil
}

// draft gives a message the payload that its name stands for.
func (l *Lane) draft(queue, name string) wire.Draft {
	draft := wire.Draft{Subject: l.subject(queue)}
	payload := any(name)
	if bytes := check.Payload(name); bytes != nil {
		draft.Binary = true
		payload = bytes
	}
	draft.Payload, _ = json.Marshal(payload) // A string or bytes can always be encoded.
	return draft
}

// batch drafts count messages of the given kinds.
func (c *client) batch(queue string, count int, kinds ...string) (names []string, _ rest.Request) {
	var batch wire.Batch
	for range count {
		name := c.lane.unique(pick(c.random, kinds...))
		names = append(names, name)
		batch.Messages = append(batch.Messages, c.lane.draft(queue, name))
	}
	return names, rest.Post("/v1/queues", batch)
}
