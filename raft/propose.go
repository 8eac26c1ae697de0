package raft

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"time"

	hashicorp "github.com/hashicorp/raft"

	"github.com/busq/busq/log/pack"
	"github.com/busq/busq/raft/internal/health"
	"github.com/busq/busq/raft/internal/library"
	"github.com/busq/busq/raft/internal/wake"
)

const (
	// An entry stops taking proposed commands at either of these. They are a small part of its work, since the queue
	// fills its own through Leadership.Commit.
	maxEntryBytes    = 1 << 20
	maxEntryCommands = 128
	// Past these, waiting commands are refused as overloaded.
	maxPendingBytes    = 64 << 20
	maxPendingCommands = 64 << 10
	// resultGrace is how long the result of an entry in flight is awaited once the term is over.
	resultGrace = 250 * time.Millisecond
)

// A proposal is some commands of one kind, or a barrier if it has none, and their caller.
type proposal struct {
	ctx      context.Context
	kind     Kind
	commands [][]byte
	done     chan struct{}
	at       Entry
	results  []any
	err      error
}

func (p *proposal) size() (bytes int) {
	for _, data := range p.commands {
		bytes += len(data)
	}
	return bytes
}

func (p *proposal) answer(err error) {
	p.err = err
	p.done <- struct{}{}
}

// A batch is the proposals that ride in one entry.
type batch struct {
	proposals []*proposal
	entry     entry
	encoded   []byte
	at        Entry
	results   []any
	answering sync.Once
	done      chan struct{}
}

// is reports whether data is this batch's entry. It compares addresses, since the library hands back the slice that it was given.
func (b *batch) is(data []byte) bool { return len(data) > 0 && &data[0] == &b.encoded[0] }

func (b *batch) answer(err error) {
	b.answering.Do(func() {
		var rest []any
		if err == nil { // otherwise the machines may be adding to them
			rest = b.results
		}
		for _, p := range b.proposals {
			if err == nil {
				p.at = b.at
				p.results = rest[:len(p.commands)]
				rest = rest[len(p.commands):]
			}
			p.answer(err)
		}
		close(b.done)
	})
}

// A proposer commits one term's commands. It keeps one entry in flight, and all
// that arrives meanwhile rides in the next: no timer, so a lone call goes at once.
type proposer struct {
	arrived chan struct{}

	mutex   sync.Mutex
	waiting []*proposal
	bytes   int64
	closed  bool
}

// Propose commits a command and returns its machine's result. It works only on
// the leader; see Route. If ctx ends before the command is put in an entry, nothing
// is applied, and after that Propose waits to learn the outcome.
func (n *Node) Propose(ctx context.Context, kind Kind, data []byte) (any, error) {
	result, _, err := n.term.Load().propose(ctx, command{kind: kind, data: data})
	return result, err
}

// Barrier proves that this node led at some moment during the call, and that its
// state is no older than that. It returns that moment's cluster time.
func (n *Node) Barrier(ctx context.Context) (now int64, err error) {
	_, at, err := n.term.Load().propose(ctx, command{})
	if errors.Is(err, ErrOutcomeUnknown) {
		err = ErrNotLeader // a barrier changes nothing
	}
	return at.Time, err
}

func (t *term) propose(ctx context.Context, c command) (any, Entry, error) {
	if t == nil {
		return nil, Entry{}, ErrNotLeader
	}
	p := &proposal{ctx: ctx, kind: c.kind, done: make(chan struct{}, 1)}
	if c.kind != 0 {
		p.commands = [][]byte{c.data}
	}
	if err := t.proposer.add(p); err != nil {
		return nil, Entry{}, err
	}
	<-p.done
	if len(p.results) == 0 {
		return nil, p.at, p.err
	}
	return p.results[0], p.at, nil
}

