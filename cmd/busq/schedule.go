package main

import (
	"context"
	"encoding/json"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/spf13/cobra"

	"github.com/busq/busq/api/client"
	"github.com/busq/busq/api/wire"
)

func (a *app) scheduleCommand() *cobra.Command {
	return family("schedule", "Push a message by a cron line, or at an interval",
		a.scheduleListCommand(), a.scheduleShowCommand(), a.scheduleSetCommand(), a.scheduleDeleteCommand())
}

func readSchedules(ctx context.Context, c *client.Client, pages *pager) ([]wire.Schedule, error) {
	return gather(pages, func(page client.Page) ([]wire.Schedule, *string, error) {
		answer, err := c.Schedules(ctx, page)
		return answer.Schedules, answer.Next, err
	})
}

func (a *app) scheduleListCommand() *cobra.Command {
	command := &cobra.Command{
		Use:     "list",
		Short:   "List the schedules, with their next and last runs",
		Example: "  busq schedule list",
		Args:    between(0, 0),
	}
	pager := a.pagerFor(command)
	command.RunE = a.calling(func(ctx context.Context, c *client.Client, _ []string) error {
		schedules, err := readSchedules(ctx, c, pager)
		if err != nil {
			return err
		}
		if a.json {
			return a.schedulesJSON(schedules...)
		}
		return list(a.output, schedules, "There is no schedule.", []any{"NAME", "WHEN", "SUBJECT", "NEXT", "LAST", "LAST ERROR"},
			func(s wire.Schedule) []any {
				return []any{s.Name, when(s), s.Message.Subject, s.NextAt, s.LastAt, optional(s.LastError)}
			}, "LAST ERROR")
	})
	return command
}

func when(s wire.Schedule) string {
	if s.Cron == "" {
		return "every " + s.Every.String()
	}
	return s.Cron + " " + s.Timezone
}

func (o *output) schedulesJSON(schedules ...wire.Schedule) error {
	for _, s := range schedules {
		payload := s.Message.Payload
		s.Message.Payload = nil
		if err := o.line("%s", withPayload(s, payload)); err != nil {
			return err
		}
	}
	return nil
}

func (o *output) schedule(s wire.Schedule) error {
	if o.json {
		return o.schedulesJSON(s)
	}
	rows := [][]any{{"name", s.Name}, {"when", when(s)}}
	for _, f := range scheduledFields(&s.Message) {
		if value := f.get(); f.name == "payload" {
			rows = append(rows, []any{f.name, preview(value, s.Message.Binary)})
		} else if value != nil {
			rows = append(rows, []any{f.name, unquoted(value)})
		}
	}
	return o.table(append(rows, []any{"by", s.By}, []any{"next_at", s.NextAt}, []any{"last_at", s.LastAt}, []any{"last_error", optional(s.LastError)}))
}

// unquoted is a JSON value for people to read.
func unquoted(value []byte) string {
	if text, err := jsontext.AppendUnquote(nil, value); err == nil {
		return string(text)
	}
	return string(value)
}

func (a *app) scheduleShowCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "show NAME",
		Short:   "Show a schedule, and how its last run went",
		Example: "  busq schedule show nightly-report",
		Args:    between(1, 1),
		RunE: a.calling(func(ctx context.Context, c *client.Client, arguments []string) error {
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
keep, runs neither overlap nor pile up.`,
		Example: `  busq schedule set nightly-report reports '{"kind": "sales"}' --cron '0 2 * * *' --timezone Europe/Berlin
  busq schedule set sync jobs.sync null --every 15m --entity sync --if-waiting keep`,
		Args: between(2, 3),
	}
	var spec wire.ScheduleSpec
	command.Flags().StringVar(&spec.Cron, "cron", "", "a cron `LINE` of five fields, or @daily and its like")
	positiveDurationFlag(command.Flags(), (*time.Duration)(&spec.Every), "every", 0, "the interval, at least 1s")
	command.Flags().StringVar(&spec.Timezone, "timezone", "", "the `ZONE` of the cron line, like America/New_York (default UTC)")
	command.MarkFlagsOneRequired("cron", "every")
	command.MarkFlagsMutuallyExclusive("cron", "every")
	content, options := queueContentFlags(command), draftFlags(command)
	command.RunE = a.calling(func(ctx context.Context, c *client.Client, arguments []string) error {
		payload, err := content.payload(arguments[2:], wire.MaxQueuePayloadBytes)
		if err != nil {
			return err
		}
		text, isJSON := payload.(jsontext.Value)
		if !isJSON {
			text = encode(payload)
		}
		spec.Message = wire.Draft{
			Subject: arguments[1], Payload: json.RawMessage(text), Binary: !isJSON, Meta: content.meta,
			Expiry: givenDuration(command, "expiry", options.Expiry), Delay: wire.Duration(options.Delay),
			Entity: options.Entity, IfWaiting: options.IfWaiting, Priority: options.Priority,
		}
		schedule, err := c.SetSchedule(ctx, arguments[0], spec)
		if err != nil {
			return err
		}
		return a.schedule(schedule)
	})
	return command
}

func (a *app) scheduleDeleteCommand() *cobra.Command {
	return a.deleting("the schedule", &cobra.Command{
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
