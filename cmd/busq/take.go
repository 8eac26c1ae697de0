package main

import (
	"context"
	"errors"
	"time"

	"github.com/spf13/cobra"

	"github.com/busq/busq/api/client"
	"github.com/busq/busq/api/wire"
)

func (a *app) takeCommand() *cobra.Command {
	command := a.handingOut(&cobra.Command{
		Use:   "take PATTERN",
		Short: "Remove the oldest messages and print them",
		Long: `Remove the oldest ready messages and print their payloads, each on a new line, as
'busq push --file' reads them. If this command is cut short, what it was taking is
lost; lock and work lose nothing. The exit status is 3 if there was no message.`,
		Example: `  busq take jobs.resize --wait 30s
  busq take 'jobs.>' --all > jobs.jsonl
  busq take invoices --raw > invoice.pdf`,
	}, func(ctx context.Context, c *client.Client, pattern string, most int, wait time.Duration) ([]client.Message, error) {
		return c.Take(ctx, pattern, client.TakeOptions{Max: most, Wait: wait})
	})
	a.rawFlag(command)
	command.MarkFlagsMutuallyExclusive("raw", "max")
	command.MarkFlagsMutuallyExclusive("raw", "all")
	return command
}

func (a *app) lockCommand() *cobra.Command {
	var lease time.Duration
	var finished, lost []string
	command := a.handingOut(&cobra.Command{
		Use:   "lock PATTERN",
		Short: "Hold the oldest messages for a while and print them",
		Long: `Lock the oldest ready messages and print, for each, its receipt, a tab and its
payload. Nobody else gets them until the lease lapses. Give the receipts, or the
whole output, to delete, extend or release. The exit status is 3 if there was no
message, and 5 if one that it has printed comes back while it runs, or if a
receipt given to --delete no longer held.`,
		Example: `  busq lock jobs.resize --lease 5m > held
  busq delete - < held`,
	}, func(ctx context.Context, c *client.Client, pattern string, most int, wait time.Duration) ([]client.Message, error) {
		messages, failed, err := c.DeleteAndLock(ctx, finished, pattern, client.LockOptions{Max: most, Wait: wait, Lease: lease})
		finished, lost = nil, append(lost, failed...)
		return messages, err
	})
	lock := command.RunE
	command.RunE = func(command *cobra.Command, arguments []string) error {
		total := len(finished)
		if err := lock(command, arguments); len(lost) == 0 || err != nil && client.Code(err) != string(wire.CodeNotFound) {
			return err
		}
		return receiptsLost(lost, total)
	}
	command.Flags().StringSliceVar(&finished, "delete", nil, "first finish the message of this `RECEIPT`, in the same call")
	positiveDurationFlag(command.Flags(), &lease, "lease", wire.DefaultLease, "how long the lock lasts, from 1s to 12h")
	return command
}

// A handOut is one call of take or lock.
type handOut func(ctx context.Context, c *client.Client, pattern string, most int, wait time.Duration) ([]client.Message, error)

func (a *app) handingOut(command *cobra.Command, call handOut) *cobra.Command {
	var wait time.Duration
	limit := limitFlags(command, 1, "go on until no message comes within --wait")
	durationFlag(command.Flags(), &wait, "wait", 0, "how long to wait for a message; any length")
	command.Args, command.ValidArgsFunction = between(1, 1), a.completeQueue
	command.RunE = a.calling(func(ctx context.Context, c *client.Client, arguments []string) error {
		got, printed := 0, map[string]struct{}{}
		for limit.next(got) > 0 {
			patience := wait
			if got > 0 && !limit.all {
				patience = 0
			}
			var messages []client.Message
			err := longPoll(patience, func(wait time.Duration) (found bool, err error) {
				messages, err = call(ctx, c, arguments[0], limit.next(got), wait)
				return len(messages) > 0, err
			})
			if err != nil {
				return err
			}
			if len(messages) == 0 {
				break
			}
			fresh, again := sift(messages, printed)
			if err := a.messages(fresh); err != nil {
				return err
			}
			if len(again) > 0 {
				return errors.Join(
					fail(wire.CodeLockLost, "%s came back after being printed, so those receipts no longer hold and no more are locked; use a longer --lease", count(len(again), "message")),
					c.Release(ctx, client.ReleaseOptions{Delay: new(time.Duration(0)), Uncounted: true}, again...))
			}
			got += len(messages)
		}
		if got == 0 {
			return fail(wire.CodeNotFound, "no message is ready under %s", arguments[0])
		}
		return nil
	})
	return command
}

// sift finds the messages that this command has locked before. They are first in their queues, so it would lock
// them for ever.
func sift(messages []client.Message, printed map[string]struct{}) (fresh []client.Message, receiptsAgain []string) {
	for _, m := range messages {
		if _, again := printed[m.ID]; again {
			receiptsAgain = append(receiptsAgain, m.Receipt)
			continue
		}
		if fresh = append(fresh, m); m.Receipt != "" {
			printed[m.ID] = struct{}{}
		}
	}
	return fresh, receiptsAgain
}
