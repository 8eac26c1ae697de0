package main

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/busq/busq/api/client"
	"github.com/busq/busq/api/wire"
	"github.com/busq/busq/bench/load"
)

// busqBindings is a subject that stores nothing itself, and the queues that are bound to it.
type busqBindings struct {
	client  *client.Client
	subject string
	batch   int
	queues  []string
}

func openBindings(ctx context.Context, config client.Config, batch int) (*session, error) {
	c, err := client.New(config)
	if err != nil {
		return nil, err
	}
	b := &busqBindings{client: c, subject: "bench." + rand.Text(), batch: batch}
	_, err = c.SetPolicy(ctx, wire.Policy{Pattern: b.subject, CopyOnly: new(true)})
	return boundSession(b.producer, b.bind, b.close), err
}

func (b *busqBindings) producer(context.Context) (load.Put, error) {
	var drafts []client.Draft
	return func(ctx context.Context, payloads [][]byte) error {
		drafts = drafts[:0]
		for _, payload := range payloads {
			drafts = append(drafts, client.Draft{Subject: b.subject, Payload: jsontext.Value(payload)})
		}
		_, err := b.client.PushBatch(ctx, client.Batch{Messages: drafts})
		return err
	}, nil
}

func (b *busqBindings) bind(ctx context.Context) (load.Get, error) {
	queue := fmt.Sprint(b.subject, ".", len(b.queues))
	b.queues = append(b.queues, queue)
	_, err := b.client.SetBinding(ctx, queue, wire.BindingSpec{From: []string{b.subject}})
	var held []string
	return func(ctx context.Context) ([][]byte, error) {
		messages, lost, err := b.client.DeleteAndLock(ctx, held, queue, client.LockOptions{Max: b.batch, Wait: client.LongPoll})
		if len(lost) > 0 {
			return nil, fmt.Errorf("%d locks were lost", len(lost))
		}
		payloads := make([][]byte, len(messages))
		held = make([]string, len(messages))
		for i := range messages {
			payloads[i] = messages[i].Payload
			held[i] = messages[i].Receipt
		}
		return payloads, err
	}, err
}

func (b *busqBindings) close(ctx context.Context) error {
	defer b.client.Close()
	err := b.client.DeletePolicy(ctx, b.subject)
	for _, queue := range b.queues {
		_, failure := b.client.Purge(ctx, queue, wire.StateAll)
		err = errors.Join(err, failure, b.client.DeleteBinding(ctx, queue))
	}
	return err
}
