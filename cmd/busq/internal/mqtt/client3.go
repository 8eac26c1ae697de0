package mqtt

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/url"

	paho "github.com/eclipse/paho.mqtt.golang"
	"github.com/eclipse/paho.mqtt.golang/packets"
)

const (
	// protocolLevel3 is how MQTT 3.1.1 is named in a handshake.
	protocolLevel3 = 4
	// publishWindow3 bounds the publications that await an answer. MQTT 3.1.1 gives a broker no way to announce its
	// window, so this is Mosquitto's default.
	publishWindow3 = 20
)

// A client3 speaks MQTT 3.1.1.
type client3 struct {
	paho paho.Client
	// unanswered holds the latest publications, oldest first.
	unanswered []paho.Token
}

func start3(ctx context.Context, c *connection, broker Broker, options sessionOptions) error {
	settings := paho.NewClientOptions().
		AddBroker("tcp://broker"). // Paho wants a URL, but the socket is open already.
		SetCustomOpenConnectionFn(func(*url.URL, paho.ClientOptions) (net.Conn, error) { return c.socket, nil }).
		SetProtocolVersion(protocolLevel3).
		SetClientID(options.clientID).
		SetUsername(broker.User).
		SetPassword(broker.Password).
		SetCleanSession(options.inbox == nil).
		SetKeepAlive(keepAlive).
		SetPingTimeout(keepAlive).
		SetAutoReconnect(false).
		SetAutoAckDisabled(true).
		SetOrderMatters(true).
		SetStore(noStore{}).
		SetConnectionLostHandler(func(_ paho.Client, err error) { c.lost(err) })
	if options.inbox != nil {
		// Only the default handler gets the messages that a resumed session sends before any subscription.
		settings.SetDefaultPublishHandler(func(_ paho.Client, message paho.Message) {
			received := publication{topic: message.Topic(), payload: message.Payload(), retained: message.Retained()}
			if message.Qos() > 0 {
				received.acknowledge = message.Ack
			}
			options.inbox.add(received)
		})
	}
	client := &client3{paho: paho.NewClient(settings)}
	token := client.paho.Connect()
	err := await(ctx, token)
	switch {
	case errors.Is(err, packets.ErrorRefusedBadUsernameOrPassword), errors.Is(err, packets.ErrorRefusedNotAuthorised),
		errors.Is(err, packets.ErrorRefusedIDRejected), errors.Is(err, packets.ErrorRefusedBadProtocolVersion):
		return refused("the broker refused the login: %w", err)
	case err != nil:
		return fmt.Errorf("the broker did not complete the MQTT handshake: %w", err)
	}
	// Paho does not notice that its socket was closed from this side, so its goroutines must be told to end.
	context.AfterFunc(c.alive, client.disconnect)
	c.protocolClient = client
	c.protocol = Protocol3
	c.sessionPresent = token.(*paho.ConnectToken).SessionPresent()
	return nil
}

// await waits for the broker's answer. An answer that has come counts, also if ctx has ended since.
func await(ctx context.Context, token paho.Token) error {
	select {
	case <-token.Done():
	case <-ctx.Done():
	}
	select {
	case <-token.Done():
		return token.Error()
	default:
		return context.Cause(ctx)
	}
}

func (c *client3) subscribe(ctx context.Context, filter string) error {
	ctx, cancel := context.WithTimeout(ctx, answerTimeout)
	defer cancel()
	token := c.paho.Subscribe(filter, 1, nil)
	if err := await(ctx, token); err != nil {
		return err
	}
	for _, code := range token.(*paho.SubscribeToken).Result() {
		if err := checkGranted(filter, code); err != nil {
			return err
		}
	}
	return nil
}

func (c *client3) unsubscribe(ctx context.Context, filter string) error {
	ctx, cancel := context.WithTimeout(ctx, answerTimeout)
	defer cancel()
	return await(ctx, c.paho.Unsubscribe(filter))
}

func (c *client3) publish(ctx context.Context, message publication) (wait func() error) {
	if len(c.unanswered) == publishWindow3 {
		if err := await(ctx, c.unanswered[0]); err != nil {
			return func() error { return err }
		}
		c.unanswered = c.unanswered[1:]
	}
	token := c.paho.Publish(message.topic, 1, false, message.payload)
	c.unanswered = append(c.unanswered, token)
	return func() error { return await(ctx, token) }
}

func (c *client3) disconnect() { c.paho.Disconnect(uint(closeTimeout.Milliseconds())) }

// A noStore replaces Paho's store of the packets in flight, which serves only its own reconnection. The broker and the
// queue keep each message until it is acknowledged.
type noStore struct{}

func (noStore) Open()                             {}
func (noStore) Put(string, packets.ControlPacket) {}
func (noStore) Get(string) packets.ControlPacket  { return nil }
func (noStore) All() []string                     { return nil }
func (noStore) Del(string)                        {}
func (noStore) Close()                            {}
func (noStore) Reset()                            {}
