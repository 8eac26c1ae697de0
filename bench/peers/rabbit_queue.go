package main

import (
	"context"
	"errors"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/busq/busq/bench/load"
)

// rabbitQueue is a quorum queue. Each client has a channel of its own, even on a shared connection.
type rabbitQueue struct {
	cluster *rabbitCluster
	name    string
	// exchange, if set, is where producers publish.
	exchange    string
	entry       int
	share       bool
	connections []*amqp.Connection
}

func (q *rabbitQueue) channel() (*amqp.Channel, error) {
	if !q.share || len(q.connections) == 0 {
		connection, err := q.cluster.dial(q.entry)
		if err != nil {
			return nil, err
		}
		q.connections = append(q.connections, connection)
	}
	return q.connections[len(q.connections)-1].Channel()
}

func (q *rabbitQueue) Producer(context.Context) (load.Put, error) {
	channel, err := q.channel()
	if err != nil {
		return nil, err
	}
	var confirmations []*amqp.DeferredConfirmation
	return func(ctx context.Context, payloads [][]byte) error {
		confirmations = confirmations[:0]
		for _, payload := range payloads {
			confirmation, err := channel.PublishWithDeferredConfirm(q.exchange, q.name, false, false,
				amqp.Publishing{DeliveryMode: amqp.Persistent, Body: payload})
			if err != nil {
				return err
			}
			confirmations = append(confirmations, confirmation)
		}
		for _, confirmation := range confirmations {
			if stored, err := confirmation.WaitContext(ctx); !stored {
				return errors.Join(errors.New("a publish was not confirmed"), err)
			}
		}
		return nil
	}, channel.Confirm(false)
}

func (q *rabbitQueue) Consumer(ctx context.Context, batch int) (load.Get, error) {
	channel, err := q.channel()
	if err != nil {
		return nil, err
	}
	if err := channel.Qos(prefetchBatches*batch, 0, false); err != nil {
		return nil, err
	}
	unbuffered, err := channel.Consume(q.name, "", false, false, false, false, nil)
	if err != nil {
		return nil, err
	}
	deliveries := make(chan amqp.Delivery, prefetchBatches*batch)
	go func() {
		defer close(deliveries)
		for delivery := range unbuffered {
			select {
			case deliveries <- delivery:
			case <-ctx.Done():
			}
		}
	}()
	var messages []amqp.Delivery
	return func(ctx context.Context) (_ [][]byte, err error) {
		if len(messages) > 0 {
			// AMQP does not confirm an acknowledgement, so there is nothing to wait for.
			if err := messages[len(messages)-1].Ack(true); err != nil {
				return nil, err
			}
		}
		messages, err = gather(ctx, deliveries, batch)
		payloads := make([][]byte, len(messages))
		for i := range messages {
			payloads[i] = messages[i].Body
		}
		return payloads, err
	}, nil
}

func (q *rabbitQueue) disconnect() {
	for _, connection := range q.connections {
		_ = connection.Close() // The run has been checked, and the queue is about to be deleted.
	}
}

func (q *rabbitQueue) close(context.Context) error {
	q.disconnect()
	return q.cluster.onNode(q.entry, func(channel *amqp.Channel) error {
		_, err := channel.QueueDelete(q.name, false, false, false)
		return err
	})
}
