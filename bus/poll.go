package bus

import (
	"context"
	"time"

	"github.com/busq/busq/log/problem"
)

// A stream confirms nothing, since what it wrote may not have arrived. While a
// buffer is within these bounds, it keeps that for the stream's next connection.
const (
	maxReplayMessages = 1000
	maxReplayBytes    = 1 << 20
)

// A Poll asks for the messages after a cursor, and confirms those before it.
type Poll struct {
	After uint64
	// An answer stops short of MaxBytes, but has one message at least.
	Max, MaxBytes int
	Wait          time.Duration
	// Replay keeps the latest of the confirmed messages for a poll that goes back.
	Replay bool
}

// A Batch answers a Poll.
type Batch struct {
	Messages []Delivery
	// Cursor is the next After, and Dropped counts the messages lost before these.
	Cursor, Dropped uint64
	// CopiedBytes is the memory that only this batch holds, if its messages came
	// from another node. No limit of the bus covers it.
	CopiedBytes int
}

// A Delivery is one message for one subscription.
type Delivery struct {
	Seq uint64
	// Fields is the inside of the message's JSON object, without seq and reply_to.
	// It is shared, and must not be changed.
	Fields  []byte
	ReplyTo string
}

// Poll reads a subscription, waiting for a message if need be. A poll whose ctx
// ends counts as cut.
func (b *Bus) Poll(ctx context.Context, caller Caller, id string, poll Poll) (Batch, error) {
	result, err := b.relay(ctx, &relayedCall{verb: verbPoll, caller: caller, address: id, poll: poll})
	return result.batch, err
}

// Cut says that the caller of a series of polls has gone.
func (b *Bus) Cut(caller Caller, id string) {
	// If its home cannot be reached, the subscription ends in its own time.
	_, _ = b.relay(b.ctx, &relayedCall{verb: verbCut, caller: caller, address: id})
}

func (s *subscription) poll(ctx context.Context, poll Poll) (Batch, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if poll.After > s.maxCursor {
		return Batch{}, problem.Refuse(problem.CodeInvalidRequest, "after is %d, a cursor that this subscription never gave out; send the cursor of the last answer, or 0 at first", poll.After)
	}
	s.buffer.trim(func(*bufferedMessage) bool {
		return s.buffer.removed < poll.After && (!poll.Replay || s.buffer.exceeds(maxReplayMessages, maxReplayBytes))
	})

	s.open++
	s.opened++
	s.cutAt = time.Time{}
	defer s.closePoll(ctx, s.opened)
	if s.availability() == absent {
		pending := s.updateAvailability(time.Now())
		s.mu.Unlock()
		pending.await(ctx)
		s.mu.Lock()
	}

	var timeout <-chan time.Time
	for mayWait := poll.Wait > 0; ; {
		switch {
		case ctx.Err() != nil:
			return Batch{}, context.Cause(ctx)
		case s.ended != nil:
			return Batch{}, s.ended
		}
		if batch := s.read(poll); len(batch.Messages) > 0 || batch.Dropped > 0 || !mayWait {
			s.maxCursor = max(s.maxCursor, batch.Cursor)
			return batch, nil
		}
		if timeout == nil {
			timeout = time.After(poll.Wait)
		}
		mayWait = s.await(ctx, timeout)
	}
}

// await releases mu until a message arrives or the subscription changes, and is false if the time ran out.
func (s *subscription) await(ctx context.Context, timeout <-chan time.Time) (inTime bool) {
	if s.arrived == nil {
		s.arrived = make(chan struct{})
	}
	arrived := s.arrived
	s.waiting++
	s.updateAvailability(time.Now())
	s.mu.Unlock()
	select {
	case <-arrived:
		inTime = true
	case <-timeout:
	case <-ctx.Done():
	}
	s.mu.Lock()
	s.waiting--
	s.waitedAt = time.Now()
	return inTime
}

func (s *subscription) closePoll(ctx context.Context, number uint64) {
	s.open--
	s.closedAt = time.Now()
	// A cut may be noticed late, when the subscriber is back already.
	if ctx.Err() != nil && number == s.opened {
		s.cutAt = s.closedAt
	}
	s.updateAvailability(s.closedAt)
}

// read passes over requests that are past their deadline or were withdrawn.
func (s *subscription) read(poll Poll) Batch {
	start := max(poll.After, s.buffer.removed)
	batch := Batch{Cursor: start, Dropped: start - poll.After}
	if start == s.buffer.last() {
		return batch
	}
	unread := s.buffer.messages[start-s.buffer.removed:]
	batch.Messages = make([]Delivery, 0, min(len(unread), poll.Max))
	now, bytes := time.Now(), 0
	for _, p := range unread {
		if !p.stale(now) {
			bytes += len(p.fields)
			if n := len(batch.Messages); n == poll.Max || n > 0 && bytes > poll.MaxBytes {
				break
			}
			batch.Messages = append(batch.Messages, Delivery{Seq: batch.Cursor + 1, Fields: p.fields, ReplyTo: p.replyTo})
		}
		batch.Cursor++
	}
	return batch
}
