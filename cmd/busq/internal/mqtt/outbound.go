package mqtt

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/busq/busq/api/client"
	"github.com/busq/busq/cmd/busq/internal/relay"
)

const (
	// publisherSuffix makes the client id of the connection that publishes.
	publisherSuffix = "out"
	// maxClosures is how often in a row the broker may close the connection on one message before that message is dead.
	// Closing is the only way in which an MQTT 3.1.1 broker can refuse a message.
	maxClosures = 4
	// maxSuspects bounds the messages that are remembered as having been in flight when a connection broke.
	maxSuspects = 10 * client.MaxBatch
	// pauseWhenFull is how long a queue waits after the broker has refused a message for its quota.
	pauseWhenFull = time.Second
)

var errExpired = errors.New("the message expired while it waited for its turn")

// An outbound publishes queued messages. Its patterns share one connection, and take turns with it a run at a time.
type outbound struct {
	client *client.Client
	flow   *relay.Flow
	routes routes
	config Config

	stateMutex sync.Mutex
	// current is the latest connection, which may have broken. replaced is closed when there is a newer one.
	current  *connection
	replaced chan struct{}

	// runMutex is held while a run is published.
	runMutex sync.Mutex
	// suspects has the ids of the messages that were unanswered when a connection broke. Each is sent alone next time, and
	// its value counts the connections that the broker has then closed.
	suspects map[string]int
}

func newOutbound(c *client.Client, flow *relay.Flow, r routes, config Config) *outbound {
	return &outbound{client: c, flow: flow, routes: r, config: config, replaced: make(chan struct{}), suspects: map[string]int{}}
}

func (out *outbound) run(ctx context.Context) error {
	// The connection outlasts the loops, which finish the messages in hand.
	connected, disconnect := context.WithCancel(context.WithoutCancel(ctx))
	defer disconnect()
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return keepConnected(connected, out.flow, out.hold) })
	group.Go(func() error {
		defer disconnect()
		loops, ctx := errgroup.WithContext(ctx)
		for _, pattern := range out.routes.out {
			loop := relay.Loop{Client: out.client, Pattern: pattern, Flow: out.flow, Cluster: clusterPeer}
			options := relay.RunOptions{Consumer: "mqtt", Ready: out.isConnected, Prepare: out.awaitConnection, Deliver: out.deliver}
			loops.Go(func() error { return loop.Runs(ctx, options) })
		}
		return loops.Wait()
	})
	return group.Wait()
}

// hold keeps one connection until it breaks or ctx ends.
func (out *outbound) hold(ctx context.Context) error {
	c, err := out.config.Broker.connect(ctx, sessionOptions{clientID: out.config.ClientID + publisherSuffix})
	if err != nil {
		return err
	}
	defer c.close()
	out.flow.Peer(brokerPeer).Up()
	out.stateMutex.Lock()
	out.current = c
	close(out.replaced)
	out.replaced = make(chan struct{})
	out.stateMutex.Unlock()

	ctx, cancel := c.whileAlive(ctx)
	defer cancel()
	<-ctx.Done()
	return context.Cause(ctx)
}

// connection returns the connection, or else nil and a channel that is closed when there is a new one.
func (out *outbound) connection() (*connection, <-chan struct{}) {
	out.stateMutex.Lock()
	defer out.stateMutex.Unlock()
	if out.current == nil || out.current.alive.Err() != nil {
		return nil, out.replaced
	}
	return out.current, nil
}

func (out *outbound) isConnected() bool {
	c, _ := out.connection()
	return c != nil
}