func (q *proposer) add(p *proposal) error {
	q.mutex.Lock()
	defer q.mutex.Unlock()
	switch {
	case q.closed:
		return ErrNotLeader
	case q.bytes+int64(p.size()) > maxPendingBytes || len(q.waiting) >= maxPendingCommands:
		return ErrOverloaded
	}
	q.bytes += int64(p.size())
	q.waiting = append(q.waiting, p)
	if len(q.waiting) == 1 {
		wake.Notify(q.arrived)
	}
	return nil
}

func (q *proposer) pendingBytes() int64 {
	q.mutex.Lock()
	defer q.mutex.Unlock()
	return q.bytes
}

// take returns the next entry's proposals, less those whose callers have left.
func (q *proposer) take() (taken []*proposal) {
	q.mutex.Lock()
	defer q.mutex.Unlock()
	count, bytes, commands := 0, 0, 0
	for ; count < len(q.waiting) && bytes < maxEntryBytes && commands < maxEntryCommands; count++ {
		p := q.waiting[count]
		q.bytes -= int64(p.size())
		if p.ctx.Err() != nil {
			p.answer(context.Cause(p.ctx))
			continue
		}
		taken = append(taken, p)
		bytes += p.size()
		commands += len(p.commands)
	}
	q.waiting = q.waiting[:copy(q.waiting, q.waiting[count:])]
	return taken
}

func (q *proposer) close() {
	q.mutex.Lock()
	defer q.mutex.Unlock()
	for _, p := range q.waiting {
		p.answer(ErrNotLeader)
	}
	q.waiting, q.bytes = nil, 0
	q.closed = true
}

// runProposer commits what is proposed. It returns once the term is over and none of its entries is awaited.
func (t *term) runProposer() {
	defer func() {
		t.proposer.close()
		t.inFlight <- struct{}{}
	}()
	for t.ctx.Err() == nil {
		if !t.commitProposed() {
			select {
			case <-t.proposer.arrived:
			case <-t.ctx.Done():
			}
		}
	}
}

func (t *term) commitProposed() (found bool) {
	if !t.acquireSlot() {
		return false
	}
	defer t.releaseSlot()
	taken := t.proposer.take()
	if len(taken) > 0 {
		t.commit(taken)
	}
	return len(taken) > 0
}

func (t *term) commit(taken []*proposal) {
	n, started := t.node, time.Now()
	b := &batch{proposals: taken, entry: entry{time: n.Now()}, done: make(chan struct{})}
	const fieldBytes = 16
	size := fieldBytes
	for _, p := range taken {
		for _, data := range p.commands {
			b.entry.commands = append(b.entry.commands, command{kind: p.kind, data: data})
			size += len(data) + fieldBytes
		}
	}
	b.encoded = pack.Append(make([]byte, 0, size), &b.entry)
	n.fsm.proposed.Store(b)
	future := t.raft.Apply(b.encoded, health.StallLimit)
	// Applying the entry closes b.done, which is the quickest news of success. Only the future reports a failure.
	t.slowTimer.Reset(electionTimeout)
	select {
	case <-b.done:
	case <-t.slowTimer.C:
		b.answer(cmp.Or(t.awaitResult(future), ErrOutcomeUnknown)) // on success they have answered
	case <-t.ctx.Done():
		b.answer(cmp.Or(t.awaitResult(future), ErrOutcomeUnknown))
	}
	if !n.fsm.proposed.CompareAndSwap(b, nil) && n.config.ObserveCommit != nil {
		n.config.ObserveCommit(time.Since(started), len(b.entry.commands), len(b.encoded))
	}
}

// awaitResult says how an entry fared. It waits a little longer than the term lasts,
// since a leader that removes itself ends its term by succeeding.
func (t *term) awaitResult(future hashicorp.Future) error {
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	defer context.AfterFunc(t.ctx, func() { time.AfterFunc(resultGrace, cancel) })()
	switch err := library.Await(ctx, future); {
	case err == nil:
		return nil
	case errors.Is(err, hashicorp.ErrNotLeader), errors.Is(err, hashicorp.ErrEnqueueTimeout),
		errors.Is(err, hashicorp.ErrLeadershipTransferInProgress):
		return ErrNotLeader
	default:
		return ErrOutcomeUnknown
	}
}
