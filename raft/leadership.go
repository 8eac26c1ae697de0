package raft

import (
	"context"
	"errors"
)

// A Leadership is one term of this node's leading, for work that fills entries itself.
type Leadership struct{ term *term }

// BeforeLead calls prepare before each term serves a call, and then runs the function that it returns, which must
// return once the term's context ends. It must precede Start.
func (n *Node) BeforeLead(prepare func(Leadership) (work func())) {
	n.beforeLead = append(n.beforeLead, prepare)
}

// Context ends with the term.
func (l Leadership) Context() context.Context { return l.term.ctx }

// Commit puts some commands in one entry, and returns their machine's results. With none it is a barrier. Whatever
// waits in Propose or Barrier rides along.
func (l Leadership) Commit(kind Kind, commands [][]byte) ([]any, error) {
	t := l.term
	if !t.acquireSlot() {
		return nil, ErrNotLeader
	}
	defer t.releaseSlot()
	p := &proposal{kind: kind, commands: commands, done: make(chan struct{}, 1)}
	t.commit(append(t.proposer.take(), p))
	<-p.done
	if len(commands) == 0 && errors.Is(p.err, ErrOutcomeUnknown) {
		return nil, ErrNotLeader
	}
	return p.results, p.err
}

// acquireSlot waits until no entry is in flight, and is false if the term ends first.
func (t *term) acquireSlot() bool {
	select {
	case t.inFlight <- struct{}{}:
	case <-t.ctx.Done():
		return false
	}
	if t.ctx.Err() != nil {
		t.releaseSlot()
		return false
	}
	return true
}

func (t *term) releaseSlot() { <-t.inFlight }
