package client_test

import (
	"context"
	"errors"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/busq/busq/api/client"
	"github.com/busq/busq/api/wire"
)

// work runs a worker in the background, and gives its outcome.
func work(
	ctx context.Context, c *client.Client, options client.WorkOptions, handle func(context.Context, client.Message) error,
) <-chan error {
	done := make(chan error, 1)
	go func() { done <- c.Work(ctx, "jobs", options, handle) }()
	return done
}

func TestAWorkerSettlesEachMessageByItsHandlersOutcome(t *testing.T) {
	ctx, c := begin(t)
	must(c.SetPolicy(ctx, wire.Policy{Pattern: "jobs", RetryDelay: new(wire.Duration(time.Hour))}))(t)
	for _, payload := range []string{"succeed", "fail", "panic", "give up"} {
		push(ctx, t, c, "jobs", payload)
	}
	check(t, c.Work(ctx, "jobs", client.WorkOptions{Count: 4, Concurrency: 2},
		func(_ context.Context, message client.Message) error {
			switch string(message.Payload) {
			case `"fail"`:
				return errors.New("printer jammed")
			case `"panic"`:
				panic("out of ink")
			case `"give up"`:
				return client.Dead(errors.New("no such printer"))
			}
			return nil
		}))
	left := map[string]string{}
	for _, message := range must(c.Peek(ctx, "jobs", wire.StateAll, client.Page{}))(t).Messages {
		left[message.Reason] = message.State
	}
	equal(t, left, map[string]string{
		"printer jammed": "delayed", "the handler panicked: out of ink": "delayed", "no such printer": "dead",
	})
}

func TestAWorkerHoldsNoMoreThanItCanRunAndDrainsOnShutdown(t *testing.T) {
	ctx, c := begin(t)
	for i := range 5 {
		push(ctx, t, c, "jobs", i)
	}
	running, stop := context.WithCancel(ctx)
	started := make(chan struct{}, 5)
	finish := make(chan struct{})
	done := work(running, c, client.WorkOptions{Concurrency: 3}, func(ctx context.Context, _ client.Message) error {
		started <- struct{}{}
		<-finish
		return ctx.Err()
	})
	for range 3 {
		receive(ctx, t, started)
	}
	equal(t, counts(ctx, t, c, "jobs"), wire.Counts{Ready: 2, Locked: 3})
	stop()
	close(finish)
	check(t, receive(ctx, t, done))
	equal(t, counts(ctx, t, c, "jobs"), wire.Counts{Ready: 2})
}

func TestAHandlerThatOutlastsTheDrainIsCancelledAndItsMessageReleased(t *testing.T) {
	ctx, c := begin(t)
	id := push(ctx, t, c, "jobs", 1)
	running, stop := context.WithCancel(ctx)
	defer stop()
	check(t, c.Work(running, "jobs", client.WorkOptions{Drain: time.Millisecond},
		func(ctx context.Context, _ client.Message) error {
			stop()
			<-ctx.Done()
			return context.Cause(ctx)
		}))
	released := must(c.Message(ctx, "jobs", id))(t)
	equal(t, released.Reason, client.ErrShutdown.Error())
	equal(t, released.Attempts, 0)
}

func TestAWorkerExtendsItsLeaseAndCancelsTheHandlerOnceItIsLost(t *testing.T) {
	ctx, c := begin(t)
	id := push(ctx, t, c, "jobs", 1)
	cause := make(chan error, 1)
	done := work(ctx, c, client.WorkOptions{Count: 1, Lease: 3 * time.Second}, func(ctx context.Context, _ client.Message) error {
		<-ctx.Done()
		cause <- context.Cause(ctx)
		return ctx.Err()
	})
	for feed := (wire.Events{}); len(feed.Events) == 0 || feed.Events[0].Type != "extended"; {
		feed = must(c.Events(ctx, client.EventsOptions{After: feed.Next, Max: 1, Wait: client.LongPoll}))(t)
	}
	check(t, c.DeleteByID(ctx, "jobs", id, true))
	wantError(t, receive(ctx, t, cause), client.ErrLockLost)
	check(t, receive(ctx, t, done))
}

