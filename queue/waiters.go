package queue

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/busq/busq/log/problem"
	"github.com/busq/busq/raft"
)

// A call for a status, or a watch of locks, waits on the node that took it. Every node applies every command, so each can
// wake its own callers, and an election does not concern them. A caller that is woken asks the leader again.

// maxAwaitedMessages bounds the messages that one node's calls wait on: one for each status, and one for each receipt of
// a watch. One project may use half of them.
const maxAwaitedMessages = 500_000

var errTooManyAwaited = problem.Refuse(problem.CodeOverloaded,
	"this node's watches and status calls wait on too many messages (%d in all, or half of that in one project); "+
		"retry shortly, or use another node", maxAwaitedMessages)

// messageWaiters are the calls on this node that wait for messages to change.
type messageWaiters struct {
	// awaited is the sum of the messages that the calls wait on. It changes only under the mutex.
	awaited atomic.Int64
	// refused counts the calls that were over the limit.
	refused  atomic.Uint64
	mutex    sync.Mutex
	projects map[string]*projectWaiters
}

type projectWaiters struct {
	awaited int
	// byMessage has the first of each message's waiters.
	byMessage map[uint64]*waiter
}

// A waiter is one call's wait on one message. The waiters of a message form a list.
type waiter struct {
	message        uint64
	woken          chan struct{}
	previous, next *waiter
}

// add makes a change to any of some messages send on woken, until the caller calls stop.
func (w *messageWaiters) add(project string, messages []uint64) (woken <-chan struct{}, stop func(), err error) {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	p := w.projects[project]
	if p == nil {
		p = &projectWaiters{byMessage: map[uint64]*waiter{}}
	}
	if int(w.awaited.Load())+len(messages) > maxAwaitedMessages || p.awaited+len(messages) > maxAwaitedMessages/2 {
		w.refused.Add(1)
		return nil, nil, errTooManyAwaited
	}
	if w.projects == nil {
		w.projects = map[string]*projectWaiters{}
	}
	w.projects[project] = p
	p.awaited += len(messages)
	w.awaited.Add(int64(len(messages)))
	signal := make(chan struct{}, 1)
	waiters := make([]waiter, len(messages))
	for i, message := range messages {
		first := p.byMessage[message]
		waiters[i] = waiter{message: message, woken: signal, next: first}
		if first != nil {
			first.previous = &waiters[i]
		}
		p.byMessage[message] = &waiters[i]
	}
	return signal, func() { w.remove(project, waiters) }, nil
}

func (w *messageWaiters) remove(project string, waiters []waiter) {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	p := w.projects[project]
	for i := range waiters {
		leaving := &waiters[i]
		if leaving.next != nil {
			leaving.next.previous = leaving.previous
		}
		switch {
		case leaving.previous != nil:
			leaving.previous.next = leaving.next
		case leaving.next != nil:
			p.byMessage[leaving.message] = leaving.next
		default:
			delete(p.byMessage, leaving.message)
		}
	}
	p.awaited -= len(waiters)
	w.awaited.Add(-int64(len(waiters)))
	if p.awaited == 0 {
		delete(w.projects, project)
	}
}

// waitIn reports whether any call waits on one of a project's messages.
func (w *messageWaiters) waitIn(project string) bool {
	if w.awaited.Load() == 0 {
		return false
	}
	w.mutex.Lock()
	defer w.mutex.Unlock()
	return w.projects[project] != nil
}

// wake wakes the calls that wait on some of a project's messages.
func (w *messageWaiters) wake(project string, messages []uint64) {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	if p := w.projects[project]; p != nil {
		for _, message := range messages {
			p.byMessage[message].wakeList()
		}
	}
}

// wakeAll wakes every call, for a node that has passed over some commands.
func (w *messageWaiters) wakeAll() {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	for _, p := range w.projects {
		p.wakeAll()
	}
}

// wakeProject wakes every call that waits on a message of one project.
func (w *messageWaiters) wakeProject(project string) {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	if p := w.projects[project]; p != nil {
		p.wakeAll()
	}
}

func (p *projectWaiters) wakeAll() {
	for _, first := range p.byMessage {
		first.wakeList()
	}
}

// wakeList wakes a waiter, which may be nil, and those that follow it.
func (w *waiter) wakeList() {
	for ; w != nil; w = w.next {
		select {
		case w.woken <- struct{}{}:
		default:
		}
	}
}

// A look asks the leader about the messages that a call waits on, and reports whether the call now has its answer. If
// againIn is not zero, the answer may change after that long with no command.
type look = func() (answered bool, againIn time.Duration, err error)

// lookAside runs a look in a goroutine of its own. A read of the store needs a deep stack, which thousands of waiting
// calls would otherwise each keep.
func lookAside(look look) (answered bool, againIn time.Duration, err error) {
	err = raft.ErrNotLeader // This stands if a failing disk ends the goroutine.
	var looking sync.WaitGroup
	looking.Go(func() { answered, againIn, err = look() })
	looking.Wait()
	return answered, againIn, err
}

// awaitMessages looks at some messages, and again whenever one changes, until the call has its answer or wait is over.
//
// No change is missed. The wait begins before the first look, and a command that the leader applies after that look is
// applied here later still.
func (s *Service) awaitMessages(ctx context.Context, project string, messages []uint64, wait time.Duration, look look) error {
	if wait == 0 {
		_, _, err := look()
		return err
	}
	woken, stop, err := s.waiters.add(project, messages)
	if err != nil {
		return err
	}
	defer stop()
	over := time.NewTimer(wait)
	defer over.Stop()
	for {
		answered, againIn, err := lookAside(look)
		if answered || err != nil {
			return err
		}
		var due <-chan time.Time
		if againIn > 0 {
			due = time.After(againIn)
		}
		select {
		case <-woken:
		case <-due:
		case <-over.C:
			return nil
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}
