package check

import (
	"slices"
	"time"
)

// SQS is the history of a queue that is used through the SQS API, and of its dead-letter queue, which is only read.
// It ends with reads of the queue, the dead-letter queue and the queue again.
type SQS struct {
	Queue, DeadLetters string
	MaxReceives        int
	Sends              []Send
	Receives           []Receive
	Deletes            []Delete
	Reads              []Read
}

// A Send is a SendMessageBatch call. It has a Group if the queue is FIFO. Except for duplicates, each send to a group
// begins after the previous one was answered.
type Send struct {
	Push
	Group string
	// Duplicate is set if the send reuses the deduplication ids of a send that was answered less than 5 minutes before.
	Duplicate bool
}

// A Receive is a ReceiveMessage call. The messages that it returned stay hidden for Visibility.
type Receive struct {
	Call
	Visibility time.Duration
	Names      []string
}

// A Delete is a DeleteMessage call. Its receipt came from the receive Of.
type Delete struct {
	Call
	Name string
	Of   Receive
}

// Judge requires that a message stays in exactly one of the queues until it is deleted and in neither afterwards, that
// it is a dead letter only after its last receive, that a group keeps its order, and that no duplicate is stored.
func (h *SQS) Judge(clockSteps []ClockStep) error {
	held, err := positionsIn(h.Reads)
	if err != nil {
		return err
	}
	seen := h.sightings()
	if err := h.checkSent(seen); err != nil {
		return err
	}
	// The way to the dead-letter queue is judged like a move.
	moves := Moves{From: h.Queue, To: h.DeadLetters, Reads: h.Reads}
	for _, send := range h.Sends {
		for _, name := range send.Names {
			push := send.Push
			if send.Duplicate || h.mayBeDeleted(name, never) {
				push.Outcome = Unknown // The message need not be in either queue.
			}
			if err := moves.follow(push, name, held); err != nil {
				return err
			}
			if err := h.checkReceives(name, seen[name]); err != nil {
				return err
			}
		}
	}
	for _, d := range h.Deletes {
		if d.certain(clockSteps) && slices.ContainsFunc(slices.Concat(seen[d.Name].queued, seen[d.Name].dead), d.precedes) {
			return broken("%s came back after it was deleted at %v", d.Name, d.End)
		}
	}
	return h.checkGroups(seen)
}

// sightings are the calls that showed a message in the queue, and in the dead-letter queue.
type sightings struct{ queued, dead []Span }

func (h *SQS) sightings() map[string]sightings {
	seen := map[string]sightings{}
	add := func(name, queue string, when Span) {
		s := seen[name]
		if queue == h.Queue {
			s.queued = append(s.queued, when)
		} else {
			s.dead = append(s.dead, when)
		}
		seen[name] = s
	}
	for _, receive := range h.Receives {
		for _, name := range receive.Names {
			add(name, h.Queue, receive.Span)
		}
	}
	for _, read := range h.Reads {
		for _, m := range read.Messages {
			add(m.Name, read.Queue, read.Span)
		}
	}
	return seen
}

func (h *SQS) checkSent(seen map[string]sightings) error {
	for name := range seen {
		i := slices.IndexFunc(h.Sends, func(s Send) bool { return s.Outcome != Refused && slices.Contains(s.Names, name) })
		switch {
		case i < 0:
			return broken("%s was never sent", name)
		case h.Sends[i].Duplicate:
			return broken("%s is a duplicate, and was stored", name)
		}
	}
	return nil
}

func (h *SQS) mayBeDeleted(name string, by time.Duration) bool {
	return slices.ContainsFunc(h.Deletes, func(d Delete) bool { return d.Name == name && d.Outcome != Refused && d.Start <= by })
}

// certain reports whether the delete was answered while its receipt still held. SQS may answer any other delete with
// success, and delete nothing.
func (d Delete) certain(clockSteps []ClockStep) bool {
	lease := Span{Start: d.Of.Start, End: d.End}
	return d.Outcome == Answered && lease.End-lease.Start < d.Of.Visibility-earlySlack && !lease.overlapsStep(clockSteps)
}

// checkReceives counts a message's receives. Any receive with no answer may have been one of them.
func (h *SQS) checkReceives(name string, seen sightings) error {
	known := 0
	possible := 0
	for _, receive := range h.Receives {
		if receive.Outcome == Unknown {
			possible++
		} else if slices.Contains(receive.Names, name) {
			known++
			if receive.followsAny(seen.dead) {
				return broken("at %v, the dead letter %s was received from %s", receive.Start, name, h.Queue)
			}
		}
	}
	switch {
	case known > h.MaxReceives:
		return broken("%s was received %d times, and did not go to %s", name, known, h.DeadLetters)
	case len(seen.dead) > 0 && known+possible < h.MaxReceives:
		return broken("%s went to %s after only %d receives", name, h.DeadLetters, known+possible)
	}
	return nil
}

// checkGroups looks at the earlier messages in the group of each received message. Each of them must come before it in
// the same answer, or have left the queue for good.
func (h *SQS) checkGroups(seen map[string]sightings) error {
	groups := map[string][]string{}
	earlier := map[string][]string{}
	for _, send := range h.Sends {
		if send.Group == "" || send.Duplicate {
			continue
		}
		for _, name := range send.Names {
			earlier[name] = groups[send.Group]
			groups[send.Group] = append(groups[send.Group], name)
		}
	}
	for _, receive := range h.Receives {
		for i, name := range receive.Names {
			for _, before := range earlier[name] {
				left := (h.mayBeDeleted(before, receive.End) || len(seen[before].dead) > 0) &&
					!slices.Contains(receive.Names[i:], before) && !slices.ContainsFunc(seen[before].queued, receive.precedes)
				if !left && !slices.Contains(receive.Names[:i], before) {
					return broken("at %v, %s overtook %s in its group", receive.Start, name, before)
				}
			}
		}
	}
	return nil
}
