package bus

import (
	"sync"
	"time"

	"github.com/busq/busq/log/problem"
)

// A subscription is a buffer on its home node, and the polls that read it.
type subscription struct {
	bus   *Bus
	route route

	mu        sync.Mutex
	ended     *problem.Refusal // what its open polls are told; nil while it lasts
	unbind    func() bool      // from its token's life
	buffer    buffer
	maxCursor uint64        // the highest cursor given out
	arrived   chan struct{} // if a poll waits, closed when it should look again
	// valuesThrough is the order of the last value that it could have started with.
	valuesThrough uint64
	presence
}

func (s *subscription) offer(messages []*bufferedMessage) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for len(messages) > 0 && messages[0].order != 0 && messages[0].order <= s.valuesThrough {
		messages = messages[1:]
	}
	if s.ended != nil {
		return
	}
	s.buffer.add(messages...)
	s.bus.delivered.Add(uint64(len(messages)))
	s.evict(func(*bufferedMessage) bool { return s.buffer.exceeds(maxBufferedMessages, maxBufferedBytes) })
	s.wake()
}

// offerRequest buffers a request, or says why not. A request pushes out nothing
// but others that are past their deadline.
func (s *subscription) offerRequest(p *bufferedMessage) *problem.Refusal {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case s.ended != nil:
		return errReceiverEnded
	case s.availability() == absent:
		return errReceiverAbsent
	}
	full := func() bool { return s.buffer.exceeds(maxBufferedMessages-1, maxBufferedBytes-len(p.fields)) }
	if s.evict(func(oldest *bufferedMessage) bool { return full() && oldest.stale(time.Now()) }); full() {
		return errReceiverFull
	}
	s.buffer.add(p)
	s.bus.delivered.Add(1)
	s.wake()
	return nil
}

// evict drops the oldest messages while more says so. It needs mu.
func (s *subscription) evict(more func(oldest *bufferedMessage) bool) {
	s.buffer.trim(func(oldest *bufferedMessage) bool {
		if !more(oldest) {
			return false
		}
		if s.buffer.removed >= s.maxCursor {
			s.bus.dropped.Add(1)
			s.withdraw(oldest, errReceiverFull)
		}
		return true
	})
}

// withdraw takes back a message that was never handed out, if it is a request.
func (s *subscription) withdraw(p *bufferedMessage, why *problem.Refusal) {
	if p.replyTo != "" && !p.stale(time.Now()) {
		p.deadline = time.Time{}
		s.bus.sendRefusal(p.replyTo, why)
	}
}

func (s *subscription) bufferedBytes() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.buffer.bytes
}

func (s *subscription) shrink(bytes int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.evict(func(*bufferedMessage) bool { return s.buffer.bytes > bytes })
}

func (s *subscription) wake() {
	if s.arrived != nil {
		close(s.arrived)
		s.arrived = nil
	}
}

// end removes the subscription, and returns the means to wait until peers know.
func (s *subscription) end(why *problem.Refusal) routeSync {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.endLocked(why)
}

func (s *subscription) endLocked(why *problem.Refusal) routeSync {
	if s.ended != nil {
		return nil
	}
	s.ended = why
	s.unbind()
	s.timer.Stop()
	s.buffer.trim(func(*bufferedMessage) bool { return true })
	s.wake()

	b, r := s.bus, &s.route
	b.mu.Lock()
	defer b.mu.Unlock()
	b.quotas.subscriptions.release(r.tokenID, 1)
	b.quotas.patterns.release(r.tokenID, len(r.Patterns))
	delete(b.byID, r.id)
	delete(b.bySerial, r.serial)
	b.removeRoute(r, errReceiverEnded)
	return b.syncRoute(r)
}

// removeRoute needs mu.
func (b *Bus) removeRoute(r *route, why *problem.Refusal) {
	b.router.setPatterns(r, nil)
	b.correlator.retire(r, why)
}
