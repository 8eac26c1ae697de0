package mqtt

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"math"
	"net"
	"strings"
	"sync"
	"time"

	"github.com/eclipse/paho.golang/packets"
	"github.com/eclipse/paho.golang/paho"
	"github.com/eclipse/paho.golang/paho/session/state"

	"github.com/busq/busq/api/wire"
)

const (
	// receiveMaximum is how many messages the broker may send ahead of their acknowledgements: one batch that is being
	// pushed, and one that gathers meanwhile.
	receiveMaximum = 2 * wire.MaxBatch
	// sessionNeverExpires is the session expiry interval that asks the broker to keep the session through any outage.
	sessionNeverExpires = math.MaxUint32
	// retainedOnlyIfNew is the retain handling that sends retained messages only to a subscription that the session lacked.
	retainedOnlyIfNew = 1
	// firstFailureCode is the lowest reason code that reports a failure.
	firstFailureCode = 0x80
)

var (
	errNotProtocol5 = errors.New("the broker did not answer in MQTT 5")
	errBrokerFull   = errors.New("the broker's quota is exceeded")
)

// A heldSession keeps Paho from acknowledging a message as soon as its handler returns. Paho's own manual mode sends
// acknowledgements from a ticker, which would either slow a broker with a small window or keep an idle machine awake.
type heldSession struct{ *state.State }

func (heldSession) Ack(*packets.Publish) error { return nil }

// A packetSocket sends each packet in one write. Paho writes a packet in several pieces while it holds the socket's lock,
// and each piece would cost a system call and a TCP segment.
type packetSocket struct {
	net.Conn
	mutex  sync.Mutex
	writer *bufio.Writer
	// lost is told of a failed write, which Unlock cannot return.
	lost func(error)
}

func (s *packetSocket) Lock() { s.mutex.Lock() }

func (s *packetSocket) Write(piece []byte) (int, error) { return s.writer.Write(piece) }

func (s *packetSocket) Unlock() {
	defer s.mutex.Unlock()
	if err := s.writer.Flush(); err != nil {
		s.lost(err)
	}
}

// A client5 speaks MQTT 5.
type client5 struct {
	paho       *paho.Client
	session    *state.State
	socket     net.Conn
	connection *connection
	// limits are what the broker announced in its handshake.
	limits *paho.ConnackProperties
}

func start5(ctx context.Context, c *connection, broker Broker, options sessionOptions) error {
	socket := &packetSocket{Conn: c.socket, writer: bufio.NewWriter(c.socket), lost: c.lost}
	client := &client5{session: state.NewInMemory(), socket: socket, connection: c}
	receive := func(received paho.PublishReceived) (bool, error) {
		if options.inbox != nil {
			options.inbox.add(client.publicationOf(received.Packet))
		}
		return true, nil
	}
	client.paho = paho.NewClient(paho.ClientConfig{
		Conn: client.socket, Session: heldSession{State: client.session}, PacketTimeout: answerTimeout,
		OnPublishReceived: []func(paho.PublishReceived) (bool, error){receive},
		OnClientError:     c.lost,
		OnServerDisconnect: func(packet *paho.Disconnect) {
			c.fail(fmt.Errorf("%w: %s", errBrokerClosed, reasonName(packet.Packet().Reason(), packet.ReasonCode)))
		},
	})
	hello := &paho.Connect{
		ClientID: options.clientID, KeepAlive: uint16(keepAlive / time.Second), CleanStart: options.inbox == nil,
		Username: broker.User, UsernameFlag: broker.User != "",
		Password: []byte(broker.Password), PasswordFlag: broker.Password != "",
		Properties: &paho.ConnectProperties{ReceiveMaximum: new(uint16(receiveMaximum)), RequestProblemInfo: true},
	}
	if options.inbox != nil {
		hello.Properties.SessionExpiryInterval = new(uint32(sessionNeverExpires))
	}
	answer, err := client.paho.Connect(ctx, hello)
	if err != nil {
		return handshakeError(answer, err)
	}
	if answer.ReasonCode != packets.ConnackSuccess {
		// Paho takes the refusals of MQTT 3.1.1, whose codes are below 0x80, for successes.
		return errNotProtocol5
	}
	client.limits = answer.Properties
	c.protocolClient = client
	c.protocol = Protocol5
	c.sessionPresent = answer.SessionPresent
	if client.limits.MaximumQoS != nil && *client.limits.MaximumQoS == 0 {
		return refused("the broker offers only QoS 0, which can lose messages")
	}
	return nil
}

