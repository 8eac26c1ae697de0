package main

import (
	"context"
	"fmt"
	"strings"

	"github.com/busq/busq/api/client"
	"github.com/busq/busq/api/wire"
)

// A batch ends with the line that reaches one of these.
const (
	// batchBytes keeps it within nginx's default limit on a body, and short enough not to hold up other callers.
	batchBytes = 512 << 10
	// keyedBatchBytes can never change: each batch has a key of its own, under which a repeat must find the same lines.
	keyedBatchBytes = 1 << 20
)

// An upload stores a file's lines in batches, one at a time so that they keep their order.
type upload[Draft any] struct {
	send     func(ctx context.Context, drafts []Draft, key string) error
	key      string
	fromLine int
	// verb is how notes say what it did, as in "Pushed".
	verb string

	batch []Draft
	// lines holds the line on which each message of the batch begins.
	lines           []int
	bytes, maxBytes int
	sent            int
	// nextLine is where to go on, and doubtedLine where the last message of a batch that got no answer begins.
	nextLine, doubtedLine int
}

// run uploads all that read gives to add, each with its line and its size in a batch.
func (u *upload[Draft]) run(ctx context.Context, read func(add func(line, size int, draft Draft) error) error) error {
	ctx, stop := interruptible(ctx, hangUps()...)
	defer stop()
	if u.maxBytes = batchBytes; u.key != "" {
		u.maxBytes = keyedBatchBytes
	}
	err := read(func(line, size int, draft Draft) error {
		if line < u.fromLine {
			return nil
		}
		u.batch, u.lines, u.bytes = append(u.batch, draft), append(u.lines, line), u.bytes+size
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
	err := u.push(ctx, u.batch, u.lines)
	u.batch, u.lines, u.bytes = u.batch[:0], u.lines[:0], 0
	return err
}

// push halves a batch that a proxy finds too large. The first half keeps the key, so a repeat that goes by another way
// finds the key taken, and halves the batch likewise; a key that was used for other lines is still refused in the end.
func (u *upload[Draft]) push(ctx context.Context, drafts []Draft, lines []int) error {
	u.nextLine, u.doubtedLine = lines[0], lines[len(lines)-1]
	if ctx.Err() != nil {
		return fmt.Errorf("interrupted: %w", ctx.Err())
	}
	key := ""
	if u.key != "" {
		key = fmt.Sprintf("%s/%d", u.key, lines[0])
	}
	// Ctrl-C lets the batch under way finish, so that the count of what was stored is exact.
	err := u.send(context.WithoutCancel(ctx), drafts, key)
	if code, half := codeOf(err), len(drafts)/2; half > 0 && (code == wire.CodeTooLarge || code == wire.CodeKeyReused) {
		if u.key == "" {
			u.maxBytes = min(u.maxBytes, u.bytes*half/len(u.batch))
		}
		if err := u.push(ctx, drafts[:half], lines[:half]); err != nil {
			return err
		}
		return u.push(ctx, drafts[half:], lines[half:])
	}
	if err == nil {
		u.sent, u.nextLine = u.sent+len(drafts), u.doubtedLine+1
	}
	return err
}

// explain adds to an error how far the upload got.
func (u *upload[Draft]) explain(err error) error {
	switch {
	case err == nil:
		return nil
	case codeOf(err) == wire.CodeOutcomeUnknown:
		return fmt.Errorf("%w\n%s %s. Lines %d to %d were stored all or not at all: look, then go on with --from-line %[4]d or %[6]d",
			err, u.verb, count(u.sent, "message"), u.nextLine, u.doubtedLine, u.doubtedLine+1)
	case u.sent == 0:
		return fmt.Errorf("%w\nNothing was %s", err, strings.ToLower(u.verb))
	}
	return fmt.Errorf("%w\n%s %s. Go on with --from-line %d", err, u.verb, count(u.sent, "message"), u.nextLine)
}
