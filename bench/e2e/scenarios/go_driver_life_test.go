package scenarios

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/busq/busq/api/client"
	"github.com/busq/busq/api/wire"
)

var causeNames = map[error]string{
	nil: "none", client.ErrCancelled: "cancelled", client.ErrLockLost: "lost", client.ErrMaxRun: "maxRun",
	client.ErrShutdown: "shutdown",
}

// handleJob is the handler of a worker.
func (a *goActor) handleJob(ctx context.Context, m client.Message) error {
	if _, err := a.handle(ctx, describe(m)); err != nil {
		return err
	}
	reportCause := func() { a.emit(report{Client: a.name, Told: &told{ID: m.ID, Cause: causeNames[context.Cause(ctx)]}}) }
	switch m.Subject[strings.LastIndexByte(m.Subject, '.')+1:] {
	case "heed":
		<-ctx.Done()
		reportCause()
		return ctx.Err()
	case "finish":
		<-ctx.Done()
		reportCause()
	case "ignore":
		<-a.gate
	case "resume":
		if m.LastProgress != nil {
			return nil
		}
		for step := 1; step <= 1000; step++ {
			if err := m.Progress(step); err != nil {
				return err
			}
		}
		return errors.New("boom")
	case "answer":
		const untilWatched = 600 * time.Millisecond
		time.Sleep(untilWatched)
		if err := a.Reply(ctx, m.ReplyTo, m.Payload); err != nil {
			return err
		}
		time.Sleep(untilWatched)
		reportCause()
	}
	return nil
}

func (a *goActor) follow(ctx context.Context, id string) (report, error) {
	var last report
	for status, err := range a.Follow(ctx, id) {
		if err != nil {
			return report{}, err
		}
		last = report{Status: statusOf(status), Count: last.Count + 1}
	}
	return last, nil
}

func statusReport(s wire.Status, err error) (report, error) { return report{Status: statusOf(s)}, err }

func statusOf(s wire.Status) status {
	return status{
		State: s.State, Attempts: s.Attempts, Reason: s.Reason, Cursor: s.Cursor, Children: s.Children,
		Progress: string(s.Progress), Result: string(s.Result),
	}
}

func pushOptions(c command) client.PushOptions {
	parent, _ := c.Parent.(string)
	return client.PushOptions{
		Expiry: milliseconds(c.ExpiryMs), Delay: milliseconds(c.DelayMs), Meta: c.Meta, Key: c.Key,
		Entity: c.Entity, IfWaiting: c.IfWaiting, Priority: c.Priority, At: c.At,
		MaxAttempts: ifSet(c.MaxAttempts), RetryDelay: ifSet(milliseconds(c.RetryDelayMs)), MaxRun: milliseconds(c.MaxRunMs),
		Children: c.Children, Parent: parent,
	}
}

func clientDraft(c command) client.Draft {
	draft := pushOptions(c).Draft(c.Subject, payloadOf(c))
	if position, ok := c.Parent.(float64); ok {
		draft.ParentAt = new(int(position))
	}
	return draft
}
