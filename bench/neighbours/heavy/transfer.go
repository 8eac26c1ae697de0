package heavy

// The loads that carry a whole backlog elsewhere, with the calls that the command line makes.

import (
	"context"
	"fmt"
	"net/http"

	"github.com/busq/busq/api/wire"
	"github.com/busq/busq/bench/load"
)

const transferCount, transferBytes = 1_000_000, 256

func ordinary(dst []byte, i int) []byte {
	return load.AppendPayload(fmt.Appendf(dst, `"subject":%q,"payload":`, deepQueue), int64(i), transferBytes)
}

func move(ctx context.Context, t *trial) (step, error) {
	count := t.scaled(transferCount)
	return func(ctx context.Context) error {
		t.timed("the move", 0, func() error {
			var moved wire.Moved
			err := t.callWithKey(ctx, http.MethodPost, "/v1/queues/"+deepQueue+"/move?state=all&to=heavy.moved", "move", nil, decode(&moved))
			return expectCount(err, "messages were moved", int(moved.Moved), count)
		})
		return ctx.Err()
	}, t.fill(ctx, count, ordinary)
}

func export(ctx context.Context, t *trial) (step, error) {
	count := t.scaled(transferCount)
	return func(ctx context.Context) error {
		t.timed("the export", 0, func() error {
			exported, err := t.countPages(ctx, "/v1/queues/"+deepQueue+"/messages?max=1000")
			return expectCount(err, "messages were exported", exported, count)
		})
		return ctx.Err()
	}, t.fill(ctx, count, ordinary)
}

func importAll(_ context.Context, t *trial) (step, error) {
	return func(ctx context.Context) error {
		t.timed("the import", 0, func() (err error) {
			for first, count := 0, t.scaled(transferCount); first < count && err == nil; first += wire.MaxBatch {
				end := min(first+wire.MaxBatch, count)
				err = t.push(ctx, "/v1/queues?import=true", fmt.Sprint("import-", first), batchBody(first, end, ordinary), end-first)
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
