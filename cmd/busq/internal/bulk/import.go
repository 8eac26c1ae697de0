package bulk

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"math"

	"github.com/busq/busq/api/client"
	"github.com/busq/busq/api/wire"
	"github.com/busq/busq/cmd/busq/internal/failure"
	"github.com/busq/busq/cmd/busq/internal/payload"
	"github.com/busq/busq/queue"
)

// CheckImport reads a whole export, and returns the first reason for which the cluster would refuse one of its lines.
// It cannot foresee that a queue or a project will fill up.
func CheckImport(ctx context.Context, c *client.Client, input *payload.File) error {
	token, err := c.WhoAmI(ctx)
	if err != nil {
		return err
	}
	caller := queue.Caller{Send: token.Send}
	sizes, err := newSizeCheck(ctx, c)
	if err != nil {
		return err
	}
	check := func(draft *wire.Draft) error {
		size, err := payload.CheckDraft(draft)
		if err := cmp.Or(err, draft.ValidateImport(), caller.MaySend(draft.Subject)); err != nil {
			return failure.FromCheck(err)
		}
		return sizes.check(ctx, draft.Subject, size)
	}
	return input.ReadThrough("checking", func(text io.Reader) error {
		return payload.EachRecord(text, func(line, _ int, draft wire.Draft) error {
			if err := check(&draft); err != nil {
				return fmt.Errorf("line %d: %w", line, err)
			}
			return nil
		})
	})
}

// A sizeCheck compares the payloads of an import with their queues' max_payload. An export may hold many thousands of
// queues, so it asks about a queue only for a payload that some policy would refuse.
type sizeCheck struct {
	client *client.Client
	// lowest is the lowest max_payload that any policy sets.
	lowest int64
	// queue is the last queue that was asked about, and limit is the answer.
	queue string
	limit int64
}

func newSizeCheck(ctx context.Context, c *client.Client) (*sizeCheck, error) {
	policies, err := c.Policies(ctx)
	sizes := &sizeCheck{client: c, lowest: math.MaxInt64}
	for _, policy := range policies {
		if policy.MaxPayload != nil {
			sizes.lowest = min(sizes.lowest, *policy.MaxPayload)
		}
	}
	return sizes, err
}

func (s *sizeCheck) check(ctx context.Context, queue string, size int) error {
	if int64(size) <= s.lowest {
		return checkSize(size, queue, wire.MaxQueuePayloadBytes)
	}
	if queue != s.queue {
		policy, err := policyOf(ctx, s.client, queue)
		if err != nil {
			return err
		}
		s.queue = queue
		s.limit = wire.MaxQueuePayloadBytes
		// The default limit does not apply to an import.
		if policy != nil && *policy.MaxPayload != wire.MaxPayloadBytes {
			s.limit = *policy.MaxPayload
		}
	}
	return checkSize(size, queue, s.limit)
}

// Import stores the messages of an export that CheckImport has accepted, and returns how many it stored.
func Import(ctx context.Context, c *client.Client, input *payload.File, resume Resume) (int, error) {
	load := upload[wire.Draft]{Resume: resume, verb: "Imported"}
	load.send = func(ctx context.Context, drafts []wire.Draft, key string) error {
		_, err := c.Import(ctx, drafts, key)
		return err
	}
	err := load.run(ctx, func(add adder[wire.Draft]) error {
		return input.ReadThrough("importing", func(text io.Reader) error { return payload.EachRecord(text, add) })
	})
	return load.stored, err
}
