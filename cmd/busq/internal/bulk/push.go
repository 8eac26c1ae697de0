package bulk

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/busq/busq/api/client"
	"github.com/busq/busq/api/wire"
	"github.com/busq/busq/cmd/busq/internal/failure"
	"github.com/busq/busq/cmd/busq/internal/payload"
)

// A Push stores each payload of a file as a message.
type Push struct {
	Resume
	// Message holds the subject and the options that all the messages share.
	Message client.Draft
	// IsText means that each line is plain text, which is sent as a JSON string.
	IsText bool
}

// Pushed is what a Push did. Kept counts the lines that were left out because their entity had a message waiting.
type Pushed struct {
	Pushed   int   `json:"pushed"`
	Kept     int   `json:"kept,omitzero"`
	Replaced int64 `json:"replaced,omitzero"`
}

// Check reads the whole file, and asks the cluster whether the queue takes its largest payload.
func (p Push) Check(ctx context.Context, c *client.Client, input *payload.File) error {
	largestBytes, largestLine, err := payload.Check(input, p.IsText)
	if err != nil {
		return fmt.Errorf("%w\nNothing was pushed. --file wants one message on each line", err)
	}
	policy, err := policyOf(ctx, c, p.Message.Subject)
	if err != nil {
		return fmt.Errorf("%w\nNothing was pushed", err)
	}
	// A copy_only subject stores nothing itself, so only the limits of the queues that are bound to it count.
	if policy == nil || *policy.CopyOnly {
		return nil
	}
	if err := checkSize(largestBytes, p.Message.Subject, *policy.MaxPayload); err != nil {
		return fmt.Errorf("line %d: %w\nNothing was pushed", largestLine, err)
	}
	return nil
}

// policyOf asks for the policy that governs a queue. It returns nil if the token may not read that, and the cluster
// then judges each batch as it comes.
func policyOf(ctx context.Context, c *client.Client, subject string) (*wire.Policy, error) {
	queue, err := c.Queue(ctx, subject)
	if errors.Is(err, client.ErrForbidden) {
		return nil, nil
	}
	return queue.Policy, err
}

func checkSize(size int, queue string, limit int64) error {
	if int64(size) <= limit {
		return nil
	}
	return failure.New(wire.CodeTooLarge,
		"the payload has %d bytes, and %s takes at most %d bytes; a policy's max_payload allows up to %d",
		size, queue, limit, wire.MaxQueuePayloadBytes)
}

// Run pushes a file that Check has accepted.
func (p Push) Run(ctx context.Context, c *client.Client, input *payload.File) (Pushed, error) {
	var total Pushed
	load := upload[client.Draft]{Resume: p.Resume, verb: "Pushed"}
	load.send = func(ctx context.Context, drafts []client.Draft, key string) error {
		report, err := c.PushBatchReport(ctx, client.Batch{Messages: drafts, Key: key})
		total.Kept += len(report.Kept)
		total.Replaced += report.Replaced
		return err
	}
	overhead := len(p.Message.Subject) + len(payload.Encode(p.Message.Meta)) + len(p.Message.Entity)
	err := load.run(ctx, func(add adder[client.Draft]) error {
		return input.ReadThrough("pushing", func(text io.Reader) error {
			return payload.Each(text, p.IsText, func(line int, value jsontext.Value) error {
				draft := p.Message
				draft.Payload = slices.Clone(value)
				return add(line, overhead+len(value), draft)
			})
		})
	})
	total.Pushed = load.stored - total.Kept
	return total, err
}
