package main

import (
	"context"
	"errors"

	"golang.org/x/sync/errgroup"

	"github.com/busq/busq/bench/load"
)

// boundQueues make a durable fan-out look like a bus, so that it is driven and checked as one. A subscriber is the one
// consumer of a queue that gets a copy of every message.
type boundQueues struct {
	producer func(context.Context) (load.Put, error)
	// bind makes another queue, and its consumer.
	bind      func(context.Context) (load.Get, error)
	consumers errgroup.Group
}

// boundSession returns a session whose close waits for the consumers, reports their errors and removes the queues.
func boundSession(
	producer func(context.Context) (load.Put, error),
	bind func(context.Context) (load.Get, error),
	remove func(context.Context) error,
) *session {
	b := &boundQueues{producer: producer, bind: bind}
	return &session{bus: b, close: func(ctx context.Context) error { return errors.Join(b.consumers.Wait(), remove(ctx)) }}
}

func (b *boundQueues) Sender(ctx context.Context) (load.Put, error) { return b.producer(ctx) }

func (b *boundQueues) Subscribe(ctx context.Context, hear func([]byte)) error {
	get, err := b.bind(ctx)
	if err != nil {
		return err
	}
	b.consumers.Go(func() error {
		for {
			payloads, err := get(ctx)
			if ctx.Err() != nil {
				return nil
			}
			if err != nil {
				return err
			}
			for _, payload := range payloads {
				hear(payload)
			}
		}
	})
	return nil
}

func (*boundQueues) Caller(context.Context) (load.Call, error) { return nil, errors.ErrUnsupported }
func (*boundQueues) Echo(context.Context) error                { return errors.ErrUnsupported }
