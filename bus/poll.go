package bus

import (
	"context"
	"time"

	"github.com/busq/busq/log/problem"
)

// What a stream wrote may not have arrived. So a buffer that is within these bounds keeps the messages that were written,
// for the stream's next connection.
const (
	maxReplayMessages = 1000
	maxReplayBytes    = 1 << 20
)

// A Poll asks for the messages after a cursor, and confirms the messages up to it.
type Poll struct {
	After uint64
	// An answer has at most Max messages. It stays within MaxBytes, unless its first message alone is larger.
	Max, MaxBytes int
	Wait          time.Duration
	// Replay keeps the latest of the confirmed messages, for a later poll that has an earlier cursor.
	Replay bool
}

// A Batch answers a Poll.
type Batch struct {
	Messages []Delivery
	// Cursor is the After of the next poll. Dropped counts the messages that were lost just before these.
	Cursor, Dropped uint64
	// CopiedBytes is the memory that only this batch holds, because its messages came from another node. The bus's
	// limits do not count it.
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

// Poll reads a subscription, and waits for a message if there is none. A poll whose ctx ends counts as cut.
func (b *Bus) Poll(ctx context.Context, caller Caller, id string, poll Poll) (Batch, error) {
	result, err := b.relay(ctx, &relayedCall{verb: verbPoll, caller: caller, address: id, poll: poll})
	return result.batch, err
}

// Cut records that the reader of a stream has gone, between two of the stream's polls.
func (b *Bus) Cut(caller Caller, id string) {
	// If the subscription's home cannot be reached, the subscription ends when it has been idle for long enough.
	_, _ = b.relay(b.ctx, &relayedCall{verb: verbCut, caller: caller, address: id})
}

func (s *subscription) poll(ctx context.Context, poll Poll) (Batch, error) {
	defer s.bus.shed() // the poll may add stored values to the buffer
	s.mu.Lock()
	defer s.mu.Unlock()
	if poll.After > s.maxCursor {
		return Batch{}, problem.Refuse(problem.CodeInvalidRequest,
			"after is %d, a cursor that this subscription never gave out; send the cursor of the last answer, or 0 at first",
			poll.After)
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
	mayWait := poll.Wait > 0
	for {
		if err := s.fill(ctx, poll.After, poll.Max, poll.MaxBytes); err != nil {
			return Batch{}, err
		}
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

// await releases s.mu until a message arrives or the subscription changes. It returns false if the timeout or the end of
// ctx came first.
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

// closePoll records the end of a poll. Its number is the value of s.opened when it began.
func (s *subscription) closePoll(ctx context.Context, number uint64) {
	s.open--
	s.closedAt = time.Now()
	// Only the latest poll counts as cut, because a cut may be noticed when the subscriber is already back.
	if ctx.Err() != nil && number == s.opened {
		s.cutAt = s.closedAt
	}
	s.updateAvailability(s.closedAt)
}

// read returns the answer to a poll. It skips the requests that are past their deadline or were withdrawn.
func (s *subscription) read(poll Poll) Batch {
	start := max(poll.After, s.buffer.removed)
	batch := Batch{Cursor: start, Dropped: start - poll.After}
	if start == s.buffer.last() {
		return batch
	}
	unread := s.buffer.after(start)
	batch.Messages = make([]Delivery, 0, min(len(unread), poll.Max))
	now := time.Now()
	bytes := 0
	for _, m := range unread {
		if !m.stale(now) {
			bytes += len(m.fields)
			if count := len(batch.Messages); count == poll.Max || count > 0 && bytes > poll.MaxBytes {
				break
			}
			batch.Messages = append(batch.Messages, Delivery{Seq: batch.Cursor + 1, Fields: m.fields, ReplyTo: m.replyTo})
		}
		batch.Cursor++
	}
	return batch
}
