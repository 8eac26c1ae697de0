package heavy

import (
	"context"
	"fmt"
	"io"
	"math"
	"time"

	"github.com/busq/busq/api/wire"
	"github.com/busq/busq/bench/harness"
	"github.com/busq/busq/bench/harness/rest"
)

const (
	// messageMark occurs once in each message of an answer. No payload holds it, since the loads' payloads hold no quotes.
	messageMark = `"attempts":`
	// refusedPause is how long a caller waits before it repeats a call that was refused.
	refusedPause = time.Second
)

// call makes a request, and repeats it for as long as the node refuses it with nothing changed. If the request has an
// idempotency key, call also repeats it after an unknown outcome.
func (s *session) call(ctx context.Context, request rest.Request, answer any) error {
	request.Project = s.Project
	for {
		err := s.api.Do(ctx, s.URL, request, answer)
		if err == nil {
			return nil
		}
		code := rest.Code(err)
		refused := code == wire.CodeOverloaded || code == wire.CodeUnavailable
		if !refused && (request.Key == "" || code != wire.CodeOutcomeUnknown) {
			return fmt.Errorf("%v: %w", request, err)
		}
		s.refused.Add(1)
		if err := harness.Sleep(ctx, refusedPause); err != nil {
			return err
		}
	}
}

// fetch makes a call that answers with messages, and counts them.
func (s *session) fetch(ctx context.Context, request rest.Request) (count int, err error) {
	err = s.call(ctx, request, rest.BodyReader(func(body io.Reader) (err error) {
		count, err = rest.CountMarks(body, messageMark, math.MaxInt)
		return err
	}))
	return count, err
}

// lockReceipts makes a lock call, and returns the receipts in its answer.
func (s *session) lockReceipts(ctx context.Context, pattern, options string) (wire.Receipts, error) {
	var locked struct {
		Messages []struct {
			Receipt string `json:"receipt"`
		} `json:"messages"`
	}
	err := s.call(ctx, rest.Post("/v1/queues/"+pattern+"/lock?"+options, nil), &locked)
	var held wire.Receipts
	for _, message := range locked.Messages {
		held.Receipts = append(held.Receipts, message.Receipt)
	}
	return held, err
}

// lock locks under a pattern, with options in the form of a query.
func (s *session) lock(ctx context.Context, pattern, options string) (int, error) {
	return s.fetch(ctx, rest.Post("/v1/queues/"+pattern+"/lock?"+options, nil))
}

// lockExactly fails unless a lock gives as many messages as it should.
func (s *session) lockExactly(ctx context.Context, want int, pattern, options string) error {
	count, err := s.lock(ctx, pattern, options)
	if err == nil && count != want {
		return fmt.Errorf("a lock of %s with %s gave %d messages, not %d", pattern, options, count, want)
	}
	return err
}
