package bulk

import (
	"bytes"
	"context"
	"fmt"
	"io/fs"
	"math"
	"slices"
	"strings"

	"github.com/busq/busq/api/client"
	"github.com/busq/busq/bus/subject"
	"github.com/busq/busq/cmd/busq/internal/failure"
	"github.com/busq/busq/cmd/busq/internal/payload"
	"github.com/busq/busq/cmd/busq/internal/progress"
	"github.com/busq/busq/cmd/busq/internal/words"
)

// An Export writes the selected messages as JSON Lines, by peeking at one page after another.
type Export struct {
	Selection
	Output Output
	// Entity, if set, leaves out the messages of other entities.
	Entity string
	// After names, as SUBJECT/ID, the last message that has been written. Run starts after it, and moves it on.
	After string
	// WaitingParents counts the messages that were written as dead, because they were waiting for their children.
	WaitingParents int64

	written int64
	bar     progress.Bar
}

// Run writes the messages, and returns how many. After an error, a regular file ends with the whole line of the message
// that the error names.
func (e *Export) Run(ctx context.Context) (int64, error) {
	err := e.run(ctx)
	if err == nil || e.written == 0 {
		return e.written, err
	}
	remedy := "append what the command gives with --after " + e.After
	if e.Output.is(fs.ModeNamedPipe) {
		remedy += "\nIf the output's reader kept fewer lines, give the subject and id of its last whole line instead"
	}
	return e.written, failure.Unfinished(err, "Exported "+words.Count(e.written, "message"), remedy)
}

func (e *Export) run(ctx context.Context) error {
	var total int64
	// A bar would be mixed into lines that go to the same terminal.
	if progress.Visible() && !e.Output.is(fs.ModeDevice|fs.ModeCharDevice) {
		total, _ = e.Count(ctx) // If this fails, so will the first peek.
	}
	e.bar = progress.Items("exporting", total)
	defer e.bar.Finish()

	firstQueue, afterID, found := strings.Cut(e.After, "/")
	if e.After != "" {
		if !found || subject.Check(firstQueue) != nil || !subject.Matches(e.pattern, firstQueue) {
			return failure.Usage("--after: write SUBJECT/ID, with a subject under %s", e.pattern)
		}
		if err := e.Output.removeTornRecord(); err != nil {
			return err
		}
		if err := e.exportQueue(ctx, firstQueue, afterID); err != nil {
			return err
		}
	}
	if err := e.eachQueue(ctx, firstQueue, func(queue string) error { return e.exportQueue(ctx, queue, "") }); err != nil {
		return err
	}
	// The user may purge the queues next, so success means that the file is on disk.
	if err := e.Output.sync(); err != nil {
		e.written = 0
		return fmt.Errorf("%w\nThe file may lack any of its lines. Export again from the start", err)
	}
	return nil
}

// exportQueue writes one queue's messages, starting after a cursor.
//
// A queue may fill faster than it is read. So after the first page, the queue is counted, and no more than that many
// further messages are read. They include all that it held at that moment.
func (e *Export) exportQueue(ctx context.Context, queue, after string) error {
	const notCounted = math.MaxInt64
	left := int64(notCounted)
	for left > 0 {
		page, err := e.client.PeekEntity(ctx, queue, e.Entity, e.state, client.Page{After: after, Max: client.MaxBatch})
		if err != nil {
			return err
		}
		if err := e.write(page.Messages); err != nil || page.Next == nil {
			return err
		}
		after = *page.Next
		if left != notCounted {
			left -= int64(len(page.Messages))
			continue
		}
		left, err = e.wholeQueue(queue).Count(ctx)
		if err != nil {
			return err
		}
	}
	return nil
}

func (e *Export) write(messages []client.Message) error {
	// An import would bring a cancelled job back.
	messages = slices.DeleteFunc(messages, func(m client.Message) bool { return m.Cancelling })
	whole, err := e.Output.Write(slices.Collect(bytes.Lines(payload.AppendRecords(nil, messages))))
	for _, message := range messages[:whole] {
		if payload.WaitsForChildren(message) {
			e.WaitingParents++
		}
	}
	if whole > 0 {
		last := messages[whole-1]
		e.After = last.Subject + "/" + last.ID
		e.written += int64(whole)
		e.bar.Add(whole)
	}
	return err
}
