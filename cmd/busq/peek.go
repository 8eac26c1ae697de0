package main

import (
	"context"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/busq/busq/api/client"
	"github.com/busq/busq/api/wire"
	"github.com/busq/busq/cmd/busq/internal/words"
)

func (a *app) queuePeekCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "peek SUBJECT [ID]",
		Short: "Show messages and change nothing",
		Long: `Show a queue's messages and change nothing. The table shortens payloads; --json
has them whole. With an id, print that message's payload.`,
		Example: `  busq queue peek jobs.resize --state dead
  busq queue peek jobs.resize --all --json
  busq queue peek reminders --entity cart-7`,
		Args: argumentCount(1, 2),
	}
	var filter client.Filter
	choiceFlag(command, &filter.State, "state", states, "only messages in this `STATE`")
	entityFlag(command.Flags(), &filter.Entity)
	reasonFlag(command.Flags(), &filter.Reason)
	a.rawFlag(command)
	pager := a.pagerFor(command)
	command.RunE = a.withClient(func(ctx context.Context, c *client.Client, arguments []string) error {
		if len(arguments) == 2 {
			message, err := c.Message(ctx, arguments[0], arguments[1])
			if err != nil {
				return err
			}
			return a.messages([]client.Message{message})
		}
		if err := rejectFlags(command, "one message, named by its id", "raw"); err != nil {
			return err
		}
		names := func(m client.Message) []any { return []any{m.ID} }
		return pager.messagePages([]any{"ID"}, names, "There is no such message in "+arguments[0]+".",
			func(page client.Page) (client.MessagePage, error) {
				return c.PeekFiltered(ctx, arguments[0], filter, page)
			})
	})
	return command
}

// messagePages prints the pages that read gives, or the note none. The table begins with the columns in header, and names
// gives a message's cells for those.
func (p *pager) messagePages(
	header []any, names func(client.Message) []any, none string, read func(client.Page) (client.MessagePage, error),
) error {
	rows := [][]any{messageHeader(header...)}
	err := p.each(func(page client.Page) (int, *string, error) {
		answer, err := read(page)
		if err == nil && p.json {
			return len(answer.Messages), answer.Next, p.messages(answer.Messages)
		}
		for _, m := range answer.Messages {
			rows = append(rows, messageRow(m, names(m)...))
		}
		return len(answer.Messages), answer.Next, err
	})
	if err != nil || p.json {
		return err
	}
	if len(rows) == 1 {
		p.note("%s", none)
		return nil
	}
	return p.table(withoutEmpty(rows, optionalColumns...))
}

var optionalColumns = []any{"READY IN", "ENTITY", "PRIORITY", "ORIGIN", "BY", "PROGRESS", "CHILDREN", "PARENT"}

func messageHeader(first ...any) []any {
	return slices.Concat(first, []any{"STATE", "ATTEMPTS", "AGE", "REASON"}, optionalColumns, []any{"PAYLOAD"})
}

func messageRow(m client.Message, first ...any) []any {
	var readyIn, priority any = "", ""
	if !m.ReadyAt.IsZero() {
		readyIn = wire.Duration(max(time.Until(m.ReadyAt), 0).Round(time.Second))
	}
	if m.Priority != 0 {
		priority = m.Priority
	}
	state := m.State
	if m.Cancelling {
		state += " (cancelling)"
	}
	return slices.Concat(first, []any{
		state, m.Attempts, age(wire.Time{Time: m.PushedAt}), words.Shorten(m.Reason), readyIn, words.Shorten(m.Entity),
		priority, m.Origin, m.By, preview(m.LastProgress, false), childCounts(m.Children), m.Parent, preview(m.Payload, m.Binary),
	})
}

func (a *app) queueFindCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "find ID",
		Short:   "Show where a message is, given only its id",
		Example: `  busq queue find "$id" --json`,
		Args:    argumentCount(1, 1),
		RunE: a.withClient(func(ctx context.Context, c *client.Client, arguments []string) error {
			m, err := c.FindMessage(ctx, arguments[0])
			if err != nil {
				return err
			}
			if a.json {
				return a.messages([]client.Message{m})
			}
			return a.table(withoutEmpty([][]any{messageHeader("SUBJECT"), messageRow(m, m.Subject)}, optionalColumns...))
		}),
	}
}
