package main

import (
	"context"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/busq/busq/api/client"
	"github.com/busq/busq/api/wire"
)

var states = []wire.State{wire.StateReady, wire.StateLocked, wire.StateDelayed, wire.StateDead, wire.StateAll}

func (a *app) queueCommand() *cobra.Command {
	command := family("queue", "Look into queues; purge, redrive, move, export and import messages",
		a.queueListCommand(), a.queueShowCommand(), a.queuePeekCommand(), a.queueFindCommand(),
		a.queueDeleteCommand(), a.queuePurgeCommand(), a.queueRedriveCommand(), a.queueMoveCommand(), a.queueExportCommand())
	for _, member := range command.Commands() {
		member.ValidArgsFunction = a.completeQueue
	}
	command.AddCommand(a.queueImportCommand())
	return command
}

func (a *app) queueListCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "list [PATTERN]",
		Short: "List the queues that hold something",
		Example: `  busq queue list 'jobs.>'
  busq queue list --state dead`,
		Args: between(0, 1),
	}
	var state wire.State
	choiceFlag(command, &state, "state", states, "only queues that hold a message in this `STATE`")
	pager := a.pagerFor(command)
	command.RunE = a.calling(func(ctx context.Context, c *client.Client, arguments []string) error {
		pattern := patternOrAll(arguments)
		queues, err := gather(pager, func(page client.Page) ([]wire.Queue, *string, error) {
			answer, err := c.QueuesHolding(ctx, pattern, narrowed(state), page)
			return answer.Queues, answer.Next, err
		})
		if err != nil {
			return err
		}
		return list(a.output, queues, "No queue under "+pattern+" holds anything"+strings.TrimRight(" "+string(narrowed(state)), " ")+".",
			[]any{"SUBJECT", "READY", "LOCKED", "DELAYED", "DEAD", "SIZE", "OLDEST"},
			func(q wire.Queue) []any {
				return []any{q.Subject, q.Ready, q.Locked, q.Delayed, q.Dead, humanize.IBytes(uint64(q.Bytes)), age(q.OldestReadyAt)}
			})
	})
	return command
}

func patternOrAll(arguments []string) string {
	if len(arguments) == 0 {
		return ">"
	}
	return arguments[0]
}

// age is empty for no time.
func age(since wire.Time) string {
	if since.IsZero() {
		return ""
	}
	return wire.Duration(max(time.Since(since.Time), 0).Truncate(time.Second)).String()
}

func (a *app) queueShowCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "show SUBJECT",
		Short:   "Show a queue's counts and the policy that governs it",
		Example: "  busq queue show jobs.resize --json",
		Args:    between(1, 1),
		RunE: a.calling(func(ctx context.Context, c *client.Client, arguments []string) error {
			q, err := c.Queue(ctx, arguments[0])
			if err != nil {
				return err
			}
			rows := [][]any{
				{"subject", q.Subject}, {"ready", q.Ready}, {"locked", q.Locked}, {"delayed", q.Delayed}, {"dead", q.Dead},
				{"size", humanize.IBytes(uint64(q.Bytes))}, {"oldest", age(q.OldestReadyAt)},
			}
			if q.Policy != nil {
				rows = append(rows, policyRows(*q.Policy)...)
			}
			return a.show(q, rows)
		}),
	}
}

func (a *app) queuePeekCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "peek SUBJECT [ID]",
		Short: "Show messages and change nothing",
		Long: `Show a queue's messages and change nothing. The table shortens payloads; --json
has them whole. With an id, print that message's payload.`,
		Example: `  busq queue peek jobs.resize --state dead
  busq queue peek jobs.resize --all --json
  busq queue peek reminders --entity cart-7`,
		Args: between(1, 2),
	}
	var state wire.State
	choiceFlag(command, &state, "state", states, "only messages in this `STATE`")
	var entity string
	entityFlag(command.Flags(), &entity, "only this `ENTITY`'s messages")
	a.rawFlag(command)
	pager := a.pagerFor(command)
	command.RunE = a.calling(func(ctx context.Context, c *client.Client, arguments []string) error {
		if len(arguments) == 2 {
			message, err := c.Message(ctx, arguments[0], arguments[1])
			if err != nil {
				return err
			}
			return a.messages([]client.Message{message})
		}
		if err := needs(command, "one message, named by its id", "raw"); err != nil {
			return err
		}
		rows := [][]any{messageHeader("ID")}
		err := pager.each(func(page client.Page) (int, *string, error) {
			answer, err := c.PeekEntity(ctx, arguments[0], entity, state, page)
			if err == nil && a.json {
				return len(answer.Messages), answer.Next, a.messages(answer.Messages)
			}
			for _, m := range answer.Messages {
				rows = append(rows, messageRow(m.ID, m))
			}
			return len(answer.Messages), answer.Next, err
		})
		if err != nil || a.json {
			return err
		}
		if len(rows) == 1 {
			a.note("There is no such message in %s.", arguments[0])
			return nil
		}
		return a.table(withoutEmpty(rows, optionalColumns...))
	})
	return command
}

var optionalColumns = []any{"READY IN", "ENTITY", "PRIORITY", "ORIGIN"}

func messageHeader(first string) []any {
	return []any{first, "STATE", "ATTEMPTS", "AGE", "REASON", "READY IN", "ENTITY", "PRIORITY", "ORIGIN", "PAYLOAD"}
}

func messageRow(first string, m client.Message) []any {
	var readyIn, priority any = "", ""
	if !m.ReadyAt.IsZero() {
		readyIn = wire.Duration(max(time.Until(m.ReadyAt), 0).Round(time.Second))
	}
	if m.Priority != 0 {
		priority = m.Priority
	}
	return []any{
		first, m.State, m.Attempts, age(wire.Time{Time: m.PushedAt}), shorten(m.Reason),
		readyIn, shorten(m.Entity), priority, m.Origin, preview(m.Payload, m.Binary),
	}
}

func (a *app) queueFindCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "find ID",
		Short:   "Show where a message is, given only its id",
		Example: `  busq queue find "$id" --json`,
		Args:    between(1, 1),
		RunE: a.calling(func(ctx context.Context, c *client.Client, arguments []string) error {
			m, err := c.FindMessage(ctx, arguments[0])
			if err != nil {
				return err
			}
			if a.json {
				return a.messages([]client.Message{m})
			}
			return a.table(withoutEmpty([][]any{messageHeader("SUBJECT"), messageRow(m.Subject, m)}, optionalColumns...))
		}),
	}
}

func (a *app) queueDeleteCommand() *cobra.Command {
	command := &cobra.Command{
		Use:     "delete SUBJECT ID",
		Short:   "Delete one message by its id",
		Example: `  busq queue delete jobs.resize "$id" --yes`,
		Args:    between(2, 2),
	}
	force, consent := command.Flags().Bool("force", false, "delete it even if it is locked"), a.consentFor(command)
	command.RunE = a.calling(func(ctx context.Context, c *client.Client, arguments []string) error {
		if err := consent.ask("delete message %s from %s", arguments[1], arguments[0]); err != nil {
			return err
		}
		if err := c.DeleteByID(ctx, arguments[0], arguments[1], *force); err != nil {
			return err
		}
		return a.done(map[string]int{"deleted": 1}, "Deleted %s.", arguments[1])
	})
	return command
}
