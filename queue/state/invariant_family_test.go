package state

import (
	"cmp"
	"maps"
	"slices"
)

// This file has what an audit demands of parents and children, whatever other features they meet.

const (
	ranEarly    breach = "a parent stopped waiting before it had enough children and all had ended"
	leftWaiting breach = "a parent waits although all its children have ended, or waits a second time"
	miscounted  breach = "a parent's counts are not those of its children"
	changedKin  breach = "a message lost its parent or its children, or a copy gained them"
)

// An auditedKin is a message that was pushed as a parent or a child.
type auditedKin struct {
	// firstID is the id that its push answered, and id the one that it had when it was last seen. parent is its parent's firstID.
	firstID, id, parent string
	wanted              int
	// ranWith is nil while the message waits for children.
	ranWith *ChildCounts
}

// kinOf returns a message's place in a tree, which is empty if it has none.
func (a *audit) kinOf(id string) *auditedKin { return cmp.Or(a.kin[id], new(auditedKin)) }

func waitsForChildren(m Message) bool { return m.State == Delayed && m.ReadyAt == 0 }

// pushKin pushes a parent, a child of some stored parent, or a message that is both.
func (a *audit) pushKin(subject string) {
	if !a.hasJobs() {
		return
	}
	draft := a.someDraft(subject)
	draft.Kinship = new(Kinship)
	var waiting []string
	for _, id := range slices.Sorted(maps.Keys(a.stored)) {
		if m := a.stored[id]; waitsForChildren(m.Message) {
			waiting = append(waiting, id, a.kinOf(id).firstID)
		}
	}
	if len(waiting) > 0 && choose(a, true, true, true, false) {
		draft.Kinship.ParentID = choose(a, waiting...)
	}
	if draft.Kinship.ParentID == "" || choose(a, false, false, false, true) {
		draft.Kinship.Children = choose(a, 1, 1, 2)
		draft.IfWaiting = Add
	}
	a.checkPush(&Push{Messages: []Draft{draft}, Request: draft.IfWaiting != Keep && choose(a, false, false, false, true)})
}

// noteKin remembers the place in a tree that a push gave its message.
func (a *audit) noteKin(k *Kinship, result *Result) {
	if k == nil || len(result.Kept) > 0 {
		return
	}
	id := result.IDs[0]
	a.kin[id] = &auditedKin{firstID: id, id: id, parent: a.kinOf(k.ParentID).firstID, wanted: k.Children}
}

// noteCancelledBelow notes that all the stored messages below one have been cancelled with it.
func (a *audit) noteCancelledBelow(cancelled Message) {
	for _, m := range a.stored {
		for kin := a.kinOf(m.ID); kin.parent != ""; kin = a.kin[kin.parent] {
			if kin.parent == a.kinOf(cancelled.ID).firstID {
				a.cancelled[m.ID] = m.Message
			}
		}
	}
}

// followKin finds the new id of a parent or a child that has been moved. Its copies have its payload too, but must show no kin.
func (a *audit) followKin(kin *auditedKin, was Message, arrived []*audited) {
	for _, m := range arrived {
		if string(m.Payload) == string(was.Payload) && (m.Parent != "" || m.Children != nil) {
			kin.id = m.ID
			a.kin[m.ID] = kin
			return
		}
	}
	a.report(changedKin, was)
}

// checkTrees checks every stored message's place in its tree, after a change.
func (a *audit) checkTrees(c change) {
	for id, m := range c.ended {
		if kin := a.kin[id]; kin != nil && a.stateOf(id) == "moved" {
			a.followKin(kin, m.Message, c.arrived)
		}
	}
	for _, m := range a.stored {
		kin := a.kinOf(m.ID)
		if m.Parent != kin.parent || (m.Children != nil) != (kin.wanted > 0) {
			a.report(changedKin, m.Message)
		} else if kin.wanted > 0 {
			a.checkParent(m.Message, kin)
		}
	}
}

func (a *audit) checkParent(parent Message, kin *auditedKin) {
	counts := kin.ranWith
	if counts == nil {
		counts = a.countChildren(kin.firstID)
	}
	complete := counts.Total >= int64(kin.wanted) && counts.Done+counts.Failed == counts.Total
	switch {
	case *parent.Children != *counts:
		a.report(miscounted, parent)
	case complete && waitsForChildren(parent):
		a.report(leftWaiting, parent)
	case complete:
		kin.ranWith = counts
	case !waitsForChildren(parent):
		a.report(ranEarly, parent)
	}
}

// countChildren counts a parent's children by what a peek or a status shows of each.
func (a *audit) countChildren(parent string) *ChildCounts {
	var counts ChildCounts
	for id, kin := range a.kin {
		if kin.parent != parent || id != kin.firstID {
			continue
		}
		counts.Total++
		switch child := a.stored[kin.id]; {
		case child == nil && a.stateOf(kin.id) == "done":
			counts.Done++
		case child == nil || child.State == Dead:
			counts.Failed++
		}
	}
	return &counts
}
