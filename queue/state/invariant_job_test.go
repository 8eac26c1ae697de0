package state

import (
	"fmt"
	"slices"
	"time"
)

// This file has what an audit demands of one job's life, whatever other features it meets.

const (
	cameBack       breach = "a cancelled message was stored in another state than locked, or locked anew, or arrived elsewhere"
	ranTooLong     breach = "a lease reaches past the limit on its attempt"
	droppedOptions breach = "a message that was carried to another queue lost its own rules or its progress"
	changedUnseen  breach = "a message changed, and those who wait for its status were not woken"
	endUnexplained breach = "the status of a message that is gone does not say how it ended, or has lost its progress"
)

func (a *audit) hasJobs() bool { return a.format >= 3 }

func (a *audit) someOwnRules() OwnRules {
	if !a.hasJobs() || choose(a, true, false) {
		return OwnRules{}
	}
	return OwnRules{
		MaxAttempts: choose[int64](a, 0, Off, 1),
		RetryDelay:  choose(a, 0, Off, 4*time.Second),
		MaxRun:      choose(a, 0, Off, 2*time.Second),
	}
}

// cancel cancels one of a queue's messages, and favours a locked one.
func (a *audit) cancel(subject string) {
	messages := a.in(subject)
	if !a.hasJobs() || len(messages) == 0 {
		return
	}
	target := choose(a, messages...)
	if i := slices.IndexFunc(messages, func(m *audited) bool { return m.State == Locked }); i >= 0 && choose(a, true, true, false) {
		target = messages[i]
	}
	a.do(&Cancel{ID: target.ID})
	a.cancelled[target.ID] = target.Message
	a.noteCancelledBelow(target.Message)
	a.judge(a.observe(), nil)
}

// extend renews a lock with some progress, or changes its visibility as SQS does.
func (a *audit) extend(string) {
	if !a.hasJobs() || len(a.locks) == 0 {
		return
	}
	call := &Settle{Verb: Extend, Receipts: a.receipts([]Message{choose(a, a.locks...)}), Lease: choose(a, 0, time.Second, time.Hour)}
	call.Current = call.Lease == 0 || choose(a, false, true)
	if !call.Current {
		call.Progress = a.payload(false)
	}
	a.do(call)
	a.judge(a.observe(), nil)
}

// checkLock checks the limit on the attempt that a lock or a receive has just begun.
func (a *audit) checkLock(lock Message) {
	limit := ownOr(lock.Own.MaxRun, a.rules(lock.Subject).MaxRun)
	if limit > 0 && lock.RunUntil != after(a.now, limit) {
		a.report(ranTooLong, lock)
	}
}

// checkStored checks a message that is stored. before is how it was after the last call, or zero if it is new.
func (a *audit) checkStored(before, now Message) {
	original, cancelled := a.cancelled[now.ID]
	_, movedAfterCancel := a.cancelled[now.FirstID]
	if cancelled && (now.State != Locked || now.Attempts != original.Attempts) || movedAfterCancel {
		a.report(cameBack, now)
	}
	sameAttempt := before.State == Locked && now.State == Locked && before.Attempts == now.Attempts
	if now.RunUntil != 0 && now.LockedUntil > now.RunUntil || sameAttempt && now.RunUntil != before.RunUntil {
		a.report(ranTooLong, now)
	}
	shown := func(m Message) string {
		return fmt.Sprint(m.State, m.Attempts, string(m.Progress), m.Reason, m.Cancelling, m.Children)
	}
	if before.ID != "" && shown(before) != shown(now) && !a.woke(now.ID) {
		a.report(changedUnseen, now)
	}
}

// checkEnded checks the status of a message that the last call has ended.
func (a *audit) checkEnded(m Message) {
	if !a.hasJobs() {
		return
	}
	if !a.woke(m.ID) {
		a.report(changedUnseen, m)
	}
	var status Status
	a.read(func(v *View) { status, _ = v.Status(m.ID, nil, nil) })
	_, cancelled := a.cancelled[m.ID]
	explained := slices.Contains(endingNames[1:], status.State) && (cancelled || status.State != "cancelled")
	if !explained || len(m.Progress) > 0 && len(status.Progress) == 0 {
		a.report(endUnexplained, m)
	}
}

// woke reports whether a command since the last observation has woken the calls that wait for a message.
func (a *audit) woke(id string) bool {
	return slices.ContainsFunc(a.effects, func(e Effects) bool { return slices.Contains(e.Changed, Sequence(id)) })
}

// checkCarried checks a message that was made from another. A replayed copy is a new message, so it has no progress.
func (a *audit) checkCarried(source, arrival Message, moved bool) {
	if _, cancelled := a.cancelled[source.ID]; cancelled {
		a.report(cameBack, arrival)
	}
	if arrival.Own != source.Own || moved && string(arrival.Progress) != string(source.Progress) {
		a.report(droppedOptions, arrival)
	}
}
