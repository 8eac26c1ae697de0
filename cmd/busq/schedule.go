package main

import (
	"context"
	"errors"
	"time"

	"github.com/spf13/cobra"

	"github.com/busq/busq/api/client"
	"github.com/busq/busq/api/wire"
	"github.com/busq/busq/cmd/busq/internal/payload"
	"github.com/busq/busq/cmd/busq/internal/words"
)

func (a *app) scheduleCommand() *cobra.Command {
	return parentCommand("schedule", "Push a message by a cron line, or at an interval",
		a.scheduleListCommand(), a.scheduleShowCommand(), a.scheduleSetCommand(),
		a.schedulePauseCommand("pause", "Stop a schedule's pushes", true),
		a.schedulePauseCommand("resume", "Let a paused schedule push again, from its next due time", false),
		a.scheduleDeleteCommand())
}

func (a *app) scheduleListCommand() *cobra.Command {
	command := &cobra.Command{
		Use:     "list",
		Short:   "List the schedules, with their next and last runs",
		Example: "  busq schedule list",
		Args:    argumentCount(0, 0),
	}
	var search client.ScheduleSearch
	command.Flags().StringVar(&search.Text, "search", "", "only those with this `TEXT` in their name")
	command.Flags().StringVar(&search.Subject, "subject", "", "only those that push to this `SUBJECT`")
	pager := a.pagerFor(command)
	command.RunE = a.withClient(func(ctx context.Context, c *client.Client, _ []string) error {
		schedules, err := gather(pager, func(page client.Page) ([]wire.Schedule, *string, error) {
			answer, err := c.SearchSchedules(ctx, search, page)
			return answer.Schedules, answer.Next, err
		})
		if err != nil {
			return err
		}
		if a.json {
			return a.schedulesJSON(schedules...)
		}
		return list(a.output, schedules, "There is no schedule.", []any{"NAME", "WHEN", "SUBJECT", "NEXT", "LAST", "LAST ERROR"},
			func(s wire.Schedule) []any {
				return []any{s.Name, describeTiming(s), s.Message.Subject, nextRun(s), s.LastAt, optional(s.LastError)}
			}, "LAST ERROR")
	})
	return command
}

// nextRun returns the cell of a table that says when a schedule runs next.
func nextRun(s wire.Schedule) any {
	if s.Paused {
		return "paused"
	}
	return s.NextAt
}

func describeTiming(s wire.Schedule) string {
	if s.Cron == "" {
		return "every " + s.Every.String()
	}
	return s.Cron + " " + s.Timezone
}

func (o *output) schedulesJSON(schedules ...wire.Schedule) error {
	for _, s := range schedules {
		value := s.Message.Payload
		s.Message.Payload = nil
		if err := o.line("%s", payload.EncodeWith(s, value)); err != nil {
			return err
		}
	}
	return nil
}

func (o *output) schedule(s wire.Schedule) error {
	if o.json {
		return o.schedulesJSON(s)
	}
	rows := [][]any{{"name", s.Name}, {"when", describeTiming(s)}}
	for _, f := range payload.ScheduledFields(&s.Message) {
		if value := f.Get(); f.Name == "payload" {
			rows = append(rows, []any{f.Name, preview(value, s.Message.Binary)})
		} else if value != nil {
			rows = append(rows, []any{f.Name, words.Unquoted(value)})
		}
	}
	return o.table(append(rows,
		[]any{"by", s.By}, []any{"next_at", nextRun(s)}, []any{"last_at", s.LastAt}, []any{"last_error", optional(s.LastError)}))
}

func (a *app) scheduleShowCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "show NAME",
		Short:   "Show a schedule, and how its last run went",
		Example: "  busq schedule show nightly-report",
		Args:    argumentCount(1, 1),
		RunE: a.withClient(func(ctx context.Context, c *client.Client, arguments []string) error {
			schedule, err := c.Schedule(ctx, arguments[0])
			if err != nil {
				return err
			}
			return a.schedule(schedule)
		}),
	}
}

func (a *app) scheduleSetCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "set NAME SUBJECT [PAYLOAD]",
		Short: "Make or replace a schedule",
		Long: `Make or replace a schedule, which pushes its message once at each due time. After
an outage it pushes once for all that it missed. With --entity and --if-waiting
keep, runs neither overlap nor pile up. A paused schedule stays paused, unless
--paused=false is given.`,
		Example: `  busq schedule set nightly-report reports '{"kind": "sales"}' --cron '0 2 * * *' --timezone Europe/Berlin
  busq schedule set sync jobs.sync null --every 15m --entity sync --if-waiting keep`,
		Args: argumentCount(2, 3),
	}
	var spec wire.ScheduleSpec
	command.Flags().StringVar(&spec.Cron, "cron", "", "a cron `LINE` of five fields, or @daily and its like")
	positiveDurationFlag(command.Flags(), (*time.Duration)(&spec.Every), "every", 0, "the interval, at least 1s")
	command.Flags().StringVar(&spec.Timezone, "timezone", "", "the `ZONE` of the cron line, like America/New_York (default UTC)")
	command.Flags().BoolVar(&spec.Paused, "paused", false, "push nothing until it is resumed")
	command.MarkFlagsOneRequired("cron", "every")
	command.MarkFlagsMutuallyExclusive("cron", "every")
	content := addQueueContentFlags(command)
	options, _ := addMessageFlags(command, "at", "parent")
	command.RunE = a.withClient(func(ctx context.Context, c *client.Client, arguments []string) error {
		value, err := content.payload(arguments[2:], wire.MaxQueuePayloadBytes)
		if err != nil {
			return err
		}
		options.Meta = content.meta
		spec.Message, err = options.Draft(arguments[1], value).Wire()
		if err != nil {
			return err
		}
		if !command.Flags().Changed("paused") {
			old, err := c.Schedule(ctx, arguments[0])
			if err != nil && !errors.Is(err, client.ErrNotFound) {
				return err
			}
			spec.Paused = old.Paused
		}
		schedule, err := c.SetSchedule(ctx, arguments[0], spec)
		if err != nil {
			return err
		}
		return a.schedule(schedule)
	})
	return command
}

// schedulePauseCommand returns the command pause or resume.
func (a *app) schedulePauseCommand(name, purpose string, paused bool) *cobra.Command {
	return &cobra.Command{
		Use:     name + " NAME",
		Short:   purpose,
		Example: "  busq schedule " + name + " nightly-report",
		Args:    argumentCount(1, 1),
		RunE: a.withClient(func(ctx context.Context, c *client.Client, arguments []string) error {
			schedule, err := c.Schedule(ctx, arguments[0])
			if err == nil && schedule.Paused != paused {
				schedule.Paused = paused
				schedule, err = c.SetSchedule(ctx, schedule.Name, schedule.ScheduleSpec)
			}
			if err != nil {
				return err
			}
			return a.schedule(schedule)
		}),
	}
}

func (a *app) scheduleDeleteCommand() *cobra.Command {
	return a.deleteRuleCommand("the schedule", &cobra.Command{
		Use:     "delete NAME",
		Short:   "Delete a schedule; what it has pushed stays",
		Example: "  busq schedule delete nightly-report",
	}, func(c *client.Client, ctx context.Context, name string) error {
		// The API deletes what is not there without complaint, which would hide a misspelled name.
		if _, err := c.Schedule(ctx, name); err != nil {
			return err
		}
		return c.DeleteSchedule(ctx, name)
	})
}
