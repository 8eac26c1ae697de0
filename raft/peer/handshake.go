package peer

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"
	"syscall"

	"github.com/busq/busq/log/pack"
)

// maxCallerBytes keeps the dialer's name within what TLS allows a protocol.
const maxCallerBytes = 200

var errNoPeerPort = errors.New("this node has no peer port; start it with --peers")

// Gone reports whether a failed Dial found nobody at the address: the host
// refused or dropped the connection. Silence proves nothing and is not Gone.
func Gone(err error) bool {
	return errors.Is(err, syscall.ECONNREFUSED) || errors.Is(err, syscall.ECONNRESET) ||
		errors.Is(err, syscall.EPIPE) || errors.Is(err, io.EOF)
}

// Dial opens a raw connection. If either end refuses the other, the error is a
// *RefusedError, and both ends have logged it.
func (e *Endpoint) Dial(ctx context.Context, channel Channel, target Target) (*Conn, error) {
	if e.keys == nil {
		return nil, errNoPeerPort
	}
	if e.ctx.Err() != nil {
		return nil, net.ErrClosed
	}
	ctx, cancel := context.WithTimeout(ctx, handshakeTimeout)
	defer cancel()
	defer context.AfterFunc(e.ctx, cancel)()
	raw, err := e.config.Dial(ctx, target.Address)
	if err != nil {
		return nil, err
	}
	self := e.config.Identity()
	config := e.keys.config()
	config.NextProtos = append(config.NextProtos, callerPrefix+self.Name[:min(len(self.Name), maxCallerBytes)])
	conn := newConn(e.ctx, raw, tls.Client, config)
	if err := conn.runHandshake(ctx, func() error { return e.clientHandshake(conn, channel, self, target) }); err != nil {
		return nil, e.refusals.record(target.Name, target.Address, err)
	}
	return conn, nil
}

func (e *Endpoint) clientHandshake(conn *Conn, channel Channel, self Identity, target Target) error {
	err := writeHello(conn, hello{
		Channel: channel, From: self, WantName: target.Name, WantIncarnation: target.Incarnation, version: e.config.Format(),
	})
	if err != nil {
		return err
	}
	answer, err := readHello(conn)
	if errors.Is(err, pack.ErrTooNew) {
		return conn.refuse(self, tooNew(self))
	}
	if err != nil {
		return err
	}
	conn.remote = answer.From
	if answer.Refusal != "" {
		return &RefusedError{Remote: conn.remote, Reason: answer.Refusal}
	}
	if err := e.vet(channel, self, conn.remote); err != nil {
		return conn.refuse(self, err)
	}
	return writeHello(conn, hello{})
}

// acceptConn runs the acceptor's half. It returns nil unless both ends agreed.
func (e *Endpoint) acceptConn(raw net.Conn) (*Conn, func(*Conn)) {
	var caller string
	config := e.keys.config()
	config.GetConfigForClient = func(offer *tls.ClientHelloInfo) (*tls.Config, error) {
		for _, offered := range offer.SupportedProtos {
			if name, ok := strings.CutPrefix(offered, callerPrefix); ok {
				caller = name
			}
		}
		return nil, nil
	}
	ctx, cancel := context.WithTimeout(e.ctx, handshakeTimeout)
	defer cancel()
	conn := newConn(e.ctx, raw, tls.Server, config)
	var handle func(*Conn)
	err := conn.runHandshake(ctx, func() (err error) {
		handle, err = e.serverHandshake(conn)
		if err != nil {
			err = e.refusals.record(caller, raw.RemoteAddr().String(), err)
		}
		if _, refused := errors.AsType[*RefusedError](err); refused {
			// Closing with unread input resets the connection, which could
			// overtake the reason. The dialer closes once it has read it.
			_, _ = io.CopyN(io.Discard, raw, maxHelloBytes)
		}
		return err
	})
	if err != nil {
		return nil, nil
	}
	return conn, handle
}

func (e *Endpoint) serverHandshake(conn *Conn) (func(*Conn), error) {
	request, err := readHello(conn)
	if errors.Is(err, pack.ErrTooNew) {
		self := e.config.Identity()
		return nil, conn.refuse(self, tooNew(self))
	}
	if err != nil {
		return nil, err
	}
	conn.remote = request.From
	self, handle := e.config.Identity(), e.handler(request.Channel)
	switch {
	case request.WantName != "" && request.WantName != self.Name:
		err = fmt.Errorf("%s dialled %s but reached %s; check the addresses in --peers", conn.remote.Name, request.WantName, self.Name)
	case request.WantIncarnation != "" && request.WantIncarnation != self.Incarnation && !otherCluster(self, conn.remote):
		err = fmt.Errorf("%s no longer has the data folder that %s knew; it must join anew", self.Name, conn.remote.Name)
	case handle == nil:
		err = fmt.Errorf("%s does not serve channel %d", self.Name, request.Channel)
	default:
		err = e.vet(request.Channel, self, conn.remote)
	}
	if err != nil {
		return nil, conn.refuse(self, err)
	}
	if err := writeHello(conn, hello{From: self, version: e.config.Format()}); err != nil {
		return nil, err
	}
	confirmation, err := readHello(conn)
	if err == nil && confirmation.Refusal != "" {
		err = &RefusedError{Remote: conn.remote, Reason: confirmation.Refusal}
	}
	return handle, err
}

func (e *Endpoint) vet(channel Channel, self, remote Identity) error {
	switch {
	case otherCluster(self, remote):
		return fmt.Errorf("%s belongs to cluster %s and %s to another cluster, %s; "+
			"check --peers, or empty the data folder of the node that should join",
			self.Name, self.Cluster, remote.Name, remote.Cluster)
	case remote.Name == self.Name:
		return fmt.Errorf("both ends are named %s; give each node its own --id and address", self.Name)
	case e.config.Vet != nil:
		return e.config.Vet(channel, remote)
	}
	return nil
}

func otherCluster(a, b Identity) bool {
	return a.Cluster != "" && b.Cluster != "" && a.Cluster != b.Cluster
}

func tooNew(self Identity) error {
	return fmt.Errorf("%s runs an older busq than its peer and cannot read its hello; upgrade %[1]s", self.Name)
}

// refuse tells the other end why, if it still listens.
func (c *Conn) refuse(self Identity, reason error) error {
	refusal := &RefusedError{Remote: c.remote, Reason: cmp.Or(reason.Error(), "refused")}
	_ = writeHello(c, hello{From: self, Refusal: refusal.Reason})
	return refusal
}

// runHandshake closes the connection unless the handshake succeeds before ctx ends.
func (c *Conn) runHandshake(ctx context.Context, handshake func() error) error {
	stop := context.AfterFunc(ctx, func() { c.Close() })
	err := handshake()
	if !stop() {
		err = fmt.Errorf("greeting %s: %w", c.RemoteAddr(), context.Cause(ctx))
	}
	if err != nil {
		c.Close()
		return err
	}
	c.socket.buffer()
	return nil
}
