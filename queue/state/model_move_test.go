package state

import (
	"cmp"
	"slices"
)

// move returns the new messages, how many of the chosen ones stay, and the code with which the move stopped, if it did.
func (m *model) move(call *Move) (moved []*modelMessage, left int64, code string) {
	var firstHeld *modelMessage
	for _, message := range m.of(call.Subject, call.Entity, call.States) {
		switch {
		case message.pushedAt < call.Since:
		case message.state == Locked || m.expired(message):
			left++
		case call.Keep && message.state == Delayed && reached(m.expiresAt(call.To, 0), message.until):
			left++
		case !call.Keep && m.wouldOvertake(call, message, firstHeld):
			firstHeld = cmp.Or(firstHeld, message)
			left++
		case m.tooLarge(call.To, len(message.payload)):
			return moved, left, "too_large"
		case call.Keep && m.maxBytes > 0 && m.bytes()+int64(len(message.payload)) > m.maxBytes:
			return moved, left, "project_full"
		case m.depth(call.To) >= m.limit(call.To):
			return moved, left, "queue_full"
		default:
			moved = append(moved, m.moveOne(call, message))
		}
	}
	return moved, left, ""
}

// wouldOvertake reports whether a message waits behind one that stays in its queue.
func (m *model) wouldOvertake(call *Move, message, firstHeld *modelMessage) bool {
	if message.state != Ready && !message.retry {
		return false
	}
	if m.ordered(call.Subject) && firstHeld != nil {
		return true
	}
	return slices.ContainsFunc(m.in(call.Subject, AnyState), func(other *modelMessage) bool {
		sameEntity := message.entity != "" && other.entity == message.entity
		if other.state == Locked || other.retry && call.States&Delayed == 0 {
			return sameEntity || m.ordered(call.Subject)
		}
		ahead := sameEntity && other.arrival < message.arrival && (other.state == Ready || other.retry)
		return ahead && (call.Since == 0 || firstHeld != nil && other.arrival >= firstHeld.arrival)
	})
}

func (m *model) moveOne(call *Move, message *modelMessage) *modelMessage {
	next := m.add(modelMessage{
		subject:   call.To,
		payload:   message.payload,
		entity:    message.publicEntity().name,
		origin:    message.origin,
		by:        message.by,
		priority:  message.priority,
		pushedAt:  message.pushedAt,
		newestAt:  message.pushedAt,
		expiresAt: message.expiresAt,
		own:       message.own,
		state:     Ready,
	})
	if m.retains(call.To) {
		next.entity = cmp.Or(next.entity, defaultEntity)
	}
	if message.state == Delayed && (!message.waiting || !call.Keep) {
		next.state = Delayed
		next.until = message.until
		next.retry = message.retry
	}
	if next.state == Ready || next.retry {
		m.noteNewest(next)
	}
	if call.Keep {
		next.expiresAt = m.expiresAt(call.To, 0)
		next.history = []string{"pushed"}
		return next
	}
	if message.state == Dead {
		message.revive()
	}
	next.first = cmp.Or(message.first, message)
	next.modelKin = message.modelKin
	next.request = message.request
	next.asking = message.asking
	next.reason = message.reason
	next.progress = message.progress
	next.beenDead = message.beenDead
	next.history = []string{"moved"}
	// The request can be collected under its first id and its latest, and not under any in between.
	message.asking = message.asking && message.first == nil
	message.state = 0
	message.ending = "moved"
	message.history = append(message.history, "moved")
	return next
}
