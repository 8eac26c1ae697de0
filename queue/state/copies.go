package state

import (
	"cmp"
	"slices"

	"github.com/busq/busq/log/problem"
)

// What one push may store at most, its copies included.
const (
	maxStoredMessages = 10_000
	maxStoredBytes    = 64 << 20
)

// A skip is a copy that its queue goes without.
type skip struct {
	source  int
	subject string
	refusal *problem.Refusal
}

// applyRouting makes the drafts what bindings, copy_only and retain make of them. It is false if the push is refused.
func (n *intake) applyRouting() bool {
	router := n.bindingsOf(n.Project)
	if n.request {
		router = nil
	}
	if router == nil && !n.policiesOf(n.tx, n.project).affectsRouting {
		return true
	}
	messages := n.drafts
	var rules Rules
	var bindings []*Binding
	stored := 0
	for i := range messages {
		message := &messages[i]
		if i == 0 || message.Subject != messages[i-1].Subject {
			rules, bindings = n.rules(n.queue(message.Subject)), router.match(bindings[:0], message.Subject)
		}
		onlyCopied := rules.CopyOnly && !n.request
		switch {
		case rules.Retain && n.request:
			n.refuse(problem.CodeInvalidRequest, "queue %q retains its last values, so it takes no queued request", message.Subject)
			return false
		case onlyCopied && len(bindings) == 0:
			n.refuse(problem.CodeNoReceiver, "%q is copy_only, and no binding takes from it, so nothing was stored; make a binding first", message.Subject)
			return false
		case len(bindings) > 0 && !n.routed:
			n.routed, n.drafts = true, append(make([]Draft, 0, min(len(messages)*(1+len(bindings)), maxStoredMessages)), messages[:i]...)
		}
		message.source = uint16(i)
		message.sizeAccepted = message.ignoresPolicy || int64(len(message.Payload)) <= rules.MaxPayload
		own := *message
		if rules.Retain {
			own.IfWaiting = Replace
		}
		before := len(n.drafts)
		if !n.routed {
			*message, stored = own, stored+own.size()
			continue
		}
		if !onlyCopied {
			n.drafts = append(n.drafts, own)
		}
		for _, binding := range bindings {
			n.addCopy(*message, binding)
		}
		if stored += (len(n.drafts) - before) * message.size(); len(n.drafts)+len(n.skips) > maxStoredMessages || stored > maxStoredBytes {
			n.refuse(problem.CodeTooLarge, "with their copies these are more than %d messages or %d MiB; push fewer at a time", maxStoredMessages, maxStoredBytes>>20)
			return false
		}
	}
	return true
}

func (n *intake) addCopy(draft Draft, binding *Binding) {
	draft.Origin, draft.Subject, draft.copied, draft.optional = draft.Subject, binding.Subject, true, binding.Skip
	draft.ignoresPolicy = false
	rules := n.rules(n.queue(binding.Subject))
	if rules.Retain {
		draft.Entity, draft.IfWaiting = cmp.Or(draft.Entity, draft.Origin), Replace
	}
	if draft.optional {
		if refusal := n.checkDraft(&draft, &rules); refusal != nil {
			n.skips = append(n.skips, skip{int(draft.source), draft.Subject, refusal})
			return
		}
	}
	n.drafts = append(n.drafts, draft)
}

// skipLast takes a batch's last optional copies out until some places are free, and is false if it has none
// that takes a place. The copies that would only take their places go with them.
func (n *intake) skipLast(a *queueBatch, places int64, refusal *problem.Refusal) bool {
	before, unreplaced := len(n.skips), map[string]bool{}
	leaveOut := func(position int) {
		n.plans[position].skipped, n.skips = true, append(n.skips, skip{int(n.drafts[position].source), a.queue.subject, refusal})
	}
	for _, position := range slices.Backward(a.messages) {
		draft := &n.drafts[position]
		if places == 0 && !unreplaced[draft.Entity] || !draft.optional || n.plans[position].kept ||
			draft.IfWaiting == Replace && n.entity(a.queue, draft.Entity).in(Ready|Delayed) > 0 {
			continue
		}
		if n.survives(position) {
			places--
		}
		if leaveOut(position); draft.IfWaiting == Replace {
			unreplaced[draft.Entity] = true
		}
	}
	if len(n.skips) == before {
		return false
	}
	for _, position := range a.messages {
		if f := &n.plans[position]; f.kept && f.stored == 0 && n.plans[f.sameAs].skipped && n.drafts[position].optional {
			leaveOut(position)
		}
	}
	a.messages = slices.DeleteFunc(a.messages, func(position int) bool { return n.plans[position].skipped })
	return true
}

// chooseAnnounceModes has each message heard once, through the first of its drafts that is stored. It refuses the push if
// a message is stored nowhere because all its copies were skipped.
func (n *intake) chooseAnnounceModes(messages int) bool {
	if !n.routed {
		return true
	}
	taken, announced := make([]bool, messages), make([]bool, messages)
	for position := range n.drafts {
		draft, f := &n.drafts[position], &n.plans[position]
		if taken[draft.source] = taken[draft.source] || !f.skipped; f.skipped || f.kept {
			continue
		}
		if announced[draft.source] {
			draft.announceMode = announceNever
		} else if draft.copied {
			draft.announceMode = announceAsOrigin
		}
		announced[draft.source] = true
	}
	slices.SortFunc(n.skips, func(a, b skip) int { return cmp.Or(cmp.Compare(a.source, b.source), cmp.Compare(a.subject, b.subject)) })
	for _, skip := range n.skips {
		if !taken[skip.source] {
			n.result.Refusal = skip.refusal
			return false
		}
	}
	return true
}
