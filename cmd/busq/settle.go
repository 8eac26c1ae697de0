package main

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"slices"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/spf13/cobra"

	"github.com/busq/busq/api/client"
	"github.com/busq/busq/api/wire"
)

const receiptsHelp = `

In place of receipts, - reads them from standard input: one to a line, or as lock
prints them. If some no longer hold, the others still take effect, and the exit
status is 5.`

func (a *app) deleteCommand() *cobra.Command {
	return a.settling("deleted", &cobra.Command{
		Use:   "delete RECEIPT...",
		Short: "Finish locked messages",
		Long:  "Finish locked messages. To delete one by its id, see 'busq queue delete'." + receiptsHelp,
		Example: `  busq delete "$receipt"
  busq lock jobs --all | tee done.tsv | busq delete -`,
	}, func(ctx context.Context, c *client.Client, receipts []string) error {
		return c.Delete(ctx, receipts...)
	})
}

func (a *app) extendCommand() *cobra.Command {
	var lease time.Duration
	command := a.settling("extended", &cobra.Command{
		Use:     "extend RECEIPT...",
		Short:   "Keep messages locked for longer",
		Long:    "Keep messages locked for longer." + receiptsHelp,
		Example: `  busq extend "$receipt" --lease 30m`,
	}, func(ctx context.Context, c *client.Client, receipts []string) error {
		_, err := c.Extend(ctx, lease, receipts...)
		return err
	})
	positiveDurationFlag(command.Flags(), &lease, "lease", wire.DefaultLease, "the new lease, counted from now")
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
	command.Flags().BoolVar(&options.Uncounted, "uncounted", false, "give the attempt back, for work that was put off rather than failed")
	return a.settling("released", command, func(ctx context.Context, c *client.Client, receipts []string) error {
		options.Delay = given(command, "delay", &delay)
		return c.Release(ctx, options, receipts...)
	})
}

// settling completes a command that does something to receipts, a batch at a time.
func (a *app) settling(outcome string, command *cobra.Command, call func(context.Context, *client.Client, []string) error) *cobra.Command {
	command.Args, command.ValidArgsFunction = between(1, math.MaxInt), cobra.NoFileCompletions
	command.RunE = a.calling(func(ctx context.Context, c *client.Client, arguments []string) error {
		total, failed := 0, []string{}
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
			err = readReceipts(os.Stdin, settle)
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
		"%d of %s no longer held; use a longer lease, or extend it in time", len(failed), count(total, "receipt"))}
}

// readReceipts hands on the receipt that starts each line, whenever it has a batch or would have to wait for more.
func readReceipts(input io.Reader, settle func([]string) error) error {
	reader := bufio.NewReaderSize(input, maxInputBytes)
	var receipts []string
	// unfinished is the payload after a receipt, for as long as it goes on over further lines.
	var unfinished jsontext.Value
	depth := 0
	for {
		line, err := reader.ReadSlice('\n')
		if errors.Is(err, bufio.ErrBufferFull) || len(unfinished) > maxInputBytes || err != nil && len(line) == 0 && len(unfinished) > 0 {
			return usage("standard input is neither one receipt to a line nor the output of 'busq lock'")
		}
		if len(unfinished) == 0 {
			var receipt []byte
			receipt, line, _ = bytes.Cut(line, []byte("\t"))
			if receipt = bytes.TrimSpace(receipt); bytes.HasPrefix(receipt, []byte("{")) {
				return usage("standard input holds JSON; pick the receipts out with: jq -r .receipt")
			} else if len(receipt) > 0 {
				receipts = append(receipts, string(receipt))
			}
		}
		unfinished, depth = append(unfinished, line...), depthAfter(depth, line)
		if depth <= 0 && (len(bytes.TrimSpace(unfinished)) == 0 || unfinished.IsValid(anyNames)) {
			unfinished = unfinished[:0]
		}
		// A message is not settled until all of it has come through.
		if len(unfinished) > 0 {
			continue
		}
		if len(receipts) == client.MaxBatch || reader.Buffered() == 0 {
			if err := settle(receipts); err != nil {
				return err
			}
			receipts = nil
		}
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
	}
}
