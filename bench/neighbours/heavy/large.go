package heavy

// The loads that move the largest bodies and answers.

import (
	"context"
	"crypto/rand"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"sync"
	"sync/atomic"
	"time"

	"github.com/busq/busq/api/wire"
	"github.com/busq/busq/bench/harness"
	"github.com/busq/busq/bench/harness/rest"
)

const (
	largeQueue = "heavy.large"
	// A slow reader takes slowBytes in each slowPause, which is 250 kB a second.
	slowBytes = 25_000
	slowPause = 100 * time.Millisecond
)

// fullAnswers has workers take or lock a full answer each, all at once.
func fullAnswers(verb string, workers int) func(context.Context, *session) (step, error) {
	return func(ctx context.Context, s *session) (step, error) {
		workers := s.scaled(workers)
		return func(ctx context.Context) error {
			s.timed("all answered", func() error {
				s.atOnce(workers, func(int) error {
					count, err := s.fetch(ctx, rest.Post("/v1/queues/"+largeQueue+"/"+verb+"?max=1000", nil))
					if verb == "take" {
						s.removed.Add(int64(count))
					}
					return err
				})
				return nil
			})
			return ctx.Err()
		}, s.fillLarge(ctx, largeQueue, workers)
	}
}

// slowReaders holds full answers open, while another worker extends a full batch of locks.
func slowReaders(ctx context.Context, s *session) (step, error) {
	readers := s.scaled(9)
	if err := s.fillLarge(ctx, largeQueue, readers); err != nil {
		return nil, err
	}
	extension, err := s.holdLocks(ctx, "heavy.held")
	return func(ctx context.Context) error {
		duration := s.lasting(4 * time.Second)
		var reading sync.WaitGroup
		reading.Go(func() {
			s.atOnce(readers, func(int) error {
				return s.call(ctx, rest.Post("/v1/queues/"+largeQueue+"/lock?max=1000", nil), readSlowly(ctx, duration))
			})
		})
		defer reading.Wait()
		if err := harness.Sleep(ctx, duration/2); err != nil {
			return err
		}
		s.timed("a large extend", func() error { return s.call(ctx, rest.Post("/v1/locks/extend", extension), nil) })
		return nil
	}, err
}

// readSlowly reads a body slowly for the duration, and then reads the rest at once.
func readSlowly(ctx context.Context, duration time.Duration) rest.BodyReader {
	return func(body io.Reader) error {
		for range duration / slowPause {
			if _, err := io.CopyN(io.Discard, body, slowBytes); errors.Is(err, io.EOF) {
				return nil // An answer is short when the other readers leave the node little memory for it.
			} else if err != nil {
				return err
			}
			if err := harness.Sleep(ctx, slowPause); err != nil {
				return err
			}
		}
		_, err := io.Copy(io.Discard, body)
		return err
	}
}

// holdLocks pushes and locks a full batch, and returns its receipts.
func (s *session) holdLocks(ctx context.Context, subject string) (wire.Receipts, error) {
	if err := s.fill(ctx, wire.MaxBatch, small(subject)); err != nil {
		return wire.Receipts{}, err
	}
	return s.lockReceipts(ctx, subject, "max=1000")
}

// uploaders push full bodies as fast as the node takes them.
func uploaders(callers int) func(context.Context, *session) (step, error) {
	return func(_ context.Context, s *session) (step, error) {
		body := fullBody(largeQueue)
		return func(ctx context.Context) error {
			s.repeatedly(ctx, s.scaled(callers), s.lasting(6*time.Second), func(ctx context.Context, _ int) error {
				return s.push(ctx, "/v1/queues", "", body, fullCount)
			})
			s.report(Figure{Name: "stored", Unit: "MiB", Value: float64(s.acknowledged.Load() * largeBytes >> 20)})
			return ctx.Err()
		}, nil
	}
}

// allAsk has every connection ask for a full answer again and again. Half of them peek. The others lock for the
// shortest lease, so that a backlog of a modest size serves them all.
func allAsk(ctx context.Context, s *session) (step, error) {
	const peeked = "heavy.peeked"
	if err := s.fillLarge(ctx, peeked, 1); err != nil {
		return nil, err
	}
	return func(ctx context.Context) error {
		var messages atomic.Int64
		s.repeatedly(ctx, 2*s.scaled(500), s.lasting(6*time.Second), func(ctx context.Context, caller int) error {
			request := rest.Post("/v1/queues/"+largeQueue+"/lock?max=1000&lease=1s&wait=25s", nil)
			if caller%2 == 0 {
				request = rest.Get("/v1/queues/" + peeked + "/messages?max=1000")
			}
			count, err := s.fetch(ctx, request)
			messages.Add(int64(count))
			return err
		})
		s.report(Figure{Name: "received", Unit: "MiB", Value: float64(messages.Load() * largeBytes >> 20)})
		return ctx.Err()
	}, s.fillLarge(ctx, largeQueue, s.scaled(64))
}

// largestPayloads has each caller push and take the largest payload that a queue can allow, half of them as bytes.
// Nobody hangs up, since that would lose what a take removed.
func largestPayloads(ctx context.Context, s *session) (step, error) {
	noise := make([]byte, wire.MaxQueuePayloadBytes)
	_, _ = rand.Read(noise) // This read never fails.
	body := []byte(`"` + base64.StdEncoding.EncodeToString(noise)[:len(noise)-2] + `"`)
	const policy = "/v1/policies/" + largeQueue
	s.leftovers = append(s.leftovers, policy)
	return func(ctx context.Context) error {
		end := time.Now().Add(s.lasting(6 * time.Second))
		s.atOnce(s.scaled(48), func(caller int) error {
			path := fmt.Sprintf("/v1/queues/%s/messages?binary=%t", largeQueue, caller%2 == 0)
			for {
				if err := s.push(ctx, path, "", body, 1); err != nil {
					return err
				}
				count, err := s.fetch(ctx, rest.Post("/v1/queues/"+largeQueue+"/take", nil))
				s.removed.Add(int64(count))
				if err != nil || time.Now().After(end) {
					return err
				}
			}
		})
		s.report(Figure{
			Name: "pushed and taken", Unit: "MiB", Value: float64(s.removed.Load() * wire.MaxQueuePayloadBytes >> 20),
		})
		return ctx.Err()
	}, s.call(ctx, rest.Put(policy, fmt.Appendf(nil, `{"max_payload":%d}`, wire.MaxQueuePayloadBytes)), nil)
}
