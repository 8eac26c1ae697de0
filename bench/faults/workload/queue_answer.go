package workload

import (
	"errors"
	"fmt"
	"slices"

	"github.com/busq/busq/api/wire"
	"github.com/busq/busq/bench/faults/check"
	"github.com/busq/busq/bench/harness/rest"
)

// refusals are the error codes that the model treats as ordinary answers.
var refusals = []wire.Code{wire.CodeLockLost, wire.CodeLocked, wire.CodeNotFound, wire.CodeNoReply}

// An answerMessage is a message in an answer. Its payload is its name in the lane.
type answerMessage struct {
	ID       string `json:"id"`
	Payload  string `json:"payload"`
	State    string `json:"state"`
	Attempts int    `json:"attempts"`
	Receipt  string `json:"receipt"`
	ReplyTo  string `json:"reply_to"`
}

// A queueAnswer has the fields of every queue call's answer.
type queueAnswer struct {
	answerMessage
	wire.Counts
	IDs      []string        `json:"ids"`
	Messages []answerMessage `json:"messages"`
	Failed   []string        `json:"failed"`
	Deleted  int             `json:"deleted"`
	Redriven int             `json:"redriven"`
}

// interpret puts a final answer into the call's result, and remembers its ids and receipts for later calls.
func (q *queuePair) interpret(c *check.QueueCall, a queueAnswer, err error) error {
	if problem, ok := errors.AsType[*wire.Problem](err); ok && c.Verb == check.VerbRequest && problem.ID != "" {
		a.ID = problem.ID
		err = nil // This is a repeat under the key, and the request has ended meanwhile.
	}
	if slices.Contains(refusals, rest.Code(err)) {
		c.Result.Code = string(rest.Code(err))
		return nil
	}
	if err != nil {
		return err
	}
	switch c.Verb {
	case check.VerbPush, check.VerbRequest:
		c.Result.IDs = a.IDs
		if a.ID != "" {
			c.Result.IDs = []string{a.ID}
		}
		return q.notePushed(c)
	case check.VerbDelete, check.VerbExtend, check.VerbRelease:
		for _, hold := range c.Holds {
			c.Result.Failed = append(c.Result.Failed, slices.Contains(a.Failed, q.grants[hold].receipt))
		}
	case check.VerbPurge, check.VerbRedrive:
		c.Result.Count = a.Deleted + a.Redriven
	case check.VerbCount:
		c.Result.Counts = map[string]int{
			check.Ready: int(a.Ready), check.Locked: int(a.Locked), check.Delayed: int(a.Delayed), check.Dead: int(a.Dead),
		}
	case check.VerbOutcome:
		c.Result.Answer = a.Payload
	case check.VerbGet:
		a.Messages = []answerMessage{a.answerMessage}
	}
	for _, m := range a.Messages {
		seen := check.Sighting{Name: m.Payload, ID: m.ID, State: m.State, Attempts: m.Attempts}
		c.Result.Messages = append(c.Result.Messages, seen)
		if c.Verb == check.VerbLock {
			if err := q.noteLocked(check.Hold{Name: m.Payload, Lock: c.Lock}, m); err != nil {
				return err
			}
		}
	}
	return nil
}

func (q *queuePair) notePushed(c *check.QueueCall) error {
	if len(c.Result.IDs) != len(c.Drafts) {
		return fmt.Errorf("%d ids for %d messages", len(c.Result.IDs), len(c.Drafts))
	}
	for i, draft := range c.Drafts {
		q.messages[draft.Name] = knownMessage{id: c.Result.IDs[i], queue: draft.Queue, expires: draft.Expiry > 0}
		q.pushed = append(q.pushed, draft.Name)
		if c.Verb == check.VerbRequest {
			q.requests = append(q.requests, draft.Name)
		}
	}
	return nil
}

func (q *queuePair) noteLocked(hold check.Hold, m answerMessage) error {
	if first, repeated := q.grants[hold]; repeated && first.receipt != m.Receipt {
		return fmt.Errorf("the lock %s, repeated under its key, gave a second receipt for %s", hold.Lock, hold.Name)
	}
	q.holds = append(q.holds, hold)
	q.grants[hold] = grant{receipt: m.Receipt, replyTo: m.ReplyTo}
	return nil
}
