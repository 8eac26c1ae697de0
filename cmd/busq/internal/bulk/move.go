package bulk

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"time"

	"github.com/busq/busq/api/client"
	"github.com/busq/busq/api/wire"
	"github.com/busq/busq/bus/subject"
	"github.com/busq/busq/cmd/busq/internal/failure"
	"github.com/busq/busq/cmd/busq/internal/words"
)

// MoveVerb is the word with which notes report a move.
func MoveVerb(options client.MoveOptions) string {
	if options.Keep {
		return "Copied"
	}
	return "Moved"
}

// Move moves the selected messages, one queue at a time, starting after the queue with the given name.
func (s Selection) Move(ctx context.Context, options client.MoveOptions, after string) (wire.Moved, error) {
	if err := subject.Check(options.To); err != nil {
		return wire.Moved{}, failure.New(wire.CodeInvalidSubject, "--to: %v", err)
	}
	if s.pattern == options.To {
		return wire.Moved{}, failure.Usage("--to must name another queue")
	}
	options.Key = cmp.Or(options.Key, rand.Text())
	// The selection's own count does not fall if the messages are copied, or stay under its pattern.
	gauge := s
	if options.Keep || subject.Matches(s.pattern, options.To) {
		gauge = s.wholeQueue(options.To)
	}
	moved, finish := s.showProgress(ctx, "moving", gauge)
	defer finish()
	var left int64
	err := s.eachQueue(ctx, after, func(queue string) error {
		if queue == options.To {
			return nil
		}
		one := options
		one.Key = fmt.Sprintf("%x", sha256.Sum256([]byte(queue+" "+options.Key)))
		answer, err := s.client.MoveReport(ctx, queue, one)
		moved.Add(answer.Moved)
		left += answer.Left
		if err == nil {
			after = queue
		}
		return err
	})
	if err != nil {
		return wire.Moved{}, Unfinished(err, MoveVerb(options), moved.Load(), MoveRemedy(options, after))
	}
	return wire.Moved{Moved: moved.Load(), Left: left}, nil
}

// MoveRemedy says how to finish a move. It gives times in full, since "10m ago" would by then choose other messages.
func MoveRemedy(options client.MoveOptions, after string) string {
	remedy := "repeat the command"
	flags := ""
	if options.Keep {
		remedy += " within 10 minutes"
		flags += " --key " + words.ShellQuote(options.Key)
		if after != "" {
			flags += " --after " + after
		}
	}
	if !options.Since.IsZero() {
		flags += " --since " + options.Since.UTC().Format(time.RFC3339Nano)
	}
	if !options.Until.IsZero() {
		flags += " --until " + options.Until.UTC().Format(time.RFC3339Nano)
	}
	if flags == "" {
		return remedy
	}
	return remedy + ", adding" + flags
}
