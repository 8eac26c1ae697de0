package main

import (
	"bytes"
	"context"
	"io"
	"math"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/busq/busq/api/client"
	"github.com/busq/busq/api/wire"
	"github.com/busq/busq/bus/subject"
)

func (a *app) queueExportCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "export PATTERN",
		Short: "Write messages as JSON Lines, and change nothing",
		Long: `Write the messages of a queue, or of all under a pattern, as JSON Lines for 'busq
queue import'. Subject, payload, meta, entity, priority, origin, expiry, due time
and being dead are kept. A locked message is written as a ready one.

Queues stay in use meanwhile, so stop their consumers to get an exact copy. If it is
cut short, append the rest with --after and the last line's subject and id.`,
		Example: `  busq queue export 'jobs.>' > jobs.jsonl
  busq queue export '>' --state dead | jq .reason`,
		Args: between(1, 1),
	}
	state, e := wire.StateAll, &export{}
	choiceFlag(command, &state, "state", states, "only messages in this `STATE`")
	entityFlag(command.Flags(), &e.entity, "only this `ENTITY`'s messages")
	command.Flags().StringVar(&e.cursor, "after", "", "go on after the message `SUBJECT/ID`")
	command.RunE = a.calling(func(ctx context.Context, c *client.Client, arguments []string) (err error) {
		if e.selection, err = selectMessages(c, arguments[0], state); err != nil {
			return err
		}
		ctx, stop := interruptible(ctx, hangUps()...)
		defer stop()
		if err := e.run(ctx, a.data); err != nil && e.written > 0 {
			return stoppedAfter(err, "Exported "+count(e.written, "message"), "append what the command gives with --after "+e.cursor)
		} else if err != nil {
			return err
		}
		if !a.json {
			a.note("Exported %s from %s.", count(e.written, "message"), e.pattern)
		}
		return nil
	})
	return command
}

// An export peeks at one page after another.
type export struct {
	selection
	entity string
	// cursor names the last message that was written.
	cursor  string
	written int64
}

func (e *export) run(ctx context.Context, file io.Writer) error {
	first, after, found := strings.Cut(e.cursor, "/")
	if e.cursor != "" && (!found || subject.Check(first) != nil || !subject.Matches(e.pattern, first)) {
		return usage("--after: write SUBJECT/ID, with a subject under %s", e.pattern)
	}
	var total int64
	if isTerminal(os.Stderr) && !isTerminal(os.Stdout) {
		total, _ = e.count(ctx) // if this fails, so will the first peek
	}
	bar := newBar("exporting", total)
	defer func() { _ = bar.Finish() }()
	write := func(messages []client.Message) error {
		var text []byte
		for _, m := range messages {
			text = append(appendRecord(text, m), '\n')
		}
		if _, err := file.Write(text); err != nil || len(messages) == 0 {
			return err
		}
		last := messages[len(messages)-1]
		e.cursor, e.written = last.Subject+"/"+last.ID, e.written+int64(len(messages))
		_ = bar.Add(len(messages)) // it fails past the total, which was only an estimate
		return nil
	}
	if first != "" {
		if err := e.queue(ctx, first, after, write); err != nil {
			return err
		}
	}
	return e.eachQueue(ctx, first, func(queue string) error { return e.queue(ctx, queue, "", write) })
}

func (e *export) queue(ctx context.Context, queue, after string, write func([]client.Message) error) error {
	// A queue may fill faster than it is read. All that it held at some moment lies within as many as it held then.
	for left, counted := int64(math.MaxInt64), false; left > 0; {
		page, err := e.client.PeekEntity(ctx, queue, e.entity, e.state, client.Page{After: after, Max: client.MaxBatch})
		if err != nil {
			return err
		}
		if err := write(page.Messages); err != nil || page.Next == nil {
			return err
		}
		if after, left = *page.Next, left-int64(len(page.Messages)); !counted {
			if left, err = (selection{e.client, queue, wire.StateAll}).count(ctx); err != nil {
				return err
			}
			counted = true
		}
	}
	return nil
}

// recordFields are those of a line of an export. Its id says only where an export got to.
func recordFields(d *wire.Draft, id *string) fields {
	return append(draftFields(d),
		field{"at", &d.At, nil},
		field{"expires_at", &d.ExpiresAt, nil},
		field{"dead", &d.Dead, nil},
		field{"reason", &d.Reason, nil},
		field{"origin", &d.Origin, func() error { return subject.Check(d.Origin) }},
		field{"id", id, nil})
}

func appendRecord(text []byte, m client.Message) []byte {
	d := wire.Draft{
		Subject: m.Subject, Payload: []byte(m.Payload), Binary: m.Binary, Meta: m.Meta, Entity: m.Entity, Priority: m.Priority,
		At: wire.Time{Time: m.ReadyAt}, Origin: m.Origin, Dead: m.State == string(wire.StateDead),
	}
	if d.Dead {
		d.Reason = m.Reason
	}
	if m.ExpiresAt != nil {
		d.ExpiresAt.Time = *m.ExpiresAt
	} else {
		d.Expiry = new(wire.Never) // or it would get the default of the queue that imports it
	}
	separator := `{"`
	for _, f := range recordFields(&d, &m.ID) {
		name, value := f.name, f.get()
		if bytes.ContainsAny(value, "\r\n") { // only a payload can
			name, value = payloadTextName, encode(string(value))
		}
		if value != nil {
			text, separator = append(append(text, separator+name+`":`...), value...), `,"`
		}
	}
	return append(text, '}')
}
