package state

import "github.com/busq/busq/queue/state/stats"

// This file reports what commands do to Machine.Stats. Nothing here may change the state, or what a command answers.

func (q *queue) statsName() stats.Name { return stats.Name{Project: q.project, Subject: q.subject} }

// countMessages reports something that involves no time: an arrival, a death or an expiry.
func (s *step) countMessages(q *queue, kind stats.Kind, messages int) {
	s.Stats.Add(stats.Event{Queue: q.statsName(), Kind: kind}, messages)
}

// countHandOut reports that a ready message is about to be locked or taken.
func (d *delivery) countHandOut(q *queue, b *block, i int) {
	kind := stats.Taken
	if d.lock {
		kind = stats.Locked
	}
	d.Stats.Add(stats.Event{
		Queue: q.statsName(), Kind: kind, Serial: b.slots[i].changeSerial, ReadySince: b.pushedAt + b.readyAfter,
	}, 1)
}

// countAttempt reports that an attempt has finished or failed. It must run before the message's slot changes.
func (s *step) countAttempt(q *queue, b *block, i int, kind stats.Kind) {
	held := &b.slots[i]
	// A worker that stops because it was told to has not failed. If a lock has lapsed, its failure is counted already.
	if kind == stats.Failed && (s.endsAsCancelled(b, i) || held.phase != locked) {
		return
	}
	event := stats.Event{Queue: q.statsName(), Kind: kind}
	if held.phase == locked {
		event.Serial = held.serial
		event.LateBy = max(0, s.now-held.due)
	}
	s.Stats.Add(event, 1)
}

// noteSerials reports the serials that the command has issued, given the project's last serial before it.
func (s *step) noteSerials(before uint64) {
	if s.project.lastSerial == before {
		return
	}
	for _, q := range s.touched {
		s.Stats.NoteSerials(q.statsName(), before, s.project.lastSerial)
	}
}
