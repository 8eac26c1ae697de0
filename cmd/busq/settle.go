package main

import (
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"slices"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/spf13/cobra"

	"github.com/busq/busq/api/client"
	"github.com/busq/busq/api/wire"
	"github.com/busq/busq/cmd/busq/internal/payload"
	"github.com/busq/busq/cmd/busq/internal/words"
)

const receiptsHelp = `

In place of receipts, - reads them from standard input: one to a line, or as lock
prints them. If some no longer hold, the others still take effect, and the exit
status is 5.`

func (a *app) deleteCommand() *cobra.Command {
	return a.settleCommand("deleted", &cobra.Command{
		Use:   "delete RECEIPT...",
		Short: "Finish locked messages",
		Long:  "Finish locked messages. To delete one by its id, see 'busq queue delete'." + receiptsHelp,
		Example: `  busq delete "$receipt"
  busq lock jobs --max 100 > held && ./process held && busq delete - < held`,
	}, func(ctx context.Context, c *client.Client, receipts []string) error {
		return c.Delete(ctx, receipts...)
	})
}

func (a *app) extendCommand() *cobra.Command {
	var lease time.Duration
	var progress jsontext.Value
	command := a.settleCommand("extended", &cobra.Command{
		Use:     "extend RECEIPT...",
		Short:   "Keep messages locked for longer",
		Long:    "Keep messages locked for longer." + receiptsHelp,
		Example: `  busq extend "$receipt" --lease 30m`,
	}, func(ctx context.Context, c *client.Client, receipts []string) error {
		if progress != nil {
			_, err := c.ExtendWithProgress(ctx, lease, progress, receipts...)
			return err
		}
		_, err := c.Extend(ctx, lease, receipts...)
		return err
	})
	positiveDurationFlag(command.Flags(), &lease, "lease", wire.DefaultLease, "the new lease, counted from now")
	command.Flags().Func("progress", "also store this `JSON` as their progress", func(text string) (err error) {
		progress, err = payload.ParseProgress(text, false)
		return err
	})
	return command
}

func (a *app) releaseCommand() *cobra.Command {
	var options client.ReleaseOptions
	var delay time.Duration
	command := &cobra.Command{
		Use:   "release RECEIPT...",
		Short: "Give locked messages back, or set them aside as dead",
		Long:  "Give locked messages back to their queue, or set them aside as dead." + receiptsHelp,
		Example: `  busq release "$receipt" --delay 1m --reason 'printer is busy'
  busq release "$receipt" --dead --reason 'no such customer'`,
	}
	durationFlag(command.Flags(), &delay, "delay", 0, "how long until they are ready again (default: the queue's retry delay)")
	command.Flags().StringVar(&options.Reason, "reason", "", "`TEXT` to show in peeks and in history")
	command.Flags().BoolVar(&options.Dead, "dead", false, "set them aside until they are redriven")
	command.Flags().BoolVar(&options.Uncounted, "uncounted", false,
		"give the attempt back, for work that was put off rather than failed")
	return a.settleCommand("released", command, func(ctx context.Context, c *client.Client, receipts []string) error {
		options.Delay = given(command, "delay", &delay)
		return c.Release(ctx, options, receipts...)
	})
}

type settleFunc func(ctx context.Context, c *client.Client, receipts []string) error

// settleCommand completes the command delete, extend or release. Outcome names the count in its JSON.
func (a *app) settleCommand(outcome string, command *cobra.Command, call settleFunc) *cobra.Command {
	command.Args = argumentCount(1, math.MaxInt)
	command.ValidArgsFunction = cobra.NoFileCompletions
	command.RunE = a.withClient(func(ctx context.Context, c *client.Client, arguments []string) error {
		total := 0
		failed := []string{}
		settle := func(receipts []string) error {
			for batch := range slices.Chunk(receipts, client.MaxBatch) {
				err := call(ctx, c, batch)
				if refusal, ok := errors.AsType[*client.Error](err); ok && len(refusal.Failed) > 0 {
					failed = append(failed, refusal.Failed...)
				} else if err != nil {
					return err
				}
				total += len(batch)
			}
			return nil
		}
		var err error
		if slices.Equal(arguments, []string{"-"}) {
			err = payload.ReadReceipts(os.Stdin, settle)
		} else {
			err = settle(arguments)
		}
		if err == nil && a.json {
			err = a.object(map[string]any{outcome: total - len(failed), "failed": failed})
		}
		if err != nil || len(failed) == 0 {
			return err
		}
		return receiptsLost(failed, total)
	})
	return command
}

func receiptsLost(failed []string, total int) error {
	return &client.Error{Code: string(wire.CodeLockLost), Failed: failed, Detail: fmt.Sprintf(
		"%d of %s no longer held; use a longer lease, or extend it in time", len(failed), words.Count(total, "receipt"))}
}
