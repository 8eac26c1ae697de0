package raft

import (
	"context"
	"errors"
	"time"

	hashicorp "github.com/hashicorp/raft"

	"github.com/busq/busq/log/pack"
	"github.com/busq/busq/raft/internal/membership"
	"github.com/busq/busq/raft/internal/rpc"
	"github.com/busq/busq/raft/internal/wake"
	"github.com/busq/busq/raft/peer"
)

// callBackDelay is how long a dial may take before the peer is asked to dial instead.
const callBackDelay = 100 * time.Millisecond

// A conn carries this node's requests to one peer, whichever of them dialled.
type conn struct {
	link *peer.Conn
	rpc.Stream
}

func openConn(link *peer.Conn) *conn {
	link.CloseWhenIdle(idleTimeout)
	return &conn{link: link, Stream: rpc.Stream{ReadWriter: link}}
}

// dial connects to a peer. The peer's DNS name can be stale at this end only, as after a restart under Kubernetes. The
// control link then still works, because either end dials it, so dial also asks the peer over that link to call back.
func (t *transport) dial(id membership.ID, address hashicorp.ServerAddress) (*conn, error) {
	if id.Incarnation() == unknownIncarnation {
		return nil, errors.New("that member has not connected yet")
	}
	n := t.node
	ctx, cancel := context.WithCancel(n.ctx)
	defer cancel()
	connected, failed := make(chan *conn), make(chan error, 2)
	go func() {
		target := peer.Target{Address: n.dialAddress(id, address), Name: id.Name(), Incarnation: id.Incarnation()}
		link, err := n.endpoint.Dial(ctx, peer.Raft, target)
		if err != nil {
			failed <- err
			return
		}
		select {
		case connected <- openConn(link):
		case <-ctx.Done():
			link.Close()
		}
	}()
	go func() {
		if wake.Sleep(ctx, callBackDelay) {
			failed <- t.askToCallBack(ctx, id)
		}
	}()
	var errs []error
	for {
		select {
		case c := <-connected:
			return c, nil
		case c := <-t.calledBackBy(id):
			return c, nil
		case err := <-failed:
			errs = append(errs, err)
			if len(errs) == cap(failed) || !t.mayCallBack(id) && !errors.Is(err, errNoCallBack) {
				return nil, errors.Join(errs...)
			}
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}
}

var errNoCallBack = errors.New("the peer did not call back")

func (t *transport) mayCallBack(id membership.ID) bool {
	latest, heard := t.node.reports.latest(id.Name())
	return heard && latest.ID == id
}

// askToCallBack returns once it is clear that no connection is coming.
func (t *transport) askToCallBack(ctx context.Context, id membership.ID) error {
	if t.mayCallBack(id) {
		if dialled, _ := t.node.reports.mesh.Call(ctx, id.Name(), pack.Encode(&controlCall{callBack: true})); len(dialled) > 0 {
			wake.Sleep(ctx, shortTimeout)
		}
	}
	return errNoCallBack
}

// callBack dials a peer, to answer its requests. It returns nothing if that fails.
func (t *transport) callBack(ctx context.Context, name string) (dialled []byte) {
	for _, target := range t.node.targets() {
		if target.Name != name {
			continue
		}
		if link, err := t.node.endpoint.Dial(ctx, peer.CallBack, target); err == nil {
			t.node.running.Go(func() { t.serve(link) })
			return []byte{1}
		}
	}
	return nil
}

func (t *transport) acceptCallBacks() {
	for {
		accepted, err := t.callBacks.Accept()
		if err != nil {
			return
		}
		link := accepted.(*peer.Conn)
		id, c := membership.NewID(link.Remote().Name, link.Remote().Incarnation), openConn(link)
		select {
		case t.calledBackBy(id) <- c:
		default:
			t.keep(id, c)
		}
	}
}

func (t *transport) calledBackBy(id membership.ID) chan *conn {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	if t.calledBack[id] == nil {
		t.calledBack[id] = make(chan *conn)
	}
	return t.calledBack[id]
}

func (t *transport) reuse(id membership.ID) (c *conn) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	if idle := t.idle[id]; len(idle) > 0 {
		c = idle[len(idle)-1]
		t.idle[id] = idle[:len(idle)-1]
	}
	return c
}

func (t *transport) keep(id membership.ID, c *conn) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	if len(t.idle[id]) == maxIdleConns {
		c.link.Close()
		return
	}
	t.idle[id] = append(t.idle[id], c)
}
