package load

import (
	"context"
	"crypto/rand"
	"errors"
	"slices"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/busq/busq/api/client"
	"github.com/busq/busq/api/wire"
)

// cleanUpTimeout bounds the purge that follows a run, whose cluster may be gone.
const cleanUpTimeout = 3 * time.Second

// A Target is a busq cluster as a [Queue] and a [Bus], for one run. It uses a subject of its own under "bench", and
// nothing that it sends leaves the token's project.
type Target struct {
	config  client.Config
	subject string
	// shared serves all producers, consumers and senders, as one client would in one program.
	shared        *client.Client
	clients       []*client.Client
	subscriptions []*client.Subscription
	consumers     []*consumer
	pushed        bool
}

// NewTarget prepares a run. Senders use the first of the URLs, and bus receivers take the others in turn, so that
// messages cross nodes. With NoMerging set, each call is an HTTP request, as from so many separate programs.
func NewTarget(config client.Config) (*Target, error) {
	shared, err := client.New(config)
	if err != nil {
		return nil, err
	}
	config.URLs = shared.URLs()
	return &Target{config: config, subject: "bench." + rand.Text(), shared: shared, clients: []*client.Client{shared}}, nil
}

// Producer implements [Queue].
func (t *Target) Producer(context.Context) (Put, error) {
	t.pushed = true
	var drafts []client.Draft
	return func(ctx context.Context, payloads [][]byte) error {
		if len(payloads) == 1 {
			_, err := t.shared.Push(ctx, t.subject, jsontext.Value(payloads[0]), client.PushOptions{})
			return err
		}
		drafts = drafts[:0]
		for _, payload := range payloads {
			drafts = append(drafts, client.Draft{Subject: t.subject, Payload: jsontext.Value(payload)})
		}
		_, err := t.shared.PushBatch(ctx, client.Batch{Messages: drafts})
		return err
	}, nil
}

// Consumer implements [Queue].
func (t *Target) Consumer(_ context.Context, batch int) (Get, error) {
	c := &consumer{
		client: t.shared, subject: t.subject, options: client.LockOptions{Max: batch, Wait: client.LongPoll},
		deletesApart: batch == 1 && !t.config.NoMerging,
	}
	t.consumers = append(t.consumers, c)
	return c.get, nil
}

// Sender implements [Bus].
func (t *Target) Sender(context.Context) (Put, error) {
	var drafts []client.BusDraft
	return func(ctx context.Context, payloads [][]byte) error {
		drafts = drafts[:0]
		for _, payload := range payloads {
			drafts = append(drafts, client.BusDraft{
				Subject: t.subject, Payload: jsontext.Value(payload), Scope: client.ScopeProject,
			})
		}
		_, err := t.shared.SendBatch(ctx, drafts)
		return err
	}, nil
}

// Caller implements [Bus].
func (t *Target) Caller(context.Context) (Call, error) {
	return func(ctx context.Context, payload []byte) ([]byte, error) {
		reply, err := t.shared.Request(ctx, t.subject, jsontext.Value(payload), client.RequestOptions{Scope: client.ScopeProject})
		return reply.Payload, err
	}, nil
}

// Subscribe implements [Bus].
func (t *Target) Subscribe(ctx context.Context, hear func([]byte)) error {
	return t.listen(func(c *client.Client) (*client.Subscription, error) {
		options := client.SubscribeOptions{Patterns: []string{t.subject}, Name: "bench"}
		return c.Subscribe(ctx, options, func(_ context.Context, message client.BusMessage) { hear(message.Payload) })
	})
}

// Echo implements [Bus].
func (t *Target) Echo(ctx context.Context) error {
	return t.listen(func(c *client.Client) (*client.Subscription, error) {
		options := client.RespondOptions{Patterns: []string{t.subject}, Name: "bench", Concurrency: MaxClients}
		return c.Respond(ctx, options, func(_ context.Context, request client.BusMessage) (any, error) {
			return request.Payload, nil
		})
	})
}

// listen subscribes through the next node in turn.
func (t *Target) listen(subscribe func(*client.Client) (*client.Subscription, error)) error {
	config := t.config
	first := len(t.clients) % len(config.URLs)
	config.URLs = slices.Concat(config.URLs[first:], config.URLs[:first])
	c, err := client.New(config)
	if err != nil {
		return err
	}
	t.clients = append(t.clients, c)
	subscription, err := subscribe(c)
	if err == nil {
		t.subscriptions = append(t.subscriptions, subscription)
	}
	return err
}

// Close ends the subscriptions, and removes what a run that was cut short left in its queue, if the token may.
func (t *Target) Close() (err error) {
	for _, subscription := range t.subscriptions {
		err = errors.Join(err, subscription.Close())
	}
	if t.pushed {
		ctx, cancel := context.WithTimeout(context.Background(), cleanUpTimeout)
		defer cancel()
		for _, c := range t.consumers {
			err = errors.Join(err, c.finish(ctx))
		}
		if _, failure := t.shared.Purge(ctx, t.subject, wire.StateAll); !errors.Is(failure, client.ErrForbidden) {
			err = errors.Join(err, failure)
		}
	}
	for _, c := range t.clients {
		c.Close()
	}
	return err
}