func handshakeError(answer *paho.Connack, err error) error {
	if answer == nil {
		// A broker that speaks only 3.1.1 closes the connection, with or without an answer that Paho cannot read.
		return fmt.Errorf("%w: %w", errNotProtocol5, err)
	}
	reason := reasonName((&packets.Connack{ReasonCode: answer.ReasonCode}).Reason(), answer.ReasonCode)
	switch answer.ReasonCode {
	case packets.ConnackUnsupportedProtocolVersion:
		return errNotProtocol5
	case packets.ConnackBadUsernameOrPassword, packets.ConnackNotAuthorized, packets.ConnackInvalidClientID, packets.ConnackBanned:
		return refused("the broker refused the login: %s", reason)
	}
	return fmt.Errorf("the broker refused the connection: %s", reason)
}

// reasonName shortens Paho's description of a reason code, which goes on to quote the standard.
func reasonName(description string, code byte) string {
	name, _, _ := strings.Cut(description, " - ")
	return fmt.Sprintf("%s (0x%02X)", strings.TrimSuffix(name, "."), code)
}

func (c *client5) publicationOf(packet *paho.Publish) publication {
	message := publication{topic: packet.Topic, payload: packet.Payload, retained: packet.Retain}
	if packet.QoS > 0 {
		message.acknowledge = func() {
			if err := c.session.Ack(&packets.Publish{PacketID: packet.PacketID, QoS: packet.QoS}); err != nil {
				c.connection.lost(err)
			}
		}
	}
	if packet.Properties != nil && packet.Properties.MessageExpiry != nil {
		message.expiry = min(time.Duration(max(*packet.Properties.MessageExpiry, 1))*time.Second, time.Duration(wire.MaxDuration))
	}
	return message
}

func (c *client5) subscribe(ctx context.Context, filter string) error {
	options := paho.SubscribeOptions{Topic: filter, QoS: 1, RetainHandling: retainedOnlyIfNew}
	answer, err := c.paho.Subscribe(ctx, &paho.Subscribe{Subscriptions: []paho.SubscribeOptions{options}})
	switch {
	case errors.Is(err, paho.ErrInvalidArguments):
		return refusedError{err}
	case answer == nil:
		return err
	case len(answer.Reasons) != 1:
		return errors.New("the broker's answer to a subscription is malformed")
	}
	return checkGranted(filter, answer.Reasons[0])
}

// checkGranted reads the broker's answer to a subscription, which has the same codes in both protocols.
func checkGranted(filter string, code byte) error {
	switch {
	case code >= firstFailureCode:
		return refused("the broker refused the subscription to %q (0x%02X); check its access rules", filter, code)
	case code == 0:
		return refused("the broker grants only QoS 0 for %q, which can lose messages", filter)
	}
	return nil
}

func (c *client5) unsubscribe(ctx context.Context, filter string) error {
	_, err := c.paho.Unsubscribe(ctx, &paho.Unsubscribe{Topics: []string{filter}})
	return err
}

// publish goes through Paho's session, which keeps to the broker's window. The client's own Publish either waits for each
// answer, or never reports it.
func (c *client5) publish(ctx context.Context, message publication) (wait func() error) {
	packet := &packets.Publish{Topic: message.topic, Payload: message.payload, QoS: 1, Properties: new(packets.Properties)}
	if message.expiry > 0 {
		packet.Properties.MessageExpiry = new(uint32(min(math.Ceil(message.expiry.Seconds()), math.MaxUint32)))
	}
	answers, err := c.send(ctx, packet)
	return func() error {
		if err != nil {
			return err
		}
		select {
		case answer := <-answers:
			return publishError(answer)
		case <-ctx.Done():
		}
		select {
		case answer := <-answers:
			return publishError(answer)
		default:
			return context.Cause(ctx)
		}
	}
}

func (c *client5) send(ctx context.Context, packet *packets.Publish) (<-chan packets.ControlPacket, error) {
	// These bytes are the fixed header, the lengths, the packet id and the expiry, at their longest.
	const headerBytes = 15
	size := len(packet.Topic) + len(packet.Payload) + headerBytes
	if limit := c.limits.MaximumPacketSize; limit != nil && int64(size) > int64(*limit) {
		return nil, refused("the broker takes packets of at most %d bytes, and this message needs %d", *limit, size)
	}
	answers, err := c.session.AddToSession(ctx, packet)
	if err != nil {
		return nil, err
	}
	if _, err := packet.WriteTo(c.socket); err != nil {
		c.connection.lost(err)
		return nil, err
	}
	return answers, nil
}

func publishError(answer packets.ControlPacket) error {
	acknowledgement, ok := answer.Content.(*packets.Puback)
	switch {
	case !ok:
		return errClosed
	case acknowledgement.ReasonCode < firstFailureCode:
		return nil
	case acknowledgement.ReasonCode == packets.PubackQuotaExceeded:
		return errBrokerFull
	}
	return refused("the broker refused it: %s", reasonName(acknowledgement.Reason(), acknowledgement.ReasonCode))
}

func (c *client5) disconnect() {
	_ = c.paho.Disconnect(new(paho.Disconnect)) // The broker keeps the session, however the connection ends.
}
