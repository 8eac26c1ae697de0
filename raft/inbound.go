package raft

import (
	"cmp"
	"context"
	"errors"
	"io"
	"slices"
	"sync"

	hashicorp "github.com/hashicorp/raft"

	"github.com/busq/busq/raft/internal/health"
	"github.com/busq/busq/raft/internal/membership"
	"github.com/busq/busq/raft/internal/rpc"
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
	from := membership.NewID(remote.Name, remote.Incarnation)
	w := &rpc.Stream{ReadWriter: link}
	for {
		request, err := w.Receive()
		if err == nil && n.raft.Load() == nil {
			n.join(remote.Cluster)
		}
		if err != nil || remote.Cluster != n.ClusterID() {
			return
		}
		// Check for a folder that was put back from a copy before taking any entry. The periodic reports detect that too,
		// but appends could refill the log first, and hide that this node has also forgotten its votes.
		if n.failIfRolledBack(request.KnownIndex, remote.Name) {
			return
		}
		applied := n.folder.State.Position()
		if request.Kind == rpc.KindAppend && request.Index == applied.Index && request.IndexTerm == applied.Term {
			// The entry before these is the state's last. The library would look for it in a
			// log that may start after it, and refuse them.
			request.Index, request.IndexTerm = 0, 0
		}
		var answer rpc.Message
		switch {
		case request.Kind == rpc.KindSnapshot:
			answer, err = t.receiveSnapshot(w, &request, from)
		case request.Kind == rpc.KindVote, request.Kind == rpc.KindPreVote:
			answer, err = t.deliver(t.voteRequest(&request, from), nil)
		case len(request.Entries) > 0:
			answer, err = t.receiveEntries(&request, from)
		default:
			answer, err = t.deliver(request.Request(from), nil)
		}
		if err != nil || w.Send(&answer) != nil {
			return
		}
	}
}

// voteRequest lets a candidate get a vote although this node's members lack it, if its log is ahead of this node's.
//
// Raft asks only that, but the library also refuses whoever is not a voter in its latest members, which are stale if it
// missed a change. It would then never help to elect the one leader that could bring it up to date. It checks
// the request's ID and records the vote under its Addr, so the ID is swapped for one that passes.
func (t *transport) voteRequest(m *rpc.Message, candidate membership.ID) any {
	request, members := m.Request(candidate), t.node.members()
	index, term := t.node.store.lastEntry()
	voter := slices.IndexFunc(members, func(server hashicorp.Server) bool { return server.Suffrage == hashicorp.Voter })
	if members.Votes(candidate) || voter < 0 || cmp.Or(cmp.Compare(m.IndexTerm, term), cmp.Compare(m.Index, index)) <= 0 {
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

// backlogBytes is how many bytes of entries a follower accepts before it waits until the earlier ones have been applied.
const backlogBytes = 8 << 20

// A backlog holds appends back while this node is slow to apply. The library would queue a thousand entries of any size.
type backlog struct {
	mutex sync.Mutex
	bytes int
	// checkpoint is an entry that the state must reach before more than backlogBytes follow it.
	checkpoint uint64
}

// admit waits until there is room for an append. It times out before the leader does, so that the leader's repeats do
// not pile up here.
func (b *backlog) admit(n *Node, m *rpc.Message) error {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	for _, entry := range m.Entries {
		b.bytes += len(entry.Data)
	}
	r := n.raft.Load()
	if b.bytes < backlogBytes || r == nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(n.ctx, health.StallLimit)
	defer cancel()
	if err := n.WaitApplied(ctx, b.checkpoint); err != nil {
		return err
	}
	// The library has queued all up to its applied index, except the entries that open a term, which the state never sees.
	b.bytes = 0
	b.checkpoint = r.AppliedIndex()
	for ; b.checkpoint > n.Applied(); b.checkpoint-- {
		if entry, err := n.store.Get(b.checkpoint); err == nil && hashicorp.LogType(entry.Type) == hashicorp.LogCommand {
			break
		}
	}
	return nil
}

// deliver has the library answer a request.
func (t *transport) deliver(request any, body io.Reader) (rpc.Message, error) {
	n := t.node
	if request == nil || n.raft.Load() == nil {
		return rpc.Message{}, errors.New("not a request that this node can answer")
	}
	responses := make(chan hashicorp.RPCResponse, 1)
	select {
	case t.incoming <- hashicorp.RPC{Command: request, Reader: body, RespChan: responses}:
	case <-n.ctx.Done():
		return rpc.Message{}, context.Cause(n.ctx)
	}
	select {
	case response := <-responses:
		// A former leader may be vouching for entries that it has yet to sync; see StoreLogs.
		return rpc.AnswerOf(response.Response), errors.Join(response.Error, n.store.waitSynced(), context.Cause(n.ctx))
	case <-n.ctx.Done():
		return rpc.Message{}, context.Cause(n.ctx)
	}
}

// campaign has this node start an election now.
func (t *transport) campaign() {
	_, _ = t.deliver((&rpc.Message{Kind: rpc.KindCampaign}).Request(t.node.id), nil) // the election timeout still runs
}
