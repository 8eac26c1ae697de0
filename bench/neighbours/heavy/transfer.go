package heavy

// The loads that carry a whole backlog elsewhere, with the calls that the command line makes.

import (
	"context"
	"fmt"

	"github.com/busq/busq/api/wire"
	"github.com/busq/busq/bench/harness/rest"
	"github.com/busq/busq/bench/load"
)

const (
	transferCount = 1_000_000
	transferBytes = 256
)

// ordinary drafts messages with a payload of ordinary size.
func ordinary(dst []byte, i int) []byte {
	return load.AppendPayload(fmt.Appendf(dst, `"subject":%q,"payload":`, deepQueue), int64(i), transferBytes)
}

func move(ctx context.Context, s *session) (step, error) {
	count := s.scaled(transferCount)
	return func(ctx context.Context) error {
		s.timed("the move", func() error {
			var moved wire.Moved
			request := rest.Post("/v1/queues/"+deepQueue+"/move?state=all&to=heavy.moved", nil)
			request.Key = "move"
			err := s.call(ctx, request, &moved)
			return expectCount(err, "messages were moved", int(moved.Moved), count)
		})
		return ctx.Err()
	}, s.fill(ctx, count, ordinary)
}

func export(ctx context.Context, s *session) (step, error) {
	count := s.scaled(transferCount)
	return func(ctx context.Context) error {
		s.timed("the export", func() error {
			exported, err := s.countPages(ctx, "/v1/queues/"+deepQueue+"/messages?max=1000")
			return expectCount(err, "messages were exported", exported, count)
		})
		return ctx.Err()
	}, s.fill(ctx, count, ordinary)
}

func importAll(_ context.Context, s *session) (step, error) {
	return func(ctx context.Context) error {
		s.timed("the import", func() (err error) {
			count := s.scaled(transferCount)
			for first := 0; first < count && err == nil; first += wire.MaxBatch {
				end := min(first+wire.MaxBatch, count)
				err = s.push(ctx, "/v1/queues?import=true", fmt.Sprint("import-", first), batchBody(first, end, ordinary),
					end-first)
			}
			return err
		})
		return ctx.Err()
	}, nil
}

func expectCount(err error, what string, got, want int) error {
	if err == nil && got != want {
		return fmt.Errorf("%d %s, not %d", got, what, want)
	}
	return err
}
