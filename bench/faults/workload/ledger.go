package workload

import (
	"context"
	"encoding/base64"
	"encoding/binary"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/busq/busq/api/wire"
	"github.com/busq/busq/bench/harness"
	"github.com/busq/busq/bench/harness/rest"
)

const (
	ledgerQueue = "/v1/queues/ledger"
	ledgerBatch = 100
	// ledgerNoise is the number of random bytes in a payload, which no compression shrinks.
	ledgerNoise = 768
)

// ErrLedger means that the ledger's queue did not give back exactly what was pushed, in order.
var ErrLedger = errors.New("the ledger does not balance")

// A Ledger pushes numbered messages, lets a backlog of them age, and checks each byte when it locks and deletes
// them. Its bulk also makes the nodes flush, compact, trim their logs and send snapshots. Every step is repeated
// under its key until it succeeds, so nothing about it is ever unknown.
type Ledger struct {
	Target  Target
	Backlog int           // Backlog is how many messages wait before the oldest are checked.
	Pace    time.Duration // Pace is the pause between batches.

	// Pushed and Checked count messages; the queue holds the difference.
	Pushed, Checked int
	// unfinished is the step to take next, if the end of a round cut it short.
	unfinished func(context.Context) error
}

// Run works until ctx ends. The step that it was in is finished by the next Run or Audit.
func (l *Ledger) Run(ctx context.Context) error {
	for harness.Sleep(ctx, l.Pace) == nil {
		if l.unfinished == nil {
			l.unfinished = l.push
			if l.Pushed-l.Checked > l.Backlog {
				l.unfinished = l.lock
			}
		}
		if err := l.finish(ctx); err != nil && !errors.Is(err, ctx.Err()) {
			return err
		}
	}
	return nil
}

// Audit checks that the queue holds as many messages as it should.
func (l *Ledger) Audit(ctx context.Context) error {
	if err := l.finish(ctx); err != nil {
		return err
	}
	var queue wire.Queue
	if err := l.retry(ctx, rest.Get(ledgerQueue), &queue); err != nil {
		return err
	}
	if want := (wire.Counts{Ready: int64(l.Pushed - l.Checked), Bytes: queue.Bytes}); queue.Counts != want {
		return fmt.Errorf("%w: the queue has %+v, and should have %d ready", ErrLedger, queue.Counts, want.Ready)
	}
	return nil
}

// Drain checks the whole backlog.
func (l *Ledger) Drain(ctx context.Context) error {
	for {
		if err := l.finish(ctx); err != nil {
			return err
		}
		if l.Checked == l.Pushed {
			return l.Audit(ctx)
		}
		l.unfinished = l.lock
	}
}

func (l *Ledger) finish(ctx context.Context) error {
	for l.unfinished != nil {
		if err := l.unfinished(ctx); err != nil {
			return err
		}
	}
	return nil
}

func (l *Ledger) push(ctx context.Context) error {
	var batch wire.Batch
	for i := range ledgerBatch {
		batch.Messages = append(batch.Messages, wire.Draft{Subject: "ledger", Payload: entry(l.Pushed + i)})
	}
	request := rest.Post("/v1/queues", batch)
	request.Key = fmt.Sprint("ledger-", l.Pushed)
	if err := l.retry(ctx, request, nil); err != nil {
		return err
	}
	l.Pushed = l.Pushed + ledgerBatch
	l.unfinished = nil
	return nil
}

func (l *Ledger) lock(ctx context.Context) error {
	request := rest.Post(fmt.Sprintf("%s/lock?max=%d&lease=1h", ledgerQueue, ledgerBatch), nil)
	request.Key = fmt.Sprint("ledger-", l.Checked)
	var locked wire.Messages
	if err := l.retry(ctx, request, &locked); err != nil {
		return err
	}
	if len(locked.Messages) != ledgerBatch {
		return fmt.Errorf("%w: a lock at message %d gave %d messages, not %d", ErrLedger, l.Checked, len(locked.Messages),
			ledgerBatch)
	}
	var done wire.Receipts
	for i, m := range locked.Messages {
		if string(m.Payload) != string(entry(l.Checked+i)) || m.Attempts != 1 {
			return fmt.Errorf("%w: in place of message %d came attempt %d of %.40s", ErrLedger, l.Checked+i, m.Attempts,
				m.Payload)
		}
		done.Receipts = append(done.Receipts, m.Receipt)
	}
	l.unfinished = func(ctx context.Context) error { return l.delete(ctx, done) }
	return nil
}

func (l *Ledger) delete(ctx context.Context, done wire.Receipts) error {
	var settled wire.Settled
	err := l.retry(ctx, rest.Post("/v1/locks/delete", done), &settled)
	if rest.Code(err) == wire.CodeLockLost || len(settled.Failed) > 0 {
		return fmt.Errorf("%w: the lock at message %d did not hold", ErrLedger, l.Checked)
	}
	if err == nil {
		l.Checked = l.Checked + ledgerBatch
		l.unfinished = nil
	}
	return err
}

func (l *Ledger) retry(ctx context.Context, request rest.Request, answer any) error {
	return l.Target.API.Retry(ctx, l.Target.URLs, request, answer)
}

// entry is the payload of the message with a number.
func entry(number int) []byte {
	var seed [32]byte
	binary.BigEndian.PutUint64(seed[:], uint64(number))
	noise := make([]byte, ledgerNoise)
	_, _ = rand.NewChaCha8(seed).Read(noise)
	return fmt.Appendf(nil, `"%d %s"`, number, base64.StdEncoding.EncodeToString(noise))
}
