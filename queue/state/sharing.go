package state

import (
	"github.com/busq/busq/log"
)

// Most programs push, lock and delete one message a call, and a busy node puts dozens of such calls in each log entry.
// The commands of one entry are applied at one time and become visible together, so they can share records as a batch
// does: pushes to one queue share a block, and calls of one kind by one token share a history event.
//
// Only pushes, hand-outs and settlements share. Any other command first ends the sharing that came before it, so it
// never meets a block that may still grow, or history that is still to be written.

// sharing is what the commands of the present entry have in common.
type sharing struct {
	// inEntry is true from BeginEntry until Flush.
	inEntry bool
	// round changes whenever blocks stop taking more messages.
	round uint64
	// holders are the projects that hold events back, and now is the entry's time.
	holders []*project
	now     int64
}

// BeginEntry says that the commands which follow, up to the next BeginEntry or Flush, are all of one log entry. Without
// it, each command counts as an entry of its own.
func (m *Machine) BeginEntry(tx *log.Tx) {
	m.endSharing(tx)
	m.sharing.inEntry = true
}

// beginSharing decides whether a command shares records with the commands around it.
func (s *step) beginSharing(command Command) {
	kind := command.kind()
	s.shares = s.sharing.inEntry && s.format3InForce() && (kind == kindPush || kind == kindSettle || kind == kindHandOut)
	switch {
	case !s.shares:
		s.endSharing(s.tx)
	case kind == kindHandOut:
		s.sharing.round++
	}
}

func (m *Machine) endSharing(tx *log.Tx) {
	m.sharing.round++
	m.sharing.holders = drain(m.sharing.holders, func(p *project) {
		s := &step{Machine: m, Stamp: Stamp{Project: p.name}, tx: tx, now: m.sharing.now, project: p}
		s.writeHeldEvents()
		for _, q := range s.touched {
			q.touched = false
		}
	})
}

// A joinableBlock is a queue's newest block, for as long as a round of sharing lasts.
type joinableBlock struct {
	block *block
	round uint64
}

// joinable reports whether a draft has nothing that sets its block apart from that of another push, except what
// blockToJoin compares.
func (d *Draft) joinable() bool {
	return d.Past == nil && d.Delay <= 0 && !d.ranked() && !d.copied && d.Kinship.joinable()
}

// blockToJoin returns the block of an earlier push that has room for the messages of a new block, or nil.
func (s *step) blockToJoin(q *queue, fresh *block, bytes int) *block {
	b := q.joinable.block
	if b == nil || q.joinable.round != s.sharing.round || b.unwritten == nil {
		return nil
	}
	fits := len(b.slots)+len(fresh.slots) <= maxBlockMessages && b.bodyBytes+bytes <= maxBlockBytes
	sameRules := b.expiresAt == fresh.expiresAt && b.underRetention == fresh.underRetention && b.own == fresh.own
	if !fits || !sameRules || b.parent != fresh.parent || b.binary != fresh.binary {
		return nil
	}
	return b
}

// heldEvents are a project's events that later commands of the entry may add to, in the order of their first commands.
type heldEvents struct {
	events []*event
	byName map[heldName]*event
	// handedOut means that they are all of hand-outs. Otherwise none is.
	handedOut bool
}

type heldName struct {
	kind        eventType
	subject, by string
}

// holdEvent keeps an event back, or adds its messages to a like one that is held. It reports whether it did either.
//
// Joining an earlier event moves a change ahead of those between them. That is harmless among pushes and deletes, and
// among locks and takes, since no message has two events of either group in one entry.
func (s *step) holdEvent(e *event) bool {
	handedOut := e.kind == eventLocked || e.kind == eventTaken
	holdable := handedOut || e.kind == eventPushed || e.kind == eventDeleted
	if !s.shares || !holdable || e.reason != "" || s.Stamp.Settings.HistoryRetention <= 0 {
		return false
	}
	held := &s.project.held
	if held.handedOut != handedOut {
		s.writeHeldEvents()
		held.handedOut = handedOut
	}
	if len(held.events) == 0 {
		s.sharing.holders = append(s.sharing.holders, s.project)
		s.sharing.now = s.now
	}
	if held.byName == nil {
		held.byName = map[heldName]*event{}
	}
	name := heldName{kind: e.kind, subject: e.subject, by: s.By}
	if earlier := held.byName[name]; earlier != nil && len(earlier.ids)+len(e.ids) <= maxListedIDs {
		earlier.ids = append(earlier.ids, e.ids...)
		earlier.finalStates = append(earlier.finalStates, e.finalStates...)
	} else {
		e.by = s.By
		held.events = append(held.events, e)
		held.byName[name] = e
	}
	s.noteRecorded(e)
	return true
}

func (s *step) writeHeldEvents() {
	held := &s.project.held
	held.events = drain(held.events, func(e *event) { s.storeEvent(e) })
	held.byName = nil
}
