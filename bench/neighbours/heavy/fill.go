package heavy

import (
	"context"
	"crypto/rand"
	"fmt"

	"github.com/busq/busq/api/wire"
	"github.com/busq/busq/bench/load"
)

const (
	// fillers is enough callers to keep two cores busy with full batches.
	fillers = 4
	// A full body, and a full answer, is fullCount messages of largeBytes.
	largeBytes = 262_000
	fullCount  = 31
)

// A drafter appends the fields of message number i, as JSON.
type drafter func(dst []byte, i int) []byte

// small drafts messages with a tiny payload, for one subject.
func small(subject string) drafter {
	return func(dst []byte, _ int) []byte { return fmt.Appendf(dst, `"subject":%q,"payload":1`, subject) }
}

// spread drafts messages for many subjects in turn. The format takes a subject's number.
func spread(format string, subjects int) drafter {
	return func(dst []byte, i int) []byte { return small(fmt.Sprintf(format, i%subjects))(dst, i) }
}

// apart drafts messages with different expiries, which a node stores one by one, as it does single pushes.
func apart(subject string) drafter {
	return func(dst []byte, i int) []byte {
		return fmt.Appendf(small(subject)(dst, i), `,"expiry":"%ds"`, 3600+i%wire.MaxBatch)
	}
}

func batchBody(first, end int, draft drafter) []byte {
	body := []byte(`{"messages":[`)
	for i := first; i < end; i++ {
		body = append(draft(append(body, '{'), i), "},"...)
	}
	return append(body[:len(body)-1], "]}"...)
}

// fullBody is a batch of nearly 8 MiB of random text.
func fullBody(subject string) []byte {
	return batchBody(0, fullCount, func(dst []byte, i int) []byte {
		return load.AppendPayload(fmt.Appendf(dst, `"subject":%q,"payload":`, subject), int64(i), largeBytes)
	})
}

// inBatches divides count messages among calls of the largest size.
func inBatches(ctx context.Context, count int, call func(ctx context.Context, first, end int) error) error {
	return each(ctx, fillers, (count+wire.MaxBatch-1)/wire.MaxBatch, func(ctx context.Context, i int) error {
		return call(ctx, i*wire.MaxBatch, min((i+1)*wire.MaxBatch, count))
	})
}

// store pushes a batch under a key, so that a load's preparation outlasts an election.
func (s *session) store(ctx context.Context, body []byte, count int) error {
	return s.push(ctx, "/v1/queues", rand.Text(), body, count)
}

func (s *session) fill(ctx context.Context, count int, draft drafter) error {
	return inBatches(ctx, count, func(ctx context.Context, first, end int) error {
		return s.store(ctx, batchBody(first, end, draft), end-first)
	})
}

// fillLarge pushes enough large messages for that many full answers.
func (s *session) fillLarge(ctx context.Context, subject string, answers int) error {
	body := fullBody(subject)
	return each(ctx, fillers, answers, func(ctx context.Context, _ int) error { return s.store(ctx, body, fullCount) })
}
