package main

import (
	"context"
	"errors"

	"github.com/busq/busq/bench/harness"
	"github.com/busq/busq/bench/harness/runner"
	"github.com/busq/busq/bench/load"
)

const nodeCount = runner.Nodes

// A system is a cluster of three nodes.
type system interface {
	// start starts the nodes that are not running, and waits until all serve.
	start(ctx context.Context) error
	// open makes a fresh queue or subject for one run.
	open(ctx context.Context, r row, c contender) (*session, error)
	// version is known once the system has started.
	version() string
	// nodes lists the nodes' processes.
	nodes() []*harness.Process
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

// A product is a program and its settings. It gets one cluster, which the contenders that name it share.
type product string

const (
	thisBuild   product = "busq"
	lastRelease product = "released"
	natsSyncing product = "nats-sync"
	natsDefault product = "nats"
	rabbitMQ    product = "rabbitmq"
	kafka       product = "kafka"
)

// layOut prepares the product's cluster in an empty folder, and starts nothing.
func (p product) layOut(s settings, folder string) (system, error) {
	switch p {
	case thisBuild:
		return newBusq(s.Binary, folder)
	case lastRelease:
		return newBusq(s.Released, folder)
	case rabbitMQ:
		return newRabbit(s, folder)
	case kafka:
		return newKafka(s, folder)
	default:
		return newNATS(s, folder, p == natsSyncing)
	}
}

// A contender is a column of the tables: a product, and the client that drives it.
type contender struct {
	product      product
	title, color string
	// lean drives busq through bare sockets, and not through its Go client.
	lean bool
}

// String returns the contender's name in the flag -systems.
func (c contender) String() string {
	if c.lean {
		return string(c.product) + "-lean"
	}
	return string(c.product)
}

var contenders = []contender{
	{product: thisBuild, title: "busq", color: "#0b7a75"},
	{product: thisBuild, title: "busq, lean", color: "#19b3a6", lean: true},
	{product: lastRelease, title: "last release", color: "#6b6b6b"},
	{product: lastRelease, title: "last release, lean", color: "#a8a8a8", lean: true},
	{product: natsSyncing, title: "NATS syncing", color: "#4a6fd0"},
	{product: natsDefault, title: "NATS default", color: "#a9bbea"},
	{product: rabbitMQ, title: "RabbitMQ", color: "#e8883a"},
	{product: kafka, title: "Kafka", color: "#8a4fb0"},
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
