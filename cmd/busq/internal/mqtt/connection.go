package mqtt

import (
	"context"
	"errors"
	"io"
	"net"
	"syscall"
	"time"
)

// A publication is an MQTT message, in either direction.
type publication struct {
	topic   string
	payload []byte
	// expiry is how long the message has left. It is 0 for no limit, and always in MQTT 3.1.1.
	expiry time.Duration
	// receivedAt is when a message from the broker was put in the inbox, and so when its expiry began to count.
	receivedAt time.Time
	// retained means that the broker sent a stored message because of a new subscription.
	retained bool
	// acknowledge tells the broker to forget a message that it sent. Calls must be in the order of arrival.
	// It is nil at QoS 0, and does nothing once the message's connection has ended.
	acknowledge func()
}

type sessionOptions struct {
	clientID string
	// inbox receives the broker's messages. With one, the session is persistent. Without, the connection only publishes.
	inbox *inbox
}

// A protocolClient is one of Paho's two clients, which have different interfaces. Each serves a single connection:
// the bridge reconnects by itself, so that an acknowledgement can never reach a later connection, in which its packet id
// might name another message.
type protocolClient interface {
	subscribe(ctx context.Context, filter string) error
	unsubscribe(ctx context.Context, filter string) error
	// publish sends a message at QoS 1, after those of earlier calls. The function that it returns waits for the broker's answer.
	publish(ctx context.Context, message publication) (wait func() error)
	// disconnect sends the acknowledgements that are pending, and says goodbye.
	disconnect()
}

// A connection is one network connection to the broker, after its handshake.
type connection struct {
	protocolClient
	protocol Protocol
	socket   net.Conn
	// sessionPresent means that the broker still had the session, with its subscriptions and messages.
	sessionPresent bool
	// alive ends, with the cause, when the connection does.
	alive context.Context
	fail  context.CancelCauseFunc
}

var (
	errClosed       = errors.New("the connection is closed")
	errBrokerClosed = errors.New("the broker closed the connection")
)

func newConnection(socket net.Conn, options sessionOptions) *connection {
	c := new(connection)
	c.alive, c.fail = context.WithCancelCause(context.Background())
	context.AfterFunc(c.alive, func() { socket.Close() })
	c.socket = newBoundedSocket(socket, func() error {
		if options.inbox == nil {
			return nil
		}
		return options.inbox.waitUntilAtMost(c.alive, maxInboxBytes)
	})
	return c
}

// lost ends the connection because of an error of its socket.
func (c *connection) lost(err error) {
	if errors.Is(err, io.EOF) || errors.Is(err, syscall.ECONNRESET) || errors.Is(err, syscall.EPIPE) {
		err = errBrokerClosed
	}
	c.fail(err)
}

func (c *connection) close() {
	if c.alive.Err() == nil {
		giveUp := time.AfterFunc(closeTimeout, func() { c.fail(errClosed) })
		defer giveUp.Stop()
		c.disconnect()
	}
	c.fail(errClosed)
}

// whileAlive returns a context that ends with ctx or with the connection, and has the cause of whichever ended.
func (c *connection) whileAlive(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancelCause(ctx)
	stop := context.AfterFunc(c.alive, func() { cancel(context.Cause(c.alive)) })
	return ctx, func() {
		stop()
		cancel(nil)
	}
}
