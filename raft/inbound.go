package raft

import (
	"context"
	"errors"
	"io"

	hashicorp "github.com/hashicorp/raft"

	"github.com/busq/busq/raft/peer"
)

func (t *transport) accept() {
	for {
		accepted, err := t.listener.Accept()
		if err != nil {
			return
		}
		t.node.running.Go(func() { t.serve(accepted.(*peer.Conn)) })
	}
}

// serve answers one connection's requests in turn. Any fault closes it.
func (t *transport) serve(link *peer.Conn) {
	defer link.Close()
	link.CloseWhenIdle(idleTimeout)
	n, remote := t.node, link.Remote()
	from := newNodeID(remote.Name, remote.Incarnation)
	w := &wire{ReadWriter: link}
	for {
		request, err := w.receive()
		if err == nil && n.raft.Load() == nil {
			n.join(remote.Cluster)
		}
		if err != nil || remote.Cluster != n.ClusterID() {
			return
		}
		// A report would say so too, but the leader's appends could first hide what the node has forgotten.
		if n.condemnIfBehind(request.held, remote.Name) {
			return
		}
		if applied := n.folder.State.Position(); request.kind == kindAppend && request.index == applied.Index && request.indexTerm == applied.Term {
			// The entry before these is the state's last. The library would look for it in a
			// log that may start after it, and refuse them.
			request.index, request.indexTerm = 0, 0
		}
		var answer message
		if request.kind == kindSnapshot {
			answer, err = t.receiveSnapshot(w, &request, from)
		} else {
			answer, err = t.deliver(request.request(from), nil)
		}
		if err != nil || w.send(&answer) != nil {
			return
		}
	}
}

// deliver has the library answer a request.
func (t *transport) deliver(request any, body io.Reader) (message, error) {
	n := t.node
	if request == nil || n.raft.Load() == nil {
		return message{}, errors.New("not a request that this node can answer")
	}
	responses := make(chan hashicorp.RPCResponse, 1)
	select {
	case t.incoming <- hashicorp.RPC{Command: request, Reader: body, RespChan: responses}:
	case <-n.ctx.Done():
		return message{}, context.Cause(n.ctx)
	}
	select {
	case response := <-responses:
		// A former leader may be vouching for entries that it has yet to sync; see StoreLogs.
		return answerOf(response.Response), errors.Join(response.Error, n.store.synced(), context.Cause(n.ctx))
	case <-n.ctx.Done():
		return message{}, context.Cause(n.ctx)
	}
}

// campaign has this node stand for election now.
func (t *transport) campaign() {
	_, _ = t.deliver((&message{kind: kindCampaign}).request(t.node.id), nil) // the timeouts remain
}
