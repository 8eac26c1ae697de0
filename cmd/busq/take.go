package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/busq/busq/api/client"
	"github.com/busq/busq/api/wire"
	"github.com/busq/busq/cmd/busq/internal/bulk"
	"github.com/busq/busq/cmd/busq/internal/failure"
	"github.com/busq/busq/cmd/busq/internal/words"
)

func (a *app) takeCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "take PATTERN",
		Short: "Print the oldest messages and remove them",
		Long: `Print the payloads of the oldest ready messages, each on a new line, as 'busq push
--file' reads them. A message is removed only after it has been written: to disk for
a file, or for a pipe, once the reader has read it. The others stay in their queue.
The exit status is 3 if there was no message.`,
		Example: `  busq take jobs.resize --wait 30s
  busq take 'jobs.>' --all > jobs.jsonl
  busq take invoices --raw > invoice.pdf`,
	}
	batches := a.addBatchFlags(command)
	a.rawFlag(command)
	command.MarkFlagsMutuallyExclusive("raw", "max")
	command.MarkFlagsMutuallyExclusive("raw", "all")
	command.RunE = a.withClient(func(ctx context.Context, c *client.Client, arguments []string) error {
		taken := 0
		err := batches.each(ctx, arguments[0], bulk.TakeLease, c.Lock, func(ctx context.Context, locked []client.Message) error {
			n, err := bulk.Take(ctx, c, a.stdout(), locked, a.messageTexts(withoutLocks(locked)))
			taken += n
			return err
		})
		if err != nil && (taken > 0 || failure.ExitStatus(err) == failure.ExitFailed) {
			return fmt.Errorf("%w\nTook %s. Those that were not written stay in their queue", err, words.Count(taken, "message"))
		}
		return err
	})
	return command
}

// withoutLocks returns copies of messages without the fields that are useless once the messages are deleted.
func withoutLocks(locked []client.Message) []client.Message {
	messages := slices.Clone(locked)
	for i := range messages {
		messages[i].Receipt = ""
		messages[i].LockedUntil = time.Time{}
		messages[i].ReplyTo = ""
	}
	return messages
}

func (a *app) lockCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "lock PATTERN",
		Short: "Hold the oldest messages for a while and print them",
		Long: `Lock the oldest ready messages and print, for each, its receipt, a tab and its
payload. Nobody else gets them until the lease lapses. Give the receipts, or the
whole output, to delete, extend or release. The exit status is 3 if there was no
message, and 5 if one that it has printed comes back while it runs, or if a
receipt given to --delete no longer held.`,
		Example: `  busq lock jobs.resize --lease 5m > held
  busq delete - < held`,
	}
	var lease time.Duration
	batches := a.addBatchFlags(command)
	finished := command.Flags().StringSlice("delete", nil, "first finish the message of this `RECEIPT`, in the same call")
	positiveDurationFlag(command.Flags(), &lease, "lease", wire.DefaultLease, "how long the lock lasts, from 1s to 12h")
	command.RunE = a.withClient(func(ctx context.Context, c *client.Client, arguments []string) error {
		toDelete := *finished
		var lost []string
		lock := func(ctx context.Context, pattern string, options client.LockOptions) ([]client.Message, error) {
			messages, failed, err := c.DeleteAndLock(ctx, toDelete, pattern, options)
			toDelete = nil
			lost = append(lost, failed...)
			return messages, err
		}
		printed := map[string]bool{}
		err := batches.each(ctx, arguments[0], lease, lock, func(ctx context.Context, locked []client.Message) error {
			return a.printLocked(ctx, c, locked, printed)
		})
		if len(lost) > 0 && (err == nil || failure.Code(err) == wire.CodeNotFound) {
			return receiptsLost(lost, len(*finished))
		}
		return err
	})
	return command
}

// printLocked prints messages, adds their ids to printed, and gives back those that it could not write.
//
// A message that was printed before has outlived its lease. It is an error, because such a message is first in its
// queue, and --all would lock it again for ever.
func (o *output) printLocked(ctx context.Context, c *client.Client, locked []client.Message, printed map[string]bool) error {
	var fresh, again []client.Message
	for _, message := range locked {
		if printed[message.ID] {
			again = append(again, message)
		} else {
			fresh = append(fresh, message)
		}
		printed[message.ID] = true
	}
	written, err := o.stdout().Write(o.messageTexts(fresh))
	if err == nil && len(again) > 0 {
		err = failure.New(wire.CodeLockLost, "%s came back after being printed, so those receipts no longer hold "+
			"and no more are locked; use a longer --lease", words.Count(len(again), "message"))
	}
	return errors.Join(err, bulk.GiveBack(ctx, c, append(again, fresh[written:]...)))
}

// batchFlags say how many messages take and lock get, and how long they wait.
type batchFlags struct {
	*limit
	wait time.Duration
}

func (a *app) addBatchFlags(command *cobra.Command) *batchFlags {
	b := &batchFlags{limit: limitFlags(command, 1, "go on until no message comes within --wait")}
	durationFlag(command.Flags(), &b.wait, "wait", 0, "how long to wait for a message; any length")
	command.Args = argumentCount(1, 1)
	command.ValidArgsFunction = a.completeQueue
	return b
}

type lockFunc func(ctx context.Context, pattern string, options client.LockOptions) ([]client.Message, error)

// each locks one batch after another, as far as the flags say, and gives each batch to handle.
func (b *batchFlags) each(
	ctx context.Context, pattern string, lease time.Duration, lock lockFunc, handle func(context.Context, []client.Message) error,
) error {
	surviveClosedOutput()
	ctx, stop := interruptible(ctx)
	defer stop()
	got := 0
	for b.next(got) > 0 {
		patience := b.wait
		if got > 0 && !b.all {
			patience = 0
		}
		var messages []client.Message
		err := longPoll(patience, func(wait time.Duration) (found bool, err error) {
			messages, err = lock(ctx, pattern, client.LockOptions{Max: b.next(got), Wait: wait, Lease: lease})
			return len(messages) > 0, err
		})
		if err != nil {
			return err
		}
		if len(messages) == 0 {
			break
		}
		if err := handle(ctx, messages); err != nil {
			return err
		}
		got += len(messages)
	}
	if got == 0 {
		return failure.New(wire.CodeNotFound, "no message is ready under %s", pattern)
	}
	return nil
}

// longPoll waits for any length of time, by calling poll with waits that the API allows until it finds something.
func longPoll(length time.Duration, poll func(wait time.Duration) (found bool, err error)) error {
	startedAt := time.Now()
	for {
		left := max(length-time.Since(startedAt), 0)
		found, err := poll(min(left, wire.ClientWait))
		if found || err != nil || time.Since(startedAt) >= length {
			return err
		}
	}
}
