package main

import (
	"context"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/busq/busq/api/client"
	"github.com/busq/busq/api/wire"
	"github.com/busq/busq/bus/subject"
	"github.com/busq/busq/cmd/busq/internal/failure"
)

func (a *app) statsCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "stats [SUBJECT | PATTERN]",
		Short: "Show how busy, how slow and how often failing queues are",
		Long: `For a subject, show each minute of the last hour in which anything happened in that
queue. For a pattern, or with no argument, show one line for each queue that was active;
each time is then that of the queue's worst minute.

FAILED counts attempts. WAIT is the time from becoming ready to being handed out, and RUN
the length of an attempt. A node counts from its start, for the 1,000 most recently active
queues.`,
		Example: `  busq stats jobs.resize
  busq stats 'jobs.>' --sort wait --minutes 5`,
		Args:              argumentCount(0, 1),
		ValidArgsFunction: a.completeQueue,
	}
	var options client.StatsOptions
	flags := command.Flags()
	flags.IntVar(&options.Minutes, "minutes", wire.StatsMinutes, "cover the last `N` minutes, the present one included")
	flags.StringVar(&options.Sort, "sort", "pushed",
		"put first the queues that are highest in this `FIGURE`: pushed, done, failed, dead, expired, wait or run")
	flags.IntVar(&options.Max, "max", wire.DefaultPageSize, "show at most `N` queues")
	command.RunE = a.withClient(func(ctx context.Context, c *client.Client, arguments []string) error {
		name := patternOrAll(arguments)
		switch {
		case options.Minutes < 1 || options.Minutes > wire.StatsMinutes:
			return failure.Usage("--minutes is %d; it must be 1 to %d", options.Minutes, wire.StatsMinutes)
		case !subject.IsLiteral(name):
			return a.rankQueues(ctx, c, name, options)
		case flags.Changed("sort") || flags.Changed("max"):
			return failure.Usage("--sort and --max choose among queues; give a pattern, or leave them out")
		default:
			return a.showMinutes(ctx, c, name, options.Minutes)
		}
	})
	return command
}

func (a *app) rankQueues(ctx context.Context, c *client.Client, pattern string, options client.StatsOptions) error {
	ranked, err := c.ListStats(ctx, pattern, options)
	if err != nil {
		return err
	}
	return list(a.output, ranked.Queues, "No queue under "+pattern+" has been active lately.", figuresHeader("SUBJECT"),
		func(q wire.QueueFigures) []any { return figuresRow(q.Subject, q.Figures) })
}

func (a *app) showMinutes(ctx context.Context, c *client.Client, name string, count int) error {
	hour, err := c.QueueStats(ctx, name)
	if err != nil {
		return err
	}
	active := slices.DeleteFunc(hour.Minutes[max(0, len(hour.Minutes)-count):], func(m wire.QueueMinute) bool {
		return m.Figures == wire.Figures{}
	})
	return list(a.output, active, "Nothing has happened in "+name+" lately.", figuresHeader("MINUTE"),
		func(m wire.QueueMinute) []any { return figuresRow(m.At.UTC().Format("15:04Z"), m.Figures) })
}

func figuresHeader(first string) []any {
	return []any{first, "PUSHED", "DONE", "FAILED", "DEAD", "EXPIRED", "WAIT P50", "WAIT P99", "RUN P50", "RUN P99"}
}

func figuresRow(first string, f wire.Figures) []any {
	return []any{
		first, f.Pushed, f.Done, f.Failed, f.Dead, f.Expired,
		roughTime(f.WaitMS.P50), roughTime(f.WaitMS.P99), roughTime(f.RunMS.P50), roughTime(f.RunMS.P99),
	}
}

// roughTime shows a percentile with no more digits than it is good for, and zero as an empty cell.
func roughTime(millis int64) string {
	d := time.Duration(millis) * time.Millisecond
	switch {
	case d == 0:
		return ""
	case d >= 10*time.Second:
		d = d.Round(time.Second)
	case d >= time.Second:
		d = d.Round(100 * time.Millisecond)
	}
	return d.String()
}
