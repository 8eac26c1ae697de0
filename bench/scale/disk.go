package main

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/busq/busq/api/client"
	"github.com/busq/busq/bench/harness/runner"
)

// The scenarios about the disk write a gigabyte at full size, and measure how much of it the nodes give back. They turn
// history off, since that takes disk of its own.
const (
	bulkyMessages = 1_000_000
	bulkyBytes    = 1024
	bulkySubject  = "bulk"
)

func bulky(first, end int64) messageRange {
	return messageRange{first: first, end: end, bytes: bulkyBytes, subject: into(bulkySubject)}
}

// oldMessages deletes a backlog but for a few messages, which should not keep the deleted ones or the log on disk.
func oldMessages(ctx context.Context, t *trial, oneDown bool) error {
	const keepEvery = 10_000
	count := t.scaled(bulkyMessages)
	kept := (count + keepEvery - 1) / keepEvery
	t.title = fmt.Sprintf("keep one in %s of %s messages of 1 KiB", runner.Commas(keepEvery), runner.Commas(count))
	if err := errors.Join(t.setHistory(ctx, 0), t.fill(ctx, bulkClients, bulky(0, count))); err != nil {
		return err
	}
	if oneDown {
		t.title += ", one node down"
		leader, err := t.cluster.Leader(ctx)
		if err != nil {
			return err
		}
		t.cluster.Others(leader)[0].Kill()
	}
	_, err := t.lockAll(ctx, bulkySubject, func(ctx context.Context, messages []client.Message) error {
		var doomed []string
		for _, message := range messages {
			if number, err := numberOf(message, bulkyBytes); err != nil {
				return err
			} else if number%keepEvery != 0 {
				doomed = append(doomed, message.Receipt)
			}
		}
		if len(doomed) == 0 {
			return nil
		}
		return t.client.Delete(ctx, doomed...)
	})
	if err != nil {
		return err
	}
	if err := t.reportDisk(ctx, "disk", kept*bulkyBytes); err != nil {
		return err
	}
	if oneDown {
		if err := t.cluster.Start(ctx); err != nil {
			return err
		}
		if err := t.reportDisk(ctx, "disk, once the node is back", kept*bulkyBytes); err != nil {
			return err
		}
	}
	return t.expectHeld(ctx, bulkySubject, kept)
}

// A deadline makes batches expire together, as far as they are pushed in time.
type deadline struct {
	mu sync.Mutex
	at time.Time
}

func (d *deadline) expiry() time.Duration {
	d.mu.Lock()
	defer d.mu.Unlock()
	left := max(time.Until(d.at), time.Second)
	d.at = time.Now().Add(left)
	return left
}

// fillExpiring pushes messages that expire soon after the last is in, and returns a time by which all have expired.
// It first pushes the messages that stay, to learn how long a push takes.
func (t *trial) fillExpiring(ctx context.Context, staying, expiring messageRange) (time.Time, error) {
	const margin = 1.5
	startedAt := time.Now()
	if err := t.fill(ctx, bulkClients, staying); err != nil {
		return time.Time{}, err
	}
	pace := float64(time.Since(startedAt)) / float64(max(staying.end-staying.first, 1))
	due := &deadline{at: time.Now().Add(time.Duration(margin*pace*float64(expiring.end-expiring.first)) + t.window)}
	expiring.expiry = due.expiry
	err := t.fill(ctx, bulkClients, expiring)
	// An expiry counts from the push's commit, which is a little after it was chosen.
	return time.Now().Add(due.expiry() + time.Second), err
}

// churn locks and releases the same messages, with no pushes, while a backlog expires. Then it goes idle.
func churn(ctx context.Context, t *trial) error {
	const subject = "churn"
	count := t.scaled(bulkyMessages)
	live := t.scaled(bulkyMessages / 20)
	t.title = fmt.Sprintf("lock and release %s messages of 1 KiB while %s expire", runner.Commas(live), runner.Commas(count))
	if err := t.setHistory(ctx, 0); err != nil {
		return err
	}
	until, err := t.fillExpiring(ctx, messageRange{end: live, bytes: bulkyBytes, subject: into(subject)}, bulky(0, count))
	if err != nil {
		return err
	}
	if least := time.Now().Add(time.Duration(t.rounds) * t.window); until.Before(least) {
		until = least
	}
	err = repeat(ctx, bulkClients, func(ctx context.Context) (bool, error) {
		messages, err := t.client.Lock(ctx, subject, client.LockOptions{Max: client.MaxBatch, Wait: t.window})
		if len(messages) > 0 {
			err = t.client.Release(ctx, client.ReleaseOptions{}, receipts(messages)...)
		}
		return time.Now().Before(until), err
	})
	if err != nil {
		return err
	}
	// The disk is measured first, because a node should give it back without a call to prompt it.
	if err := t.reportDisk(ctx, "disk, when idle", live*bulkyBytes); err != nil {
		return err
	}
	return errors.Join(t.expectHeld(ctx, bulkySubject, 0), t.expectHeld(ctx, subject, live))
}

// expiredStart restarts on a backlog, half of which expired while every node was down. The expired ones have a queue of
// their own, so that the very first lock meets them.
func expiredStart(ctx context.Context, t *trial) error {
	half := t.scaled(bulkyMessages / 2)
	t.title = fmt.Sprintf("start on %s messages of 1 KiB, half expired", runner.Commas(2*half))
	if err := t.setHistory(ctx, 0); err != nil {
		return err
	}
	aged := messageRange{first: half, end: 2 * half, bytes: bulkyBytes, subject: into("aged")}
	expiredAt, err := t.fillExpiring(ctx, bulky(0, half), aged)
	if err != nil {
		return err
	}
	if err := t.reportRestart(ctx, expiredAt); err != nil {
		return err
	}
	var expired atomic.Int64
	locked, err := t.lockAll(ctx, "*", func(_ context.Context, messages []client.Message) error {
		for _, message := range messages {
			if number, err := numberOf(message, bulkyBytes); err != nil {
				return err
			} else if number >= half {
				expired.Add(1)
			}
		}
		return nil
	})
	if live := locked - expired.Load(); err != nil || live != half {
		return errors.Join(fmt.Errorf("%d of %d live messages came out", live, half), err)
	}
	if expired.Load() > 0 {
		return fmt.Errorf("%d expired messages were handed out", expired.Load())
	}
	return t.reportDisk(ctx, "disk", half*bulkyBytes)
}
