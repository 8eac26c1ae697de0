package check

import (
	"cmp"
	"slices"

	"github.com/busq/busq/api/wire"
)

// Trees is the history of some parents and their children. No message expires, no child is redriven, and a lapse is no death.
// A parent's lease outlasts the run. At the end, every parent has been given enough children, and every child has been ended.
type Trees struct {
	Pushes []KinPush
	// Runs lists the messages that locks were handed.
	Runs []Run
	// UnansweredLocks is the number of locks of one parent whose answers never came.
	UnansweredLocks int
	// Deletes and Burials are the calls that delete a child by its receipt, and that release one as dead.
	Deletes, Burials, Cancels []NamedCall
}

// A KinPush is the push of a parent, which has Wanted, or of a child, which has the name of its Parent.
type KinPush struct {
	NamedCall
	Wanted int
	Parent string
}

// A NamedCall is a call about one message.
type NamedCall struct {
	Call
	Name string
}

// A Run is a message that a lock was handed. Children is set for a parent.
type Run struct {
	Span
	Name     string
	Attempts int
	Children *wire.ChildCounts
}

// Judge requires that each parent runs once, only after its children, and with the right counts, and that nothing is handed
// out after it or its parent has been cancelled.
func (h *Trees) Judge([]ClockStep) error {
	pushes := map[string]KinPush{}
	for _, push := range h.Pushes {
		pushes[push.Name] = push
	}
	ran := map[string]bool{}
	for _, run := range h.Runs {
		push, known := pushes[run.Name]
		switch {
		case !known || push.Outcome == Refused:
			return broken("at %v, %s was handed out, and no push had stored it", run.Start, run.Name)
		case surelyBefore(h.Cancels, run.Name, run.Span) || surelyBefore(h.Cancels, push.Parent, run.Span):
			return broken("at %v, %s was handed out after it or its parent had been cancelled", run.Start, run.Name)
		case push.Parent != "":
			continue
		case ran[run.Name] || run.Attempts != 1:
			return broken("at %v, the parent %s ran a second time", run.Start, run.Name)
		}
		ran[run.Name] = true
		if err := cmp.Or(h.judgeOrder(run, pushes), h.judgeCounts(run, push.Wanted)); err != nil {
			return err
		}
	}
	return h.judgeAllRan(ran)
}

// judgeOrder requires that no child of a parent was handed out after the parent.
func (h *Trees) judgeOrder(parent Run, pushes map[string]KinPush) error {
	for _, run := range h.Runs {
		if pushes[run.Name].Parent == parent.Name && parent.precedes(run.Span) {
			return broken("at %v, the parent %s ran before its child %s", parent.Start, parent.Name, run.Name)
		}
	}
	return nil
}

// A countRange is the least and the most that a count can be.
type countRange struct{ least, most int64 }

func (r *countRange) add(surely, possibly bool) {
	if surely {
		r.least++
	}
	if surely || possibly {
		r.most++
	}
}

func (r *countRange) has(count int64) bool { return r.least <= count && count <= r.most }

// judgeCounts compares the counts with which a parent ran with the calls about its children.
func (h *Trees) judgeCounts(parent Run, wanted int) error {
	var total, done, failed countRange
	for _, child := range h.Pushes {
		if child.Parent != parent.Name || child.Outcome == Refused {
			continue
		}
		mayBeDone := possiblyBefore(h.Deletes, child.Name, parent.Span)
		mayBeCancelled := possiblyBefore(h.Cancels, child.Name, parent.Span)
		mayHaveFailed := mayBeCancelled || possiblyBefore(h.Burials, child.Name, parent.Span)
		stored := child.Outcome == Answered
		if stored && !mayBeDone && !mayHaveFailed {
			return broken("at %v, the parent %s ran before its child %s had ended", parent.Start, parent.Name, child.Name)
		}
		total.add(stored, true)
		// A delete also succeeds if its message has been cancelled.
		done.add(answered(h.Deletes, child.Name) && !mayBeCancelled || stored && !mayHaveFailed, mayBeDone)
		failed.add(answered(h.Burials, child.Name) || stored && !mayBeDone, mayHaveFailed)
	}
	counts := parent.Children
	complete := counts != nil && counts.Total >= int64(wanted) && counts.Done+counts.Failed == counts.Total
	if !complete || !total.has(counts.Total) || !done.has(counts.Done) || !failed.has(counts.Failed) {
		return broken("at %v, the parent %s of at least %d children ran with the counts %+v, and the calls allow %+v, %+v and %+v",
			parent.Start, parent.Name, wanted, counts, total, done, failed)
	}
	return nil
}

// judgeAllRan requires that every stored parent ran, unless it was cancelled or the answer of its lock was lost.
func (h *Trees) judgeAllRan(ran map[string]bool) error {
	var missing []string
	for _, push := range h.Pushes {
		if push.Parent == "" && push.Outcome == Answered && !ran[push.Name] && !possiblyBefore(h.Cancels, push.Name, Span{End: never}) {
			missing = append(missing, push.Name)
		}
	}
	if len(missing) > h.UnansweredLocks {
		return broken("the parents %v never ran, although all their children have ended", missing)
	}
	return nil
}

func answered(calls []NamedCall, name string) bool {
	return surelyBefore(calls, name, Span{Start: never})
}

// surelyBefore reports whether a call about a message had been answered before a span began.
func surelyBefore(calls []NamedCall, name string, span Span) bool {
	return slices.ContainsFunc(calls, func(c NamedCall) bool { return c.Name == name && c.Outcome == Answered && c.precedes(span) })
}

// possiblyBefore reports whether a call about a message may have taken effect before a span ended.
func possiblyBefore(calls []NamedCall, name string, span Span) bool {
	return slices.ContainsFunc(calls, func(c NamedCall) bool {
		return c.Name == name && c.Outcome != Refused && !span.precedes(c.Span)
	})
}
