package mqtt

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/url"
	"strconv"
	"time"
)

// A Protocol is a version of MQTT.
type Protocol string

// The versions that the bridge speaks. With neither, it tries 5 and then 3.1.1.
const (
	Protocol5 Protocol = "5"
	Protocol3 Protocol = "3.1.1"
)

const (
	// answerTimeout bounds a dial, a handshake and a subscription.
	answerTimeout = 10 * time.Second
	// keepAlive is how long a connection may be silent before it is probed.
	keepAlive = 30 * time.Second
	// closeTimeout bounds the sending of the last acknowledgements when a connection is closed.
	closeTimeout = time.Second
)

// A Broker says where an MQTT broker is, and how to log in to it.
type Broker struct {
	address string
	// TLS is nil for a plain connection.
	TLS            *tls.Config
	User, Password string
	Protocol       Protocol
}

// ParseBroker reads a URL such as tcp://host:1883 or mqtts://host. Its errors never quote the URL, which might hold a password.
func ParseBroker(text string) (Broker, error) {
	location, err := url.Parse(text)
	if err != nil || location.Hostname() == "" {
		return Broker{}, errors.New("write the URL like tcp://host:1883, or tls://host:8883")
	}
	if _, hasPassword := location.User.Password(); hasPassword {
		return Broker{}, errors.New("other users of this machine can read a password in a URL; " +
			"put it in BUSQ_MQTT_PASSWORD, or in a file that BUSQ_MQTT_PASSWORD_FILE names")
	}
	if location.Path != "" && location.Path != "/" || location.RawQuery != "" || location.Fragment != "" {
		return Broker{}, errors.New("the URL may have nothing after its port; give topics with --in")
	}
	broker := Broker{User: location.User.Username()}
	port := location.Port()
	switch location.Scheme {
	case "tcp", "mqtt":
		port = cmp.Or(port, "1883")
	case "tls", "ssl", "mqtts":
		port = cmp.Or(port, "8883")
		broker.TLS = &tls.Config{ServerName: location.Hostname()}
	default:
		return Broker{}, errors.New("the URL must start with tcp:// or mqtt://, or for TLS with tls://, ssl:// or mqtts://")
	}
	if number, err := strconv.ParseUint(port, 10, 16); err != nil || number == 0 {
		return Broker{}, errors.New("the port must be from 1 to 65535")
	}
	broker.address = net.JoinHostPort(location.Hostname(), port)
	return broker, nil
}

// A refusedError means that the broker, or its certificate, will give the same result until someone changes a setting.
type refusedError struct{ error }

func (e refusedError) Unwrap() error { return e.error }

func refused(format string, values ...any) error { return refusedError{fmt.Errorf(format, values...)} }

func isRefused(err error) bool {
	_, ok := errors.AsType[refusedError](err)
	return ok
}

// connect opens a connection in the broker's protocol, or else in the newest that the broker speaks.
func (b Broker) connect(ctx context.Context, options sessionOptions) (*connection, error) {
	if b.Protocol == Protocol3 {
		return b.connectWith(ctx, options, start3)
	}
	c, err := b.connectWith(ctx, options, start5)
	if b.Protocol == "" && errors.Is(err, errNotProtocol5) {
		return b.connectWith(ctx, options, start3)
	}
	return c, err
}

// A starter does one protocol's handshake on a new socket, and fills in the connection.
type starter func(ctx context.Context, c *connection, broker Broker, options sessionOptions) error

func (b Broker) connectWith(ctx context.Context, options sessionOptions, start starter) (*connection, error) {
	ctx, cancel := context.WithTimeout(ctx, answerTimeout)
	defer cancel()
	socket, err := b.dial(ctx)
	if err != nil {
		return nil, classifyTLS(err)
	}
	c := newConnection(socket, options)
	if err := start(ctx, c, b, options); err != nil {
		c.fail(err)
		return nil, classifyTLS(err)
	}
	return c, nil
}

func (b Broker) dial(ctx context.Context) (net.Conn, error) {
	if b.TLS != nil {
		return (&tls.Dialer{Config: b.TLS}).DialContext(ctx, "tcp", b.address)
	}
	return new(net.Dialer).DialContext(ctx, "tcp", b.address)
}

// classifyTLS marks the failures of TLS that are refusals, and returns any other error as it is.
func classifyTLS(err error) error {
	if _, untrusted := errors.AsType[*tls.CertificateVerificationError](err); untrusted {
		return refused("the broker's certificate is not trusted; check --broker-ca-file and this machine's clock: %w", err)
	}
	// crypto/tls has no exported type for an alert that the other end sent over TCP.
	if operation, ok := errors.AsType[*net.OpError](err); ok && operation.Op == "remote error" {
		return refused("the broker refused the TLS handshake; check --broker-cert-file: %w", operation)
	}
	return err
}
