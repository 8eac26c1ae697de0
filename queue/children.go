package queue

import (
	"context"

	"github.com/busq/busq/log/problem"
	"github.com/busq/busq/log/role"
	"github.com/busq/busq/queue/state"
)

// A ChildrenQuery asks for a page of a message's stored children.
type ChildrenQuery struct {
	Caller
	ID string
	// After is the Next of the page before, or empty.
	After string
	Max   int
}

// Children returns a page of a message's stored children, as a peek shows them.
func (s *Service) Children(ctx context.Context, q ChildrenQuery) (state.Page, error) {
	return checked(ctx, q.may(role.Work).batch("max", q.Max), s.routes.children, q, 0)
}

func readChildren(v *state.View, q ChildrenQuery) (state.Page, *problem.Refusal) {
	return v.Children(q.ID, q.After, q.Max, q.Send, q.Receive)
}

// maxParentIDBytes is more than any id takes, also in the form that SQS shows.
const maxParentIDBytes = 64

// kinship checks what can be known about a draft's children and parent without the state.
func (k *check) kinship(draft *state.Draft) *check {
	kinship := draft.Kinship
	if kinship == nil {
		return k
	}
	k.require(len(kinship.ParentID) <= maxParentIDBytes,
		"parent: it is too long to be an id; give the id that the parent's push answered")
	hasRun := draft.Past != nil && (draft.Past.Dead || draft.Past.Retrying || draft.Past.BeenDead)
	return k.require(kinship.Children == 0 || !hasRun,
		"children: a message that is dead, retrying or been_dead has run, so it cannot wait for children; leave one of them out")
}

// namesStoredParent reports whether any draft names its parent by an id.
func namesStoredParent(drafts []state.Draft) bool {
	for i := range drafts {
		if kinship := drafts[i].Kinship; kinship != nil && kinship.ParentID != "" {
			return true
		}
	}
	return false
}
