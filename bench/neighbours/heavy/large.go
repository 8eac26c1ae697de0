package heavy

// The loads that move the largest bodies and answers.

import (
	"context"
	"crypto/rand"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/busq/busq/api/wire"
)

const (
	largeQueue = "heavy.large"
	// A slow reader takes slowBytes in each slowPause, which is 250 kB a second.
	slowBytes = 25_000
	slowPause = 100 * time.Millisecond
	// longestWait is the limit for a light call that a load makes beside its heavy ones.
	longestWait = time.Second
)

// fullAnswers has workers take or lock a full answer each, all at once.
func fullAnswers(verb string, workers int) func(context.Context, *trial) (step, error) {
	return func(ctx context.Context, t *trial) (step, error) {
		workers := t.scaled(workers)
		return func(ctx context.Context) error {
			t.timed("all answered", 0, func() error {
				t.atOnce(workers, func(int) error {
					count, err := t.fetch(ctx, http.MethodPost, "/v1/queues/"+largeQueue+"/"+verb+"?max=1000")
					if verb == "take" {
						t.removed.Add(int64(count))
					}
					return err
				})
				return nil
			})
			return ctx.Err()
		}, t.fillLarge(ctx, largeQueue, workers)
	}
}

// slowReaders holds full answers open, while another worker extends a full batch of locks.
func slowReaders(ctx context.Context, t *trial) (step, error) {
	readers := t.scaled(9)
	if err := t.fillLarge(ctx, largeQueue, readers); err != nil {
		return nil, err
	}
	extension, err := t.holdLocks(ctx, "heavy.held")
	return func(ctx context.Context) error {
		duration := t.lasting(4 * time.Second)
		var reading sync.WaitGroup
		reading.Go(func() {
			t.atOnce(readers, func(int) error {
				return t.call(ctx, http.MethodPost, "/v1/queues/"+largeQueue+"/lock?max=1000", nil, readSlowly(ctx, duration))
			})
		})
		defer reading.Wait()
		if err := sleep(ctx, duration/2); err != nil {
			return err
		}
		t.timed("a large extend", longestWait, func() error { return t.call(ctx, http.MethodPost, "/v1/locks/extend", extension, discard) })
		return nil
	}, err
}

// readSlowly trickles for a while, and then reads the rest.
func readSlowly(ctx context.Context, duration time.Duration) reader {
	return func(body io.Reader) error {
		for range duration / slowPause {
			if _, err := io.CopyN(io.Discard, body, slowBytes); errors.Is(err, io.EOF) {
				return nil // the slower the others read, the less room is left for this answer
			} else if err != nil {
				return err
			}
			if err := sleep(ctx, slowPause); err != nil {
				return err
			}
		}
		return discard(body)
	}
}

// holdLocks pushes and locks a full batch, and returns a body with its receipts.
func (t *trial) holdLocks(ctx context.Context, subject string) ([]byte, error) {
	if err := t.fill(ctx, wire.MaxBatch, small(subject)); err != nil {
		return nil, err
	}
	var locked wire.Messages
	if err := t.call(ctx, http.MethodPost, "/v1/queues/"+subject+"/lock?max=1000", nil, decode(&locked)); err != nil {
		return nil, err
	}
	var held wire.Receipts
	for _, message := range locked.Messages {
		held.Receipts = append(held.Receipts, message.Receipt)
	}
	return json.Marshal(held)
}

// uploaders push full bodies as fast as the node takes them.
func uploaders(callers int) func(context.Context, *trial) (step, error) {
	return func(_ context.Context, t *trial) (step, error) {
		body := fullBody(largeQueue)
		return func(ctx context.Context) error {
			t.repeatedly(ctx, t.scaled(callers), t.lasting(6*time.Second), func(ctx context.Context, _ int) error {
				return t.push(ctx, "/v1/queues", "", body, fullCount)
			})
			t.report(Figure{Name: "stored", Unit: "MiB", Value: float64(t.acknowledged.Load() * largeBytes >> 20)})
			return ctx.Err()
		}, nil
	}
}

// allAsk has every connection ask for a full answer again and again. Half of them peek. The others lock for the
// shortest lease, so that a backlog of a modest size serves them all.
func allAsk(ctx context.Context, t *trial) (step, error) {
	const peeked = "heavy.peeked"
	if err := t.fillLarge(ctx, peeked, 1); err != nil {
		return nil, err
	}
	return func(ctx context.Context) error {
		var messages atomic.Int64
		t.repeatedly(ctx, 2*t.scaled(500), t.lasting(6*time.Second), func(ctx context.Context, caller int) error {
			method, path := http.MethodPost, largeQueue+"/lock?max=1000&lease=1s&wait=25s"
			if caller%2 == 0 {
				method, path = http.MethodGet, peeked+"/messages?max=1000"
			}
			count, err := t.fetch(ctx, method, "/v1/queues/"+path)
			messages.Add(int64(count))
			return err
		})
		t.report(Figure{Name: "received", Unit: "MiB", Value: float64(messages.Load() * largeBytes >> 20)})
		return ctx.Err()
	}, t.fillLarge(ctx, largeQueue, t.scaled(64))
}

// largestPayloads has each caller push and take the largest payload that a queue can allow, half of them as bytes.
// Nobody hangs up, since that would lose what a take removed.
func largestPayloads(ctx context.Context, t *trial) (step, error) {
	noise := make([]byte, wire.MaxQueuePayloadBytes)
	_, _ = rand.Read(noise) // never fails
	body := []byte(`"` + base64.StdEncoding.EncodeToString(noise)[:len(noise)-2] + `"`)
	const policy = "/v1/policies/" + largeQueue
	t.leftovers = append(t.leftovers, policy)
	return func(ctx context.Context) error {
		end := time.Now().Add(t.lasting(6 * time.Second))
		t.atOnce(t.scaled(48), func(caller int) error {
			for more := true; more; more = time.Now().Before(end) {
				if err := t.push(ctx, fmt.Sprintf("/v1/queues/%s/messages?binary=%t", largeQueue, caller%2 == 0), "", body, 1); err != nil {
					return err
				}
				count, err := t.fetch(ctx, http.MethodPost, "/v1/queues/"+largeQueue+"/take")
				if t.removed.Add(int64(count)); err != nil {
					return err
				}
			}
			return nil
		})
		t.report(Figure{Name: "pushed and taken", Unit: "MiB", Value: float64(t.removed.Load() * wire.MaxQueuePayloadBytes >> 20)})
		return ctx.Err()
	}, t.call(ctx, http.MethodPut, policy, fmt.Appendf(nil, `{"max_payload":%d}`, wire.MaxQueuePayloadBytes), discard)
}
