package main

import (
	"context"
	"errors"

	"github.com/busq/busq/bench/harness"
	"github.com/busq/busq/bench/load"
)

const nodeCount = 3

// A system is a cluster of three nodes.
type system interface {
	// start starts the nodes that are not running, and waits until all serve.
	start(ctx context.Context) error
	// open makes a fresh queue or subject for one run.
	open(ctx context.Context, r row) (*session, error)
	// version is known once the system has started.
	version() string
	stop()
}

// A session is what one run uses. On the bus, senders use the first node and receivers the others in turn.
type session struct {
	queue load.Queue
	bus   load.Bus
	// leader is the node that leads the queue.
	leader *harness.Process
	close  func(ctx context.Context) error
}

type contender struct {
	name, title, color string
	// layOut prepares the system in an empty folder, and starts nothing.
	layOut func(s settings, folder string) (system, error)
}

var contenders = []contender{
	{busq, "busq", "#0b7a75", newBusq},
	{natsSyncing, "NATS syncing", "#4a6fd0", func(s settings, folder string) (system, error) { return newNATS(s, folder, true) }},
	{natsDefault, "NATS default", "#a9bbea", func(s settings, folder string) (system, error) { return newNATS(s, folder, false) }},
	{rabbitMQ, "RabbitMQ", "#e8883a", newRabbit},
}

// prefetchBatches is how far ahead a peer may send to a consumer, so that it never waits for a round trip. A busq
// consumer has no such help: it asks for each batch as it deletes the last.
const prefetchBatches = 2

// gather waits for one delivery, and adds those that have arrived too, up to batch.
func gather[Delivery any](ctx context.Context, deliveries <-chan Delivery, batch int) ([]Delivery, error) {
	gathered := make([]Delivery, 0, batch)
	for len(gathered) == 0 || len(gathered) < batch && len(deliveries) > 0 {
		select {
		case delivery, open := <-deliveries:
			if !open {
				return nil, errors.New("the server closed the consumer")
			}
			gathered = append(gathered, delivery)
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
	return gathered, nil
}
