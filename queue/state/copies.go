package state

import (
	"cmp"
	"slices"

	"github.com/busq/busq/log/problem"
)

// These bound what one push may store, its copies included.
const (
	maxStoredMessages = 10_000
	maxStoredBytes    = 64 << 20
)

// A skip is a copy that is left out, because its queue cannot take it and its binding allows that.
type skip struct {
	// source is the position of the original message in the push.
	source int
	// subject is the queue that the copy was for, and refusal says why that queue could not take it.
	subject string
	refusal *problem.Refusal
}

// applyRouting adds the copies that bindings make, drops the originals under copy_only, and makes the messages replace
// under retain. It returns false if the push is refused or must be repeated.
func (n *intake) applyRouting() bool {
	router := n.bindingsOf(n.Project)
	if n.request { // queued requests are not copied
		router = nil
	}
	if router == nil && !n.policiesOf(n.tx, n.project).affectsRouting {
		return true
	}
	messages := n.drafts
	var rules Rules
	var bindings []*Binding
	var storedBytes int64 // With thousands of copies, this may not fit a 32-bit int.
	for i := range messages {
		message := &messages[i]
		follows := i > 0 && message.Subject == messages[i-1].Subject
		if !follows {
			rules = n.rules(n.queue(message.Subject))
			bindings = router.match(bindings[:0], message.Subject)
		}
		onlyCopied := rules.CopyOnly && !n.request
		if rules.Retain && n.request {
			n.refuse(problem.CodeInvalidRequest, "queue %q retains its last values, so it takes no queued request", message.Subject)
			return false
		}
		if onlyCopied && len(bindings) == 0 {
			n.refuse(problem.CodeNoReceiver,
				"%q is copy_only, and no binding takes from it, so nothing was stored; make a binding first", message.Subject)
			return false
		}
		if len(bindings) > 0 && !n.hasCopies {
			// Until the first copy the drafts are changed in place. From here on they go into a new list.
			n.hasCopies = true
			n.originals = messages
			n.drafts = make([]Draft, 0, min(len(messages)*(1+len(bindings)), maxStoredMessages))
			n.drafts = append(n.drafts, messages[:i]...)
		}
		message.source = uint16(i)
		message.sizeAccepted = message.ignoresPolicy || int64(len(message.Payload)) <= rules.MaxPayload
		original := *message
		if rules.Retain {
			original.IfWaiting = Replace
		}
		if !n.hasCopies {
			*message = original
			storedBytes += int64(original.size())
			continue
		}
		before := len(n.drafts)
		if !onlyCopied {
			n.drafts = append(n.drafts, original)
		}
		for _, binding := range bindings {
			work := n.addCopy(message, binding, follows)
			if proceed := n.addCopyWork(work); !proceed {
				return false
			}
		}
		storedBytes += int64(len(n.drafts)-before) * int64(message.size())
		if len(n.drafts)+len(n.skips) > maxStoredMessages || storedBytes > maxStoredBytes {
			n.refuse(problem.CodeTooLarge, "with their copies these are more than %d messages or %d MiB; push fewer at a time",
				maxStoredMessages, maxStoredBytes>>20)
			return false
		}
	}
	return true
}

// addCopy adds a binding's copy of a message to the drafts, and returns the work of storing it. It skips an optional copy
// that its queue would refuse. follows means that the message before this one has the same subject.
func (n *intake) addCopy(message *Draft, binding *Binding, follows bool) (work int) {
	rules := n.rules(n.queue(binding.Subject))
	draft := n.copyOf(*message, binding.Subject, rules.Retain)
	draft.optional = binding.Skip
	if draft.optional {
		if refusal := n.checkDraft(&draft, &rules); refusal != nil {
			n.skips = append(n.skips, skip{source: int(draft.source), subject: draft.Subject, refusal: refusal})
			return 0
		}
	}
	n.drafts = append(n.drafts, draft)
	return copyWork(&draft, follows)
}

// copyOf returns the draft with which a copy of a message arrives in a queue, which may have retain.
func (s *step) copyOf(draft Draft, subject string, retain bool) Draft {
	draft.Origin = draft.Subject
	draft.Subject = subject
	draft.copied = true
	draft.ignoresPolicy = false
	draft.Kinship = nil
	if retain {
		draft.Entity = cmp.Or(draft.Entity, draft.Origin)
		draft.IfWaiting = Replace
	} else {
		draft.sameOriginOnly = s.format3InForce()
	}
	return draft
}

// skipLast shrinks a batch by excess messages, by skipping its last optional copies. It returns false if no optional
// copy adds to the queue's depth.
//
// Skipping one copy can bring another into play: an earlier one that it would have replaced, or a later one that would
// have been kept out by it. Those are skipped at the same time, or the batch would have to be planned again for each.
func (n *intake) skipLast(batch *queueBatch, excess int64, refusal *problem.Refusal) bool {
	before := len(n.skips)
	leaveOut := func(position int) {
		n.plans[position].skipped = true
		n.skips = append(n.skips, skip{source: int(n.drafts[position].source), subject: batch.queue.subject, refusal: refusal})
	}
	// replacerSkipped has the scopes of the skipped copies that would have replaced earlier ones.
	type scope struct{ entity, origin string }
	replacerSkipped := map[scope]bool{}
	for _, position := range slices.Backward(batch.messages) {
		draft := &n.drafts[position]
		own := scope{entity: draft.Entity, origin: draft.scope()}
		if !draft.optional || n.plans[position].kept || excess == 0 && !replacerSkipped[own] {
			continue
		}
		if draft.IfWaiting == Replace && n.readEntity(batch.queue, scopeName(own.entity, own.origin)).in(Ready|Delayed) > 0 {
			continue // it takes the place of a stored message, so skipping it would free nothing
		}
		if n.survives(position) {
			excess--
		}
		leaveOut(position)
		if draft.IfWaiting == Replace {
			replacerSkipped[own] = true
		}
	}
	if len(n.skips) == before {
		return false
	}
	for _, position := range batch.messages {
		plan := &n.plans[position]
		keptOutBySkipped := plan.kept && plan.stored == 0 && n.plans[plan.sameAs].skipped
		if keptOutBySkipped && n.drafts[position].optional {
			leaveOut(position)
		}
	}
	batch.messages = slices.DeleteFunc(batch.messages, func(position int) bool { return n.plans[position].skipped })
	return true
}

// chooseAnnounceModes arranges that subscribers hear each of a push's messages once, through the first of its drafts
// that is stored. If a message is stored nowhere because all its copies were skipped, it refuses the push and returns false.
func (n *intake) chooseAnnounceModes(messages int) bool {
	if !n.hasCopies {
		return true
	}
	accepted := make([]bool, messages)
	announced := make([]bool, messages)
	for position := range n.drafts {
		draft, plan := &n.drafts[position], &n.plans[position]
		if plan.skipped {
			continue
		}
		accepted[draft.source] = true
		if plan.kept {
			continue
		}
		if announced[draft.source] || draft.Expiry == expiredInTransit {
			draft.announceMode = announceNever
		} else if draft.copied {
			draft.announceMode = announceAsOrigin
		}
		announced[draft.source] = true
	}
	slices.SortFunc(n.skips, func(a, b skip) int {
		return cmp.Or(cmp.Compare(a.source, b.source), cmp.Compare(a.subject, b.subject))
	})
	for _, skip := range n.skips {
		if !accepted[skip.source] {
			n.result.Refusal = skip.refusal
			return false
		}
	}
	return true
}
