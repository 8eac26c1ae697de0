package main

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/busq/busq/api/client"
	"github.com/busq/busq/api/wire"
	"github.com/busq/busq/cmd/busq/internal/failure"
	"github.com/busq/busq/cmd/busq/internal/words"
)

const (
	gapNote = "Some earlier events are no longer kept."
	// idsShown is how many of an event's ids a line of text names.
	idsShown = 3
	// outagePause is the pause between attempts to follow a cluster that is away.
	outagePause = time.Second
)

func (a *app) historyCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "history ID",
		Short:   "Show what happened to a message, when and by whom",
		Example: `  busq history "$id"`,
		Args:    argumentCount(1, 1),
		RunE: a.withClient(func(ctx context.Context, c *client.Client, arguments []string) error {
			history, err := c.History(ctx, arguments[0])
			if err != nil {
				return err
			}
			if history.Gap {
				a.note(gapNote)
			}
			return list(a.output, history.Events, "No event is kept.", []any{"AT", "EVENT", "SUBJECT", "BY", "REASON"},
				func(e wire.Event) []any { return []any{e.At, e.Type, e.Subject, e.By, e.Reason} })
		}),
	}
}

func (a *app) eventsCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "events [PATTERN]",
		Short: "Read or follow what happens to the project's messages",
		Long: `Print what happened to the project's messages, from the oldest event that is kept.
On ending it notes a cursor, from which --after goes on.`,
		Example: `  busq events 'jobs.>' --since 10m
  busq events --follow --since 0 --json`,
		Args:              argumentCount(0, 1),
		ValidArgsFunction: a.completeQueue,
	}
	var options client.EventsOptions
	var most int
	follow := command.Flags().BoolP("follow", "f", false, "wait for more, until interrupted")
	command.Flags().StringVar(&options.After, "after", "", "go on from this `CURSOR`")
	pastFlag(command.Flags(), &options.Since, "since", "start at this `TIME`")
	positiveFlag(command.Flags(), &most, "max", 0, "end after this many")
	command.MarkFlagsMutuallyExclusive("after", "since")
	command.RunE = a.withClient(func(ctx context.Context, c *client.Client, arguments []string) error {
		ctx, stop := interruptible(ctx)
		defer stop()
		options.Pattern = patternOrAll(arguments)
		if *follow {
			options.Wait = client.LongPoll
		}
		err := a.printEvents(ctx, c, &options, &limit{most: most, all: most == 0})
		if options.After != "" {
			a.note("To go on from here: --after %s", words.ShellQuote(options.After))
		}
		if *follow && ctx.Err() != nil {
			return nil
		}
		return err
	})
	return command
}

// printEvents prints events, and moves the cursor in options past them. If the options have a wait, it goes on
// after the last event, and through outages.
func (a *app) printEvents(ctx context.Context, c *client.Client, options *client.EventsOptions, limit *limit) error {
	for got := 0; limit.next(got) > 0; {
		options.Max = limit.next(got)
		page, err := c.Events(ctx, *options)
		if options.Wait > 0 && failure.ExitStatus(err) == failure.ExitTryLater {
			a.note("%v; still trying", err)
			select {
			case <-time.After(outagePause):
			case <-ctx.Done():
			}
			continue
		}
		if err != nil {
			return err
		}
		if page.Gap {
			a.note(gapNote)
		}
		for _, event := range page.Events {
			if err := a.event(event); err != nil {
				return err
			}
		}
		got += len(page.Events)
		options.After = page.Next
		options.Since = time.Time{}
		if len(page.Events) == 0 && options.Wait == 0 {
			return nil
		}
	}
	return nil
}

func (o *output) event(e wire.Event) error {
	if o.json {
		return o.object(e)
	}
	text := fmt.Sprintf("%s  %-8s  %s", e.At, e.Type, e.Subject)
	if len(e.IDs) > 0 {
		text += "  " + strings.Join(e.IDs[:min(len(e.IDs), idsShown)], ",")
	}
	if len(e.IDs) > idsShown {
		text += fmt.Sprintf(" and %d more", len(e.IDs)-idsShown)
	}
	if e.By != "" {
		text += "  by " + e.By
	}
	if e.Reason != "" {
		text += ": " + e.Reason
	}
	return o.line("%s", escape(text, ""))
}