func (out *outbound) awaitConnection(ctx context.Context) error {
	c, replaced := out.connection()
	if c != nil {
		return nil
	}
	select {
	case <-replaced:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// deliver publishes a run in order. When a message must wait, all those behind it wait too.
func (out *outbound) deliver(ctx context.Context, run relay.Run) []relay.Outcome {
	out.runMutex.Lock()
	defer out.runMutex.Unlock()
	outcomes := make([]relay.Outcome, 0, len(run.Messages))
	err := errClosed
	if c, _ := out.connection(); c != nil {
		ctx, cancel := c.whileAlive(ctx)
		defer cancel()
		err = nil
		for err == nil && len(outcomes) < len(run.Messages) {
			var settled []relay.Outcome
			settled, err = out.publish(ctx, c, out.nextGroup(run.Messages[len(outcomes):]), run.Now)
			outcomes = append(outcomes, settled...)
		}
	}
	var delay time.Duration
	if errors.Is(err, errBrokerFull) {
		delay = pauseWhenFull
	}
	for len(outcomes) < len(run.Messages) {
		outcomes = append(outcomes, relay.Wait(delay, err.Error()))
	}
	return outcomes
}

// nextGroup returns the first messages that may be in flight together: one suspect, or all up to the next suspect.
func (out *outbound) nextGroup(messages []client.Message) []client.Message {
	for i := range messages {
		if _, suspect := out.suspects[messages[i].ID]; suspect {
			return messages[:max(i, 1)]
		}
	}
	return messages
}

// publish sends a group without waiting between its messages. It returns the outcomes of the first messages, up to one that must
// wait, and the reason for that.
func (out *outbound) publish(
	ctx context.Context, c *connection, group []client.Message, now func() time.Time,
) ([]relay.Outcome, error) {
	var answers []func() error
	for _, message := range group {
		if ctx.Err() != nil {
			break
		}
		at := now()
		converted, err := out.publicationOf(message, at)
		switch {
		case message.ExpiresAt != nil && !message.ExpiresAt.After(at):
			answers = append(answers, func() error { return errExpired })
		case err != nil:
			answers = append(answers, func() error { return refusedError{err} })
		default:
			answers = append(answers, c.publish(ctx, converted))
		}
	}
	var outcomes []relay.Outcome
	for i, answer := range answers {
		err := answer()
		switch {
		case err == nil:
			outcomes = append(outcomes, relay.Delivered())
		case errors.Is(err, errExpired): // A locked message does not expire, but one that is given back does so at once.
			outcomes = append(outcomes, relay.Wait(0, ""))
		case isRefused(err):
			outcomes = append(outcomes, relay.Dead(err.Error()))
		case errors.Is(err, errBrokerFull):
			return outcomes, err
		default:
			return append(outcomes, out.suspect(c, group[i:len(answers)], err)...), err
		}
		delete(out.suspects, group[i].ID)
	}
	if len(outcomes) < len(group) {
		return outcomes, context.Cause(ctx)
	}
	return outcomes, nil
}

// suspect notes the messages that a connection has left unanswered. It returns an outcome if the first of them is now dead.
func (out *outbound) suspect(c *connection, unanswered []client.Message, err error) []relay.Outcome {
	// Paho may fail a publication before it reports why the connection ended.
	select {
	case <-c.alive.Done():
	case <-time.After(closeTimeout):
		c.fail(err)
	}
	first := unanswered[0].ID
	if _, wasAlone := out.suspects[first]; !wasAlone {
		if len(out.suspects) > maxSuspects {
			clear(out.suspects)
		}
		for _, message := range unanswered {
			out.suspects[message.ID] = 0
		}
		return nil
	}
	if errors.Is(context.Cause(c.alive), errBrokerClosed) {
		out.suspects[first]++
	}
	if out.suspects[first] < maxClosures {
		return nil
	}
	delete(out.suspects, first)
	reason := "the broker closes the connection whenever it is sent this message; check its limits and its access rules"
	return []relay.Outcome{relay.Dead(reason)}
}

// publicationOf converts a message. A binding's copy goes to the topic of its origin, so that a binding can fill an outbox.
// The meta never chooses the topic: that would let a token publish past its own patterns.
func (out *outbound) publicationOf(message client.Message, now time.Time) (publication, error) {
	name := cmp.Or(message.Origin, message.Subject)
	topic, err := topicOf(name)
	if err != nil {
		return publication{}, err
	}
	if err := checkSendable(topic); err != nil {
		return publication{}, fmt.Errorf("the topic %q: %w", topic, err)
	}
	if out.routes.in.match(topic) && !out.routes.goesOut(name) {
		return publication{}, fmt.Errorf("--in would bring the topic %q back, and a binding would copy it here again", topic)
	}
	converted := publication{topic: topic, payload: message.Payload}
	if data, binary := message.Bytes(); binary {
		converted.payload = data
	}
	if message.ExpiresAt != nil {
		converted.expiry = max(message.ExpiresAt.Sub(now), time.Second)
	}
	return converted, nil
}
