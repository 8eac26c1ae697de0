package main

import (
	"context"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/busq/busq/api/client"
	"github.com/busq/busq/api/wire"
)

var states = []wire.State{wire.StateReady, wire.StateLocked, wire.StateDelayed, wire.StateDead, wire.StateAll}

func (a *app) queueCommand() *cobra.Command {
	command := family("queue", "Look into queues, purge them, and redrive dead messages",
		a.queueListCommand(), a.queueShowCommand(), a.queuePeekCommand(), a.queueFindCommand(),
		a.queueDeleteCommand(), a.queuePurgeCommand(), a.queueRedriveCommand())
	for _, member := range command.Commands() {
		member.ValidArgsFunction = a.completeQueue
	}
	return command
}

func (a *app) queueListCommand() *cobra.Command {
	command := &cobra.Command{
		Use:     "list [PATTERN]",
		Short:   "List the queues that hold something",
		Example: "  busq queue list 'jobs.>'",
		Args:    between(0, 1),
	}
	pager := a.pagerFor(command)
	command.RunE = a.calling(func(ctx context.Context, c *client.Client, arguments []string) error {
		pattern := patternOrAll(arguments)
		var queues []wire.Queue
		err := pager.each(func(page client.Page) (int, *string, error) {
			answer, err := c.Queues(ctx, pattern, page)
			queues = append(queues, answer.Queues...)
			return len(answer.Queues), answer.Next, err
		})
		if err != nil {
			return err
		}
		return list(a.output, queues, "No queue under "+pattern+" holds anything.",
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
  busq queue peek jobs.resize --all --json`,
		Args: between(1, 2),
	}
	var state wire.State
	choiceFlag(command, &state, "state", states, "only messages in this `STATE`")
	pager := a.pagerFor(command)
	command.RunE = a.calling(func(ctx context.Context, c *client.Client, arguments []string) error {
		if len(arguments) == 2 {
			message, err := c.Message(ctx, arguments[0], arguments[1])
			if err != nil {
				return err
			}
			return a.messages([]client.Message{message})
		}
		rows := [][]any{{"ID", "STATE", "ATTEMPTS", "AGE", "REASON", "READY IN", "PAYLOAD"}}
		delayed := false
		err := pager.each(func(page client.Page) (int, *string, error) {
			answer, err := c.Peek(ctx, arguments[0], state, page)
			if err == nil && a.json {
				return len(answer.Messages), answer.Next, a.messages(answer.Messages)
			}
			for _, m := range answer.Messages {
				readyIn := ""
				if !m.ReadyAt.IsZero() {
					readyIn, delayed = wire.Duration(max(time.Until(m.ReadyAt), 0).Round(time.Second)).String(), true
				}
				rows = append(rows, []any{m.ID, m.State, m.Attempts, age(wire.Time{Time: m.PushedAt}), shorten(m.Reason), readyIn, preview(m.Payload)})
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
		if column := slices.Index(rows[0], "READY IN"); !delayed {
			for i, row := range rows {
				rows[i] = slices.Delete(row, column, column+1)
			}
		}
		return a.table(rows)
	})
	return command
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
			return a.table([][]any{
				{"SUBJECT", "STATE", "ATTEMPTS", "AGE", "REASON", "PAYLOAD"},
				{m.Subject, m.State, m.Attempts, age(wire.Time{Time: m.PushedAt}), shorten(m.Reason), preview(m.Payload)},
			})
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

func (a *app) queuePurgeCommand() *cobra.Command {
	command := &cobra.Command{
		Use:     "purge SUBJECT --state STATE",
		Short:   "Delete a queue's messages",
		Example: "  busq queue purge jobs.resize --state dead",
		Args:    between(1, 1),
	}
	var state wire.State
	choiceFlag(command, &state, "state", states, "the `STATE` of the messages to delete")
	cobra.CheckErr(command.MarkFlagRequired("state"))
	consent := a.consentFor(command)
	command.RunE = a.calling(func(ctx context.Context, c *client.Client, arguments []string) error {
		q, err := c.Queue(ctx, arguments[0])
		if err != nil {
			return err
		}
		doomed := map[wire.State]string{
			wire.StateReady:   count(q.Ready, "ready message"),
			wire.StateLocked:  count(q.Locked, "locked message"),
			wire.StateDelayed: count(q.Delayed, "delayed message"),
			wire.StateDead:    count(q.Dead, "dead message"),
			wire.StateAll:     count(q.Ready+q.Locked+q.Delayed+q.Dead, "message"),
		}
		if err := consent.ask("delete %s from %s", doomed[state], q.Subject); err != nil {
			return err
		}
		deleted, err := c.Purge(ctx, q.Subject, state)
		if err != nil {
			return err
		}
		return a.done(wire.Purged{Deleted: deleted}, "Deleted %s from %s.", count(deleted, "message"), q.Subject)
	})
	return command
}

func (a *app) queueRedriveCommand() *cobra.Command {
	command := &cobra.Command{
		Use:     "redrive SUBJECT [ID...]",
		Short:   "Make dead messages ready again: all, or those named",
		Example: "  busq queue redrive jobs.resize",
		Args:    between(1, math.MaxInt),
	}
	expired := command.Flags().Bool("expired", false, "also those past their expiry, which is cleared")
	command.RunE = a.calling(func(ctx context.Context, c *client.Client, arguments []string) error {
		batches := slices.Collect(slices.Chunk(arguments[1:], client.MaxBatch))
		if len(batches) == 0 {
			batches = [][]string{nil} // no ids means all the dead
		}
		var total wire.Redriven
		for _, ids := range batches {
			report, err := c.RedriveReport(ctx, arguments[0], client.RedriveOptions{IDs: ids, Expired: *expired})
			if err != nil {
				return err
			}
			total.Redriven += report.Redriven
			total.Expired += report.Expired
		}
		left := ""
		if total.Expired > 0 {
			left = fmt.Sprintf(" Left %s dead; --expired redrives those too.", count(total.Expired, "expired message"))
		}
		return a.done(total, "Redrove %s in %s.%s", count(total.Redriven, "message"), arguments[0], left)
	})
	return command
}
