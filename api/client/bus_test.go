package client_test

import (
	"context"
	"errors"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/busq/busq/api/client"
	"github.com/busq/busq/api/wire"
)

var inProject = client.SendOptions{Scope: client.ScopeProject}

func listen(
	ctx context.Context, t *testing.T, c *client.Client, options client.SubscribeOptions,
) (*client.Subscription, <-chan client.BusMessage) {
	t.Helper()
	heard := make(chan client.BusMessage, 100)
	options.NoBroadcasts = true
	subscription := must(c.Subscribe(ctx, options, func(_ context.Context, message client.BusMessage) { heard <- message }))(t)
	t.Cleanup(func() { _ = subscription.Close() })
	return subscription, heard
}

func TestASubscriberOnAnotherNodeHearsPayloadsInOrderAndUnchanged(t *testing.T) {
	ctx, c := begin(t)
	subscription, heard := listen(ctx, t, connect(t, client.Config{URLs: shared.URLs()[1:]}),
		client.SubscribeOptions{Patterns: []string{"line.*"}, Name: "screen"})
	equal(t, must(c.Subscriptions(ctx))(t)[0].Name, "screen")
	var drafts []client.BusDraft
	for _, payload := range awkwardPayloads {
		drafts = append(drafts, client.BusDraft{Subject: "line.a", Payload: jsontext.Value(payload), Scope: client.ScopeProject})
	}
	must(c.SendBatch(ctx, drafts))(t)
	for _, payload := range awkwardPayloads {
		equal(t, string(receive(ctx, t, heard).Payload), payload)
	}

	check(t, subscription.SetPatterns(ctx, "hall.>"))
	equal(t, must(c.Send(ctx, "line.a", 1, inProject))(t), 0)
	id := push(ctx, t, c, "hall.door", 2)
	equal(t, receive(ctx, t, heard).QueuedID, id)
	check(t, subscription.Close())
	equal(t, must(c.Send(ctx, "hall.door", 3, inProject))(t), 0)
}

func TestASlowSubscriberIsToldHowManyItLost(t *testing.T) {
	ctx, c := begin(t)
	const sent, bytes = 100, 250_000 // well past a subscription's 16 MiB
	resume := make(chan struct{})
	counted := make(chan int, 2*sent)
	lost := 0
	subscription := must(c.Subscribe(ctx, client.SubscribeOptions{
		Patterns: []string{"flood"}, NoBroadcasts: true,
		OnGap: func(gap client.Gap) { lost += gap.Dropped; counted <- gap.Dropped },
	}, func(context.Context, client.BusMessage) {
		<-resume
		counted <- 1
	}))(t)
	for range sent {
		must(c.Send(ctx, "flood", strings.Repeat("x", bytes), inProject))(t)
	}
	close(resume)
	total := 0
	for total < sent {
		total += receive(ctx, t, counted)
	}
	check(t, subscription.Close())
	if total != sent || lost == 0 {
		t.Errorf("of %d sent, %d were heard and %d reported lost", sent, total-lost, lost)
	}
}

func TestHopsEndALoopBetweenHandlers(t *testing.T) {
	ctx, c := begin(t)
	ended := make(chan error, 1)
	subscription := must(c.Subscribe(ctx, client.SubscribeOptions{Patterns: []string{"loop"}, NoBroadcasts: true},
		func(ctx context.Context, _ client.BusMessage) {
			if _, err := c.Send(ctx, "loop", nil, inProject); err != nil {
				ended <- err
			}
		}))(t)
	defer subscription.Close()
	must(c.Send(ctx, "loop", nil, inProject))(t)
	equal(t, client.Code(receive(ctx, t, ended)), "hop_limit")
}

func request(ctx context.Context, c *client.Client, payload any) (client.Reply, error) {
	return c.Request(ctx, "valve", payload, client.RequestOptions{Scope: client.ScopeProject, Timeout: wire.MaxRequestTimeout})
}

func respond(
	ctx context.Context, t *testing.T, c *client.Client, concurrency int, handle func(context.Context, client.BusMessage) (any, error),
) *client.Subscription {
	t.Helper()
	options := client.RespondOptions{Patterns: []string{"valve"}, NoBroadcasts: true, Concurrency: concurrency}
	subscription := must(c.Respond(ctx, options, handle))(t)
	t.Cleanup(func() { _ = subscription.Close() })
	return subscription
}

func TestAnAskerLearnsEachOutcomeOfAHandlerAtOnce(t *testing.T) {
	ctx, c := begin(t)
	wantError(t, errorOf(request(ctx, c, "anyone?")), client.ErrNoReceiver)
	respond(ctx, t, connect(t, client.Config{URLs: shared.URLs()[2:]}), 0,
		func(_ context.Context, request client.BusMessage) (any, error) {
			switch string(request.Payload) {
			case `"refuse"`:
				return nil, &client.Error{Code: "rejected", Detail: "interlock", Details: jsontext.Value(`{"door":2}`)}
			case `"fail"`:
				return nil, errors.New("stuck")
			case `"panic"`:
				panic("burst")
			case `"nothing"`:
				return nil, nil
			case `"too much"`:
				return strings.Repeat("x", wire.MaxPayloadBytes), nil
			}
			return request.Payload, nil
		})
	for _, payload := range awkwardPayloads {
		equal(t, string(must(request(ctx, c, jsontext.Value(payload)))(t).Payload), payload)
	}
	refusal, _ := errors.AsType[*client.Error](errorOf(request(ctx, c, "refuse")))
	equal(t, refusal.Error()+string(refusal.Details), `rejected: interlock{"door":2}`)
	equal(t, errorOf(request(ctx, c, "fail")).Error(), "rejected: stuck")
	for _, payload := range []string{"panic", "nothing", "too much"} {
		wantError(t, errorOf(request(ctx, c, payload)), client.ErrNoReply)
	}
}

func TestAResponderAtItsLimitSaysSoAndFinishesBeforeItCloses(t *testing.T) {
	ctx, c := begin(t)
	started := make(chan struct{})
	finish := make(chan struct{})
	responder := respond(ctx, t, c, 1, func(context.Context, client.BusMessage) (any, error) {
		close(started)
		<-finish
		return "open", nil
	})
	answered := make(chan error, 1)
	closed := make(chan error, 1)
	go func() { answered <- errorOf(request(ctx, c, 1)) }()
	receive(ctx, t, started)
	wantError(t, errorOf(request(ctx, c, 2)), client.ErrReceiverBusy)

	go func() { closed <- responder.Close() }()
	await(ctx, t, func() error {
		if must(c.Send(ctx, "valve", nil, inProject))(t) > 0 {
			return errors.New("the responder still listens")
		}
		return nil
	})
	close(finish)
	check(t, errors.Join(receive(ctx, t, answered), receive(ctx, t, closed)))
}