func TestShutdownEndsAlthoughHandlersHang(t *testing.T) {
	if testing.Short() {
		t.Skip("it waits for the responder's handler for 10 s")
	}
	ctx, c := begin(t)
	id := push(ctx, t, c, "jobs", 1)
	started := make(chan struct{}, 2)
	hang := func() {
		started <- struct{}{}
		<-t.Context().Done()
	}
	running, stop := context.WithCancel(ctx)
	defer stop()
	worked := work(running, c, client.WorkOptions{Drain: time.Millisecond}, func(context.Context, client.Message) error {
		hang()
		return nil
	})
	responder := must(c.Respond(running, client.RespondOptions{Patterns: []string{"hang"}},
		func(context.Context, client.BusMessage) (any, error) {
			hang()
			return 1, nil
		}))(t)
	wantError(t, errorOf(c.Request(ctx, "hang", 1, client.RequestOptions{Timeout: time.Second})), client.ErrTimeout)
	receive(ctx, t, started)
	receive(ctx, t, started)
	stop()
	responded := make(chan error, 1)
	go func() { responded <- responder.Wait() }()
	wantError(t, receive(ctx, t, worked), client.ErrShutdown)
	check(t, receive(ctx, t, responded))
	released := must(c.Message(ctx, "jobs", id))(t)
	equal(t, released.State, "ready")
	equal(t, released.Attempts, 0)
}

func TestAnAnswerThatCannotBeSentRejectsItsRequestAndRepeatsNoJob(t *testing.T) {
	ctx, c := begin(t)
	for _, answer := range []any{math.NaN(), strings.Repeat("x", 2*wire.MaxPayloadBytes)} {
		asked := must(c.Ask(ctx, "jobs", 1, 0, client.PushOptions{}))(t)
		check(t, c.Work(ctx, "jobs", client.WorkOptions{Count: 1}, func(ctx context.Context, message client.Message) error {
			return c.Reply(ctx, message.ReplyTo, answer)
		}))
		wantError(t, errorOf(c.Answer(ctx, asked.ID, 0)), client.ErrRejected)
		equal(t, len(must(c.Peek(ctx, "jobs", wire.StateAll, client.Page{}))(t).Messages), 0)
	}
}

func TestATypedHandlerSetsAsideWhatDoesNotDecodeAndReasonsNameTheErrorsType(t *testing.T) {
	ctx, c := begin(t)
	id := push(ctx, t, c, "jobs", "seven")
	check(t, c.Work(ctx, "jobs", client.WorkOptions{Count: 1},
		client.Typed(func(context.Context, client.Message, int) error { return nil })))
	dead := must(c.Message(ctx, "jobs", id))(t)
	equal(t, dead.State, "dead")
	if !strings.HasPrefix(dead.Reason, "json.UnmarshalTypeError: the payload does not decode as int: ") {
		t.Errorf("the reason is %q", dead.Reason)
	}
}

func TestADevicesOwnDelayEndsBeforeMaxRun(t *testing.T) {
	ctx, c := begin(t)
	issued := must(c.IssueToken(ctx, wire.Issue{Name: "pump", Role: wire.RoleDevice}))(t)
	device := connect(t, client.Config{Token: issued.Token})
	id := must(c.Push(ctx, "jobs", 1, client.PushOptions{MaxAttempts: new(3), MaxRun: time.Second}))(t)
	work(ctx, device, client.WorkOptions{}, func(context.Context, client.Message) error { return errors.New("jammed") })
	var last wire.Status
	for status, err := range c.Follow(ctx, id) {
		check(t, err)
		last = status
	}
	equal(t, last.Reason, "jammed")
}
