package workload

import (
	"context"
	"fmt"

	"github.com/busq/busq/api/wire"
	"github.com/busq/busq/bench/faults/check"
	"github.com/busq/busq/bench/harness/rest"
)

// maxPolls keeps subscriptions short, since it is their start that races with the writers.
const maxPolls = 8

// subscribe makes a subscription, polls it a few times and deletes it. It returns the span of the call that made the
// subscription, and the polls that were answered. A fault ends the subscription early, which is no error.
func (c *client) subscribe(ctx context.Context, project string, options wire.Subscribe) (check.Span, []wire.Poll, error) {
	call := func(request rest.Request, answer any) (check.Call, error) {
		request.Project = project
		call, err := c.call(ctx, request, answer)
		if rest.Code(err) == wire.CodeSubscriptionGone {
			return call, nil
		}
		return call, err
	}
	var subscribed wire.Subscribed
	made, err := call(rest.Post("/v1/subscriptions", options), &subscribed)
	if made.Outcome != check.Answered {
		return made.Span, nil, err
	}
	path := "/v1/subscriptions/" + subscribed.ID
	var polls []wire.Poll
	var cursor uint64
	for range 1 + c.random.IntN(maxPolls) {
		var poll wire.Poll
		polled, err := call(rest.Get(fmt.Sprintf("%s/messages?max=1000&wait=200ms&after=%d", path, cursor)), &poll)
		if err != nil {
			return made.Span, polls, err
		}
		if polled.Outcome != check.Answered {
			break
		}
		polls = append(polls, poll)
		cursor = poll.Cursor
	}
	_, err = call(rest.Delete(path), nil)
	return made.Span, polls, err
}
