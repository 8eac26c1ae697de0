package bulk

import (
	"context"
	"fmt"
	"strings"

	"github.com/busq/busq/api/client"
	"github.com/busq/busq/api/wire"
	"github.com/busq/busq/cmd/busq/internal/failure"
	"github.com/busq/busq/cmd/busq/internal/words"
)

// A batch ends with the line that takes it to one of these sizes.
const (
	// batchBytes keeps a batch within nginx's default limit on a body, and small enough not to hold up other callers.
	batchBytes = 512 << 10
	// keyedBatchBytes must never change. Each batch has a key of its own, under which a repeat must find the same lines.
	keyedBatchBytes = 1 << 20
)

// Resume holds the options that let an upload be finished after it was cut short.
type Resume struct {
	// Key, if set, gives each batch an idempotency key, so that a repeat stores nothing twice.
	Key string
	// FromLine is the first line to store.
	FromLine int
}

// An upload stores a file's lines in batches. It sends one batch at a time, so that the lines keep their order.
type upload[Draft any] struct {
	Resume
	send func(ctx context.Context, drafts []Draft, key string) error
	// verb is the word with which errors report what was done, as in "Pushed".
	verb string

	batch []Draft
	// lines holds the line on which each message of the batch begins.
	lines           []int
	bytes, maxBytes int
	// stored counts the messages of the batches that succeeded.
	stored int
	// nextLine is the first line that is not known to be stored.
	nextLine int
	// lastSentLine is the line on which the last message of the latest call begins.
	lastSentLine int
}

// An adder takes one message of an upload, with its line and the size that it adds to a batch.
type adder[Draft any] func(line, size int, draft Draft) error

// run uploads all the messages that read gives to add.
func (u *upload[Draft]) run(ctx context.Context, read func(add adder[Draft]) error) error {
	u.maxBytes = batchBytes
	if u.Key != "" {
		u.maxBytes = keyedBatchBytes
	}
	err := read(func(line, size int, draft Draft) error {
		if line < u.FromLine {
			return nil
		}
		u.batch = append(u.batch, draft)
		u.lines = append(u.lines, line)
		u.bytes += size
		if len(u.batch) < client.MaxBatch && u.bytes < u.maxBytes {
			return nil
		}
		return u.flush(ctx)
	})
	if err == nil && len(u.batch) > 0 {
		err = u.flush(ctx)
	}
	return u.explain(err)
}

func (u *upload[Draft]) flush(ctx context.Context) error {
	err := u.store(ctx, u.batch, u.lines)
	u.batch = u.batch[:0]
	u.lines = u.lines[:0]
	u.bytes = 0
	return err
}

// store sends messages, and sends them in two halves if a proxy refuses them as too large.
//
// The first half has the same key as the whole. So a repeat that does not go through that proxy is refused with
// key_reused, and must halve the batch in the same way. A key that was used for other lines is still refused in the
// end, when a single message is left.
func (u *upload[Draft]) store(ctx context.Context, drafts []Draft, lines []int) error {
	u.nextLine = lines[0]
	u.lastSentLine = lines[len(lines)-1]
	if ctx.Err() != nil {
		return failure.ErrInterrupted
	}
	key := ""
	if u.Key != "" {
		key = fmt.Sprintf("%s/%d", u.Key, lines[0])
	}
	// Ctrl-C lets the call finish, so that the count of what was stored is exact.
	err := u.send(context.WithoutCancel(ctx), drafts, key)
	if err == nil {
		u.stored += len(drafts)
		u.nextLine = u.lastSentLine + 1
		return nil
	}
	half := len(drafts) / 2
	if code := failure.Code(err); half == 0 || code != wire.CodeTooLarge && code != wire.CodeKeyReused {
		return err
	}
	if u.Key == "" {
		u.maxBytes = min(u.maxBytes, u.bytes/len(u.batch)*half)
	}
	if err := u.store(ctx, drafts[:half], lines[:half]); err != nil {
		return err
	}
	return u.store(ctx, drafts[half:], lines[half:])
}

// explain adds to an error how far the upload got.
func (u *upload[Draft]) explain(err error) error {
	summary := u.verb + " " + words.Count(u.stored, "message")
	switch {
	case err == nil:
		return nil
	case failure.Code(err) == wire.CodeOutcomeUnknown:
		return fmt.Errorf("%w\n%s. Lines %d to %d were stored all or not at all: look, then go on with --from-line %d or %d",
			err, summary, u.nextLine, u.lastSentLine, u.nextLine, u.lastSentLine+1)
	case u.stored == 0:
		return fmt.Errorf("%w\nNothing was %s", err, strings.ToLower(u.verb))
	}
	return fmt.Errorf("%w\n%s. Go on with --from-line %d", err, summary, u.nextLine)
}
