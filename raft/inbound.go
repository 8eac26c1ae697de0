package raft

import (
	"cmp"
	"context"
	"errors"
	"io"
	"slices"
	"sync"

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
	w := &stream{ReadWriter: link}
	for {
		request, err := w.receive()
		if err == nil && n.raft.Load() == nil {
			n.join(remote.Cluster)
		}
		if err != nil || remote.Cluster != n.ClusterID() {
			return
		}
		// A report would say so too, but the leader's appends could first hide what the node has forgotten.
		if n.failIfRolledBack(request.knownIndex, remote.Name) {
			return
		}
		if applied := n.folder.State.Position(); request.kind == kindAppend && request.index == applied.Index && request.indexTerm == applied.Term {
			// The entry before these is the state's last. The library would look for it in a
			// log that may start after it, and refuse them.
			request.index, request.indexTerm = 0, 0
		}
		var answer message
		switch {
		case request.kind == kindSnapshot:
			answer, err = t.receiveSnapshot(w, &request, from)
		case request.kind == kindVote, request.kind == kindPreVote:
			answer, err = t.deliver(t.voteRequest(&request, from), nil)
		case len(request.entries) > 0:
			answer, err = t.receiveEntries(&request, from)
		default:
			answer, err = t.deliver(request.request(from), nil)
		}
		if err != nil || w.send(&answer) != nil {
			return
		}
	}
}

// voteRequest lets a candidate stand although this node's members lack it, if its log is ahead of this node's.
//
// Raft asks only that, but the library also refuses whoever is not a voter in its latest members, which are stale if it
// missed a change. It would then never help to elect the one leader that could bring it up to date. It checks
// the request's ID and records the vote under its Addr, so the ID is swapped for one that passes.
func (t *transport) voteRequest(m *message, candidate nodeID) any {
	request, members := m.request(candidate), t.node.members()
	index, term := t.node.store.lastEntry()
	voter := slices.IndexFunc(members, func(server hashicorp.Server) bool { return server.Suffrage == hashicorp.Voter })
	if members.votes(candidate) || voter < 0 || cmp.Or(cmp.Compare(m.indexTerm, term), cmp.Compare(m.index, index)) <= 0 {
		return request
	}
	switch request := request.(type) {
	case *hashicorp.RequestVoteRequest:
		request.ID = []byte(members[voter].ID)
	case *hashicorp.RequestPreVoteRequest:
		request.ID = []byte(members[voter].ID)
	}
	return request
}

// backlogBytes is how many bytes of entries a follower takes before it checks that it has applied the lot before.
const backlogBytes = 8 << 20

// A backlog holds appends back while this node is slow to apply. The library would queue a thousand entries of any size.
type backlog struct {
	mutex sync.Mutex
	bytes int
	// checkpoint is an entry that the state must reach before more than backlogBytes follow it.
	checkpoint uint64
}

// admit gives up before the leader does, so that the appends which it repeats do not pile up here.
func (b *backlog) admit(n *Node, m *message) error {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	for _, entry := range m.entries {
		b.bytes += len(entry.Data)
	}
	r := n.raft.Load()
	if b.bytes < backlogBytes || r == nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(n.ctx, stallLimit)
	defer cancel()
	if err := n.WaitApplied(ctx, b.checkpoint); err != nil {
		return err
	}
	// The library has queued all up to its applied index, except the entries that open a term, which the state never sees.
	for b.bytes, b.checkpoint = 0, r.AppliedIndex(); b.checkpoint > n.Applied(); b.checkpoint-- {
		if entry, err := n.store.Get(b.checkpoint); err == nil && hashicorp.LogType(entry.Type) == hashicorp.LogCommand {
			break
		}
	}
	return nil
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
		return answerOf(response.Response), errors.Join(response.Error, n.store.waitSynced(), context.Cause(n.ctx))
	case <-n.ctx.Done():
		return message{}, context.Cause(n.ctx)
	}
}

// campaign has this node stand for election now.
func (t *transport) campaign() {
	_, _ = t.deliver((&message{kind: kindCampaign}).request(t.node.id), nil) // the election timeout still runs
}
