package post

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/busq/busq/api/client"
	"github.com/busq/busq/cmd/busq/internal/relay"
)

// A Deliverer posts the messages of a loop, and says what becomes of each.
type Deliverer struct {
	Endpoint *Endpoint
	Loop     relay.Loop
	// Report, if set, is told how each request ended. failure is nil if the message was delivered.
	Report func(message client.Message, failure error)
}

// Run delivers messages until ctx ends, or until the options' count is reached.
func (d *Deliverer) Run(ctx context.Context, options client.WorkOptions) error {
	return d.Loop.Each(ctx, options, func(ctx context.Context, message client.Message) relay.Outcome {
		outcome, failure := d.deliver(ctx, message)
		if d.Report != nil {
			d.Report(message, failure)
		}
		return outcome
	})
}

// deliver posts one message. Unless that was delivered, it also returns the outcome's reason as an error.
func (d *Deliverer) deliver(ctx context.Context, message client.Message) (relay.Outcome, error) {
	peer := d.Loop.Flow.Peer(d.Endpoint.Host())
	answer, err := d.Endpoint.post(ctx, message)
	if err != nil && ctx.Err() != nil {
		// The job was cancelled, lost or past its max_run, or the command is ending. That says nothing of the endpoint.
		err = fmt.Errorf("stopped: %w", err)
		return relay.Failed(err.Error()), err
	}
	if err != nil {
		peer.Down(err)
		return relay.Failed(err.Error()), err
	}
	if answer.succeeded() {
		peer.Up()
		return d.conclude(ctx, message, &answer)
	}
	refusal := errors.New(answer.String())
	if answer.status == http.StatusGone {
		peer.Up()
		return relay.Dead(refusal.Error()), refusal
	}
	peer.Down(refusal)
	if wait, asked := answer.retryAfter(time.Now()); asked {
		return relay.Wait(wait, refusal.Error()), refusal
	}
	return relay.Failed(refusal.Error()), refusal
}

// conclude returns the outcome of a message that the endpoint has accepted.
func (d *Deliverer) conclude(ctx context.Context, message client.Message, answer *response) (relay.Outcome, error) {
	if message.ReplyTo == "" {
		return relay.Delivered(), nil
	}
	value, err := answer.answer(d.Endpoint.config.TextAnswers)
	if err == nil {
		return relay.Answered(value), nil
	}
	// The work is done, so it must not be tried again. The asker is told what was wrong with the answer.
	unusable := fmt.Errorf("the endpoint's answer: %w", err)
	d.Loop.Flow.Log.Warn("a request is rejected", "subject", message.Subject, "id", message.ID, "reason", unusable)
	if err := d.Loop.Client.Reject(context.WithoutCancel(ctx), message.ReplyTo, unusable); err != nil {
		return relay.Failed(unusable.Error()), unusable
	}
	return relay.Delivered(), nil
}
