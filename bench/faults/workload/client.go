package lanes

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/busq/busq/api/wire"
	"github.com/busq/busq/bench/faults/internal/judge"
	"github.com/busq/busq/bench/faults/workload"
	"github.com/busq/busq/bench/harness/rest"
)

// A client stays with one node until that fails it, so that some are on each side of a partition.
type client struct {
	lane     *Lane
	random   *rand.Rand
	url      string
	patience time.Duration
}

func (l *Lane) newClient() *client {
	return &client{
		lane: l, random: rand.New(rand.NewPCG(l.random.Uint64(), l.random.Uint64())),
		url: pick(l.random, l.target.URLs...), patience: pick(l.random, 500*time.Millisecond, 2*time.Second, 6*time.Second),
	}
}

// insistentClient repeats every call until it is answered.
func (l *Lane) insistentClient() *client { return &client{lane: l} }

// call sends a request once or, if it has a key, until it is answered. An error is a refusal that no fault explains.
func (c *client) call(ctx context.Context, request rest.Request, answer any) (judge.Call, error) {
	call := judge.Call{Span: judge.Span{Start: workload.Now()}, Outcome: judge.Refused}
	insists := request.Key != "" || c.url == ""
	var err error
	if insists {
		err = c.lane.insist(ctx, request, answer)
	} else {
		attempt, cancel := context.WithTimeout(ctx, c.patience)
		err = c.lane.target.API.Do(attempt, c.url, request, answer)
		cancel()
	}
	call.End = workload.Now()
	switch {
	case err == nil:
		call.Outcome = judge.Answered
		return call, nil
	case insists && ctx.Err() != nil:
		call.Outcome = judge.Unknown // whatever its last attempt was told
		return call, errors.Join(ctx.Err(), err)
	case rest.Unknown(err):
		call.Outcome = judge.Unknown
	case !rest.NotApplied(err):
		return call, fmt.Errorf("%v: %w", request, err)
	}
	c.url = pick(c.random, c.lane.target.URLs...)
	return call, nil
}

func (c *client) sometimesKeyed(request rest.Request) rest.Request {
	if c.random.IntN(2) == 0 {
		return c.lane.keyed(request)
	}
	return request
}

// read lists a whole queue. It gives nil if a page was not answered.
func (c *client) read(ctx context.Context, queue string) (*judge.Read, error) {
	read := &judge.Read{Span: judge.Span{Start: workload.Now()}, Queue: c.lane.subject(queue)}
	for after := ""; ; {
		var page wire.MessagePage
		call, err := c.call(ctx, rest.Get(c.lane.path(queue)+"/messages?max=1000"+after), &page)
		if call.Outcome != judge.Answered {
			return nil, err
		}
		messages, err := identify(page.Messages)
		if read.Messages, read.End = append(read.Messages, messages...), call.End; err != nil || page.Next == nil {
			return read, err
		}
		after = "&after=" + *page.Next
	}
}

// readInto reads the queues in turn, and records the reads that were answered.
func (c *client) readInto(ctx context.Context, reads *[]judge.Read, queues ...string) error {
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

func identify(messages []wire.Message) (_ []judge.Message, err error) {
	identified := make([]judge.Message, len(messages))
	for i := 0; i < len(messages) && err == nil; i++ {
		identified[i], err = judge.Identify(messages[i])
	}
	return identified, err
}

// draft gives a message the payload that its name stands for.
func (l *Lane) draft(queue, name string) wire.Draft {
	draft, payload := wire.Draft{Subject: l.subject(queue)}, any(name)
	if bytes := judge.Payload(name); bytes != nil {
		draft.Binary, payload = true, bytes
	}
	draft.Payload, _ = json.Marshal(payload) // cannot fail
	return draft
}

// batch drafts count messages of the given kinds.
func (c *client) batch(queue string, count int, kinds ...string) (names []string, _ rest.Request) {
	var batch wire.Batch
	for range count {
		name := c.lane.unique(pick(c.random, kinds...))
		names, batch.Messages = append(names, name), append(batch.Messages, c.lane.draft(queue, name))
	}
	return names, rest.Post("/v1/queues", batch)
}
