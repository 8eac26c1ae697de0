package workload

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	busq "github.com/busq/busq/api/client"
	"github.com/busq/busq/bench/faults/check"
	"github.com/busq/busq/bench/harness"
)

const (
	// A stream pushes linkBatch messages, or one queued request, and then pauses for linkPause.
	linkBatch = 10
	linkPause = 100 * time.Millisecond
	// workerLease is short, so that a request whose lock got no answer soon comes back.
	workerLease = 2 * time.Second
)

// A LinkStream pushes numbered messages at one end of a link, and reads what has arrived at the other.
type LinkStream struct {
	// From and To are the two ends. Their clients must not repeat calls, since a fault may outlast an idempotency key.
	From, To *busq.Client
	Subject  string
	// Entities is how many entities the messages take in turn, or zero for none.
	Entities int
	// Requests makes the messages queued requests, which Answer answers.
	Requests bool
	History  check.LinkStream

	// locked has the name of each request that Answer has locked, by its id.
	locked map[string]string
}

// Push pushes until ctx ends.
func (s *LinkStream) Push(ctx context.Context) {
	count := linkBatch
	if s.Requests {
		count = 1
	}
	for number := 0; harness.Sleep(ctx, linkPause) == nil; {
		batch := busq.Batch{Requests: s.Requests}
		push := check.Push{Call: check.Call{Outcome: check.Unknown}}
		for range count {
			name := fmt.Sprint(s.Subject, "#", number)
			draft := busq.Draft{Subject: s.Subject, Payload: name}
			if s.Entities > 0 {
				draft.Entity = fmt.Sprint("e", number%s.Entities)
			}
			batch.Messages = append(batch.Messages, draft)
			push.Names = append(push.Names, name)
			number++
		}
		// The last push is not cut short, or it could be stored after the source has been found empty.
		var err error
		push.IDs, err = s.From.PushBatch(context.WithoutCancel(ctx), batch)
		if err == nil {
			push.Outcome = check.Answered
		} else if errors.Is(err, busq.ErrUnavailable) {
			push.Outcome = check.Refused
		}
		s.History.Pushes = append(s.History.Pushes, push)
	}
}

// Answer answers each request that arrives with its own name, until ctx ends.
func (s *LinkStream) Answer(ctx context.Context) {
	s.locked = map[string]string{}
	options := busq.LockOptions{Max: busq.MaxBatch, Lease: workerLease, Wait: time.Second}
	for ctx.Err() == nil {
		requests, err := s.To.Lock(ctx, s.Subject, options)
		for _, request := range requests {
			s.locked[request.ID] = nameIn(request.Payload)
			_ = s.To.Reply(ctx, request.ReplyTo, request.Payload) // After a failure, the request is locked again.
		}
		if err != nil {
			_ = harness.Sleep(ctx, linkPause)
		}
	}
}

func nameIn(payload []byte) string { return strings.Trim(string(payload), `"`) }

// Finish completes the history, once the link has emptied the source and Answer has returned. It may be repeated.
func (s *LinkStream) Finish(ctx context.Context) error {
	s.History.Arrived = check.Read{Queue: s.Subject}
	arrived := map[string]string{}
	maps.Copy(arrived, s.locked)
	for page := (busq.Page{Max: busq.MaxBatch}); ; {
		stored, err := s.To.Peek(ctx, s.Subject, "", page)
		if err != nil {
			return err
		}
		for _, m := range stored.Messages {
			arrived[m.ID] = nameIn(m.Payload)
		}
		if stored.Next == nil {
			break
		}
		page.After = *stored.Next
	}
	for _, id := range slices.Sorted(maps.Keys(arrived)) {
		s.History.Arrived.Messages = append(s.History.Arrived.Messages, check.Message{Name: arrived[id], ID: id})
	}
	if s.Requests {
		return s.collectAnswers(ctx)
	}
	return nil
}

func (s *LinkStream) collectAnswers(ctx context.Context) error {
	s.History.Answers = map[string]string{}
	for _, push := range s.History.Pushes {
		if push.Outcome != check.Answered {
			continue
		}
		answer, err := s.From.Answer(ctx, push.IDs[0], 0)
		switch {
		case err == nil:
			s.History.Answers[push.Names[0]] = nameIn(answer.Payload)
		case errors.Is(err, busq.ErrNoReply), errors.Is(err, busq.ErrRejected), errors.Is(err, busq.ErrNotFound):
			s.History.Answers[push.Names[0]] = err.Error()
		default:
			return err
		}
	}
	return nil
}
