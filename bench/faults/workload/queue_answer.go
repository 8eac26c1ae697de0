package workload

import (
	"errors"
	"fmt"
	"slices"

	"github.com/busq/busq/api/wire"
	"github.com/busq/busq/bench/faults/history"
	"github.com/busq/busq/bench/harness/rest"
)

// refusals are the problems that the model knows as answers.
var refusals = []wire.Code{wire.CodeLockLost, wire.CodeLocked, wire.CodeNotFound, wire.CodeNoReply}

// A message's payload is its name in the lane.
type message struct {
	ID       string `json:"id"`
	Payload  string `json:"payload"`
	State    string `json:"state"`
	Attempts int    `json:"attempts"`
	Receipt  string `json:"receipt"`
	ReplyTo  string `json:"reply_to"`
}

// An answer has the fields of every queue call's answer.
type answer struct {
	message
	wire.Counts
	IDs      []string  `json:"ids"`
	Messages []message `json:"messages"`
	Failed   []string  `json:"failed"`
	Deleted  int       `json:"deleted"`
	Redriven int       `json:"redriven"`
}

// interpret puts a final answer into the call's result, and remembers its ids and receipts for later calls.
func (l *Lane) interpret(c *history.Call, a answer, err error) error {
	if problem, ok := errors.AsType[*wire.Problem](err); ok && c.Verb == history.Request && problem.ID != "" {
		a.ID, err = problem.ID, nil // a repeat that found the request over
	}
	if slices.Contains(refusals, rest.Code(err)) {
		c.Result.Code = string(rest.Code(err))
		return nil
	}
	if err != nil {
		return err
	}
	switch c.Verb {
	case history.Push, history.Request:
		if c.Result.IDs = a.IDs; a.ID != "" {
			c.Result.IDs = []string{a.ID}
		}
		return l.notePushed(c)
	case history.Delete, history.Extend, history.Release:
		for _, hold := range c.Holds {
			c.Result.Failed = append(c.Result.Failed, slices.Contains(a.Failed, l.proofs[hold].receipt))
		}
	case history.Purge, history.Redrive:
		c.Result.Count = a.Deleted + a.Redriven
	case history.Count:
		c.Result.Counts = map[string]int{history.Ready: int(a.Ready), history.Locked: int(a.Locked), history.Delayed: int(a.Delayed), history.Dead: int(a.Dead)}
	case history.Outcome:
		c.Result.Answer = a.Payload
	case history.Get:
		a.Messages = []message{a.message}
	}
	for _, m := range a.Messages {
		c.Result.Messages = append(c.Result.Messages, history.Sighting{Name: m.Payload, ID: m.ID, State: m.State, Attempts: m.Attempts})
		if c.Verb == history.Lock {
			if err := l.noteLocked(history.Hold{Name: m.Payload, Lock: c.Lock}, m); err != nil {
				return err
			}
		}
	}
	return nil
}

func (l *Lane) notePushed(c *history.Call) error {
	if len(c.Result.IDs) != len(c.Drafts) {
		return fmt.Errorf("%d ids for %d messages", len(c.Result.IDs), len(c.Drafts))
	}
	for i, draft := range c.Drafts {
		l.messages[draft.Name] = known{id: c.Result.IDs[i], queue: draft.Queue, expires: draft.Expiry > 0}
		l.pushed = append(l.pushed, draft.Name)
		if c.Verb == history.Request {
			l.requests = append(l.requests, draft.Name)
		}
	}
	return nil
}

func (l *Lane) noteLocked(hold history.Hold, m message) error {
	if first, repeated := l.proofs[hold]; repeated && first.receipt != m.Receipt {
		return fmt.Errorf("the lock %s, repeated under its key, gave a second receipt for %s", hold.Lock, hold.Name)
	}
	l.holds, l.proofs[hold] = append(l.holds, hold), proof{m.Receipt, m.ReplyTo}
	return nil
}
