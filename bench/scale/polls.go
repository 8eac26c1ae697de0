package main

import (
	"context"
	"errors"
	"fmt"

	"golang.org/x/sync/errgroup"

	"github.com/busq/busq/api/client"
	"github.com/busq/busq/bench/harness"
	"github.com/busq/busq/bench/harness/runner"
)

func waitingSubscribers(ctx context.Context, t *trial) error {
	return longPolls(ctx, t, "subscribers", pollSubscription)
}

func waitingLocks(ctx context.Context, t *trial) error { return longPolls(ctx, t, "locks", pollQueue) }

// A poll waits for one message on a subject of its own.
type poll func(ctx context.Context, c *client.Client, subject string) error

func pollSubscription(ctx context.Context, c *client.Client, subject string) error {
	listening, heard := context.WithCancel(ctx)
	defer heard()
	options := client.SubscribeOptions{Patterns: []string{subject}}
	subscription, err := c.Subscribe(listening, options, func(context.Context, client.BusMessage) { heard() })
	if err != nil {
		return err
	}
	return errors.Join(subscription.Wait(), ctx.Err())
}

func pollQueue(ctx context.Context, c *client.Client, subject string) error {
	for {
		if messages, err := c.Lock(ctx, subject, client.LockOptions{Wait: client.LongPoll}); len(messages) > 0 || err != nil {
			return err
		}
	}
}

// callsOpenedAtOnce keeps the calls that are being parked within the listener's backlog.
const callsOpenedAtOnce = 100

// longPolls parks calls on the leader, each on its own connection, and then wakes every one with a push.
func longPolls(ctx context.Context, t *trial, what string, wait poll) error {
	count := t.scaled(10_000)
	t.title = fmt.Sprintf("%s waiting %s", runner.Commas(count), what)
	leader, c, err := t.connectToLeader(ctx)
	if err != nil {
		return err
	}
	defer c.Close()
	subject := across("device", count)
	polls, polling := errgroup.WithContext(ctx)
	for i := int64(1); i <= count && err == nil; i++ {
		polls.Go(func() error { return wait(polling, c, subject(i)) })
		if i%callsOpenedAtOnce == 0 || i == count {
			err = t.awaitWaiting(polling, leader, i)
		}
	}
	if err == nil {
		err = t.fill(ctx, 1, messageRange{end: count, bytes: payloadBytes, subject: subject})
	}
	if err != nil {
		c.Close()
	}
	err = errors.Join(err, polls.Wait())
	if err != nil {
		return err
	}
	return t.reportMemory()
}

func (t *trial) awaitWaiting(ctx context.Context, node *harness.Node, calls int64) error {
	return harness.Await(ctx, func() error {
		waiting, err := t.api.Metric(ctx, node.URL, `busq_http_calls_in_flight{kind="waiting"}`)
		if err == nil && int64(waiting) != calls {
			return fmt.Errorf("%g calls are waiting, and not %d", waiting, calls)
		}
		return err
	})
}
