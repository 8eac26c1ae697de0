package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/busq/busq/api/client"
	"github.com/busq/busq/bench/harness"
)

const maxResidentWithPolls = 512 << 20

// A poll waits for one message on a subject of its own.
type poll func(ctx context.Context, c *client.Client, subject string) error

func pollSubscription(ctx context.Context, c *client.Client, subject string) error {
	listening, heard := context.WithCancel(ctx)
	defer heard()
	subscription, err := c.Subscribe(listening, client.SubscribeOptions{Patterns: []string{subject}}, func(context.Context, client.BusMessage) { heard() })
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

// longPolls parks calls on the leader, each on its own connection, and then wakes every one with a push.
func longPolls(ctx context.Context, t *trial, what string, wait poll) error {
	const step = 100 // opened at a time, to stay within the listener's backlog
	count := t.scaled(10_000)
	t.title = fmt.Sprintf("%s waiting %s", commas(count), what)
	leader, err := t.cluster.Leader(ctx)
	if err != nil {
		return err
	}
	config := t.clientConfig()
	config.URLs = []string{leader.URL}
	c, err := client.New(config)
	if err != nil {
		return err
	}
	defer c.Close()
	subject := across("device", count)
	polls, polling := errgroup.WithContext(ctx)
	for i := int64(1); i <= count && err == nil; i++ {
		polls.Go(func() error { return wait(polling, c, subject(i)) })
		if i%step == 0 || i == count {
			err = t.awaitWaiting(polling, leader, i)
		}
	}
	if err == nil {
		err = t.fill(ctx, 1, lot{end: count, bytes: payloadBytes, subject: subject})
	}
	if err != nil {
		c.Close()
	}
	if err = errors.Join(err, polls.Wait()); err != nil {
		return err
	}
	return t.judgeMemory(maxResidentWithPolls)
}

func (t *trial) awaitWaiting(ctx context.Context, node *harness.Node, calls int64) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, node.URL+"/metrics", nil)
	if err != nil {
		return err
	}
	request.Header.Set("Authorization", "Bearer "+t.cluster.AdminToken)
	line := fmt.Sprintf("busq_http_calls_in_flight{kind=\"waiting\"} %d\n", calls)
	return harness.Await(ctx, func() error {
		response, err := http.DefaultClient.Do(request)
		if err != nil {
			return err
		}
		defer response.Body.Close()
		metrics, err := io.ReadAll(response.Body)
		if err == nil && !strings.Contains(string(metrics), line) {
			err = fmt.Errorf("the metrics lack %q", line)
		}
		return err
	})
}
