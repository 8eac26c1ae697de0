// Package mosquitto runs a real Mosquitto broker on loopback, for the tests and the benchmark of `busq mqtt`.
package mosquitto

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strings"

	paho "github.com/eclipse/paho.mqtt.golang"

	"github.com/busq/busq/bench/harness"
	"github.com/busq/busq/raft/porttest"
)

// ErrMissing means that Mosquitto is not installed.
var ErrMissing = errors.New("mosquitto is neither on PATH nor in /usr/sbin")

// Program finds the broker. Debian puts it in a folder that is not on a user's PATH.
func Program() (string, error) {
	for _, name := range []string{"mosquitto", "/usr/sbin/mosquitto"} {
		if path, err := exec.LookPath(name); err == nil {
			return path, nil
		}
	}
	return "", ErrMissing
}

// A Broker keeps its port and its folder across restarts.
type Broker struct {
	*harness.Process // Process is the latest process, or nil before the first start.

	Address string
	folder  string
}

// New writes a broker's configuration in a folder, and starts nothing. The settings are lines of mosquitto.conf, which follow
// those of a listener that lets anybody in.
func New(folder string, settings ...string) (*Broker, error) {
	addresses, err := porttest.FreeAddresses(1)
	if err != nil {
		return nil, err
	}
	host, port, err := net.SplitHostPort(addresses[0])
	if err != nil {
		return nil, err
	}
	// Started by root, Mosquitto would change to a user who cannot read the folder.
	me, err := user.Current()
	if err != nil {
		return nil, err
	}
	lines := append([]string{"user " + me.Username, fmt.Sprintf("listener %s %s", port, host), "allow_anonymous true"}, settings...)
	err = os.WriteFile(filepath.Join(folder, "mosquitto.conf"), []byte(strings.Join(lines, "\n")+"\n"), 0o600)
	return &Broker{Address: addresses[0], folder: folder}, err
}

// URL is the broker's address for a client without TLS.
func (b *Broker) URL() string { return "tcp://" + b.Address }

// Start starts the broker, and waits until it listens.
func (b *Broker) Start(ctx context.Context) error {
	program, err := Program()
	if err != nil {
		return err
	}
	command := exec.Command(program, "-c", "mosquitto.conf")
	command.Dir = b.folder
	b.Process, err = harness.Launch(command, filepath.Join(b.folder, "mosquitto.log"))
	if err != nil {
		return err
	}
	return b.Await(ctx, func() error {
		socket, err := new(net.Dialer).DialContext(ctx, "tcp", b.Address)
		if err != nil {
			return err
		}
		return socket.Close()
	})
}

// A Client is a plain MQTT 3.1.1 client with a clean session, as a device would be.
type Client struct{ paho paho.Client }

// A Message is what a Client hears.
type Message = paho.Message

// Connect returns a new client of the broker.
func (b *Broker) Connect(ctx context.Context) (*Client, error) {
	options := paho.NewClientOptions().AddBroker(b.URL()).SetClientID(rand.Text()[:20]).SetAutoReconnect(false)
	c := &Client{paho: paho.NewClient(options)}
	return c, wait(ctx, c.paho.Connect())
}

// Close disconnects the client.
func (c *Client) Close() { c.paho.Disconnect(0) }

// Publish publishes one message, and waits for the broker to acknowledge it.
func (c *Client) Publish(ctx context.Context, topic string, qos byte, retain bool, payload string) error {
	return wait(ctx, c.paho.Publish(topic, qos, retain, payload))
}

// PublishMany publishes count messages at QoS 1, with as many in flight as Mosquitto allows by default.
func (c *Client) PublishMany(ctx context.Context, count int, message func(i int) (topic, payload string)) error {
	const window = 20
	var tokens [window]paho.Token
	for i := range count + window {
		if i >= window {
			if err := wait(ctx, tokens[i%window]); err != nil {
				return err
			}
		}
		if i < count {
			topic, payload := message(i)
			tokens[i%window] = c.paho.Publish(topic, 1, false, payload)
		}
	}
	return nil
}

// Subscribe calls hear for each message under a filter, in order, at QoS 1.
func (c *Client) Subscribe(ctx context.Context, filter string, hear func(Message)) error {
	return wait(ctx, c.paho.Subscribe(filter, 1, func(_ paho.Client, message paho.Message) { hear(message) }))
}

func wait(ctx context.Context, token paho.Token) error {
	select {
	case <-token.Done():
		return token.Error()
	case <-ctx.Done():
		return ctx.Err()
	}
}
