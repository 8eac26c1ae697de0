package main

import (
	"context"
	"errors"
	"fmt"

	"golang.org/x/sync/errgroup"

	"github.com/busq/busq/api/client"
	"github.com/busq/busq/api/wire"
	"github.com/busq/busq/bench/harness/runner"
)

// waitingStatuses parks a call for the status of each of many messages on the leader, each on its own connection. It
// then takes all the messages, which must wake every call.
func waitingStatuses(ctx context.Context, t *trial) error {
	count := t.scaled(10_000)
	t.title = runner.Commas(count) + " waiting status calls"
	leader, c, err := t.connectToLeader(ctx)
	if err != nil {
		return err
	}
	defer c.Close()
	calls, calling := errgroup.WithContext(ctx)
	for parked := int64(0); parked < count && err == nil; {
		var ids []string
		next := messageRange{end: min(callsOpenedAtOnce, count-parked), bytes: payloadBytes, subject: across("followed", 1)}
		ids, err = next.push(ctx, t.client)
		for _, id := range ids {
			calls.Go(func() error { return awaitDone(calling, c, id) })
		}
		parked += int64(len(ids))
		if err == nil {
			err = t.awaitWaiting(calling, leader, parked)
		}
	}
	for taken := int64(0); taken < count && err == nil; {
		var messages []client.Message
		messages, err = t.client.Take(ctx, "followed.*", client.TakeOptions{Max: client.MaxBatch})
		taken += int64(len(messages))
		if err == nil && len(messages) == 0 {
			err = fmt.Errorf("only %d of %d messages were there to take", taken, count)
		}
	}
	if err != nil {
		c.Close()
	}
	if err := errors.Join(err, calls.Wait()); err != nil {
		return err
	}
	return t.reportMemory()
}

// awaitDone follows a message's status until the message has ended, and checks that it is done.
func awaitDone(ctx context.Context, c *client.Client, id string) error {
	var options client.StatusOptions
	for {
		status, err := c.Status(ctx, id, options)
		switch {
		case err != nil || status.State == wire.StateDone:
			return err
		case status.State.Ended():
			return fmt.Errorf("message %s is %s, and should be done", id, status.State)
		}
		options = client.StatusOptions{After: status.Cursor, Wait: client.LongPoll}
	}
}
