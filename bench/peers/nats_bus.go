package main

import (
	"context"
	"crypto/rand"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/busq/busq/bench/harness"
	"github.com/busq/busq/bench/load"
)

// natsConnections holds the connections of one run.
type natsConnections struct {
	addresses []string
	share     bool
	shared    *nats.Conn
	all       []*nats.Conn
}

func (c *natsConnections) own(node int) (*nats.Conn, error) {
	connection, err := nats.Connect(c.addresses[node], nats.NoReconnect())
	if err == nil {
		c.all = append(c.all, connection)
	}
	return connection, err
}

// forClient returns the shared connection, if the row has one. All of a run's clients use the same node.
func (c *natsConnections) forClient(node int) (_ *nats.Conn, err error) {
	if c.shared == nil || !c.share {
		c.shared, err = c.own(node)
	}
	return c.shared, err
}

func (c *natsConnections) close(context.Context) error {
	for _, connection := range c.all {
		connection.Close()
	}
	return nil
}

// natsBus is core NATS, with no JetStream.
type natsBus struct {
	connections *natsConnections
	subject     string
	receivers   int
}

func newNATSBus(connections *natsConnections) *natsBus {
	return &natsBus{connections: connections, subject: "bench." + rand.Text()}
}

// Sender does not wait for the server, as is usual with NATS. A busq send waits for its answer.
func (b *natsBus) Sender(context.Context) (load.Put, error) {
	connection, err := b.connections.forClient(0)
	return func(_ context.Context, payloads [][]byte) error {
		for _, payload := range payloads {
			if err := connection.Publish(b.subject, payload); err != nil {
				return err
			}
		}
		return nil
	}, err
}

func (b *natsBus) Caller(context.Context) (load.Call, error) {
	connection, err := b.connections.forClient(0)
	return func(ctx context.Context, payload []byte) ([]byte, error) {
		reply, err := connection.RequestWithContext(ctx, b.subject, payload)
		if err != nil {
			return nil, err
		}
		return reply.Data, nil
	}, err
}

func (b *natsBus) Subscribe(ctx context.Context, hear func([]byte)) error {
	return b.listen(ctx, func(message *nats.Msg) { hear(message.Data) })
}

func (b *natsBus) Echo(ctx context.Context) error {
	// A reply that fails leaves its caller waiting, which fails the run.
	return b.listen(ctx, func(message *nats.Msg) { _ = message.Respond(message.Data) })
}

// listen returns once the senders' node knows of the subscription. NATS does not say when that is, so empty
// requests are made until as many subscribers answer as there should be.
func (b *natsBus) listen(ctx context.Context, handle nats.MsgHandler) error {
	b.receivers++
	connection, err := b.connections.own(b.receivers % nodeCount)
	if err != nil {
		return err
	}
	_, err = connection.Subscribe(b.subject, func(message *nats.Msg) {
		if len(message.Data) == 0 {
			_ = message.Respond([]byte("here"))
		} else {
			handle(message)
		}
	})
	if err != nil {
		return err
	}
	prober, err := b.connections.own(0)
	if err != nil {
		return err
	}
	defer prober.Close()
	return harness.Await(ctx, func() error { return b.callRoll(prober) })
}

const rollCallTimeout = 50 * time.Millisecond

func (b *natsBus) callRoll(prober *nats.Conn) error {
	answers, err := prober.SubscribeSync(nats.NewInbox())
	if err != nil {
		return err
	}
	err = prober.PublishRequest(b.subject, answers.Subject, nil)
	for heard := 0; err == nil && heard < b.receivers; heard++ {
		_, err = answers.NextMsg(rollCallTimeout)
	}
	return err
}
