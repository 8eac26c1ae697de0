package state

import (
	"testing"
	"time"
)

// A lateTree is a tree so large that a cancel leaves its last children, in the queue "late", to later commands.
type lateTree struct {
	*rig
	root, middle string
}

func newLateTree(t *testing.T) *lateTree {
	tree := &lateTree{rig: newRig(t)}
	tree.root, tree.middle, _ = tree.plantLargeTree("")
	return tree
}

// addChild pushes a queued request as the tree's last child, and returns its id.
func (tree *lateTree) addChild(draft Draft) string {
	draft.Subject = "late"
	draft.Kinship = &Kinship{ParentID: tree.middle}
	return tree.do(&Push{Messages: []Draft{draft}, Request: true}).IDs[0]
}

func (tree *lateTree) lock() []Receipt {
	return tree.receipts(tree.do(&HandOut{Subjects: []string{"late"}, Max: 1, Lease: time.Minute}).Messages)
}

func (tree *lateTree) cancel() {
	tree.do(&Cancel{ID: tree.root})
	if left := tree.counts("late"); left == (Counts{}) {
		tree.t.Fatal("the cancel has reached the last child at once")
	}
}

// expectCancelled lets the cancel finish, and checks what it has made of a child.
func (tree *lateTree) expectCancelled(t *testing.T, id string) {
	t.Helper()
	tree.tick()
	expect(t, "the child's state", tree.stateOf(id), "cancelled")
	expect(t, "the keys that are left", tree.familyKeys(), 0)
	tree.checkReplay()
}

func TestACancelledChildKeepsNoPushOut(t *testing.T) {
	tree := newLateTree(t)
	child := tree.addChild(Draft{Entity: "e"})
	tree.cancel()
	push := &Push{Messages: []Draft{{Subject: "late", Entity: "e", IfWaiting: Keep}}}
	first := tree.do(push)
	expect(t, "the pushes that the child kept out", len(first.Kept), 0)
	expect(t, "what keeps the next push out", tree.do(push).IDs[0], first.IDs[0])
	tree.expectCancelled(t, child)
	expect(t, "the new message's state", tree.stateOf(first.IDs[0]), "ready")
}

func TestALapsedReceiptDoesNotHoldACancelledChild(t *testing.T) {
	for name, use := range map[string]func([]Receipt) Command{
		"an extension": func(held []Receipt) Command { return &Settle{Verb: Extend, Receipts: held, Lease: time.Minute} },
		"a batch":      func(held []Receipt) Command { return &Push{Messages: drafts("next", 1, "1"), Delete: held} },
		"a reply":      func(held []Receipt) Command { return &Reply{Receipt: held[0], Outcome: Outcome{Verdict: Answered}} },
	} {
		t.Run(name, func(t *testing.T) {
			tree := newLateTree(t)
			child := tree.addChild(Draft{})
			held := tree.lock()
			tree.advance(time.Hour)
			tree.tick()
			tree.cancel()
			expect(t, "the refusal", code(tree.do(use(held)).Refusal), "lock_lost")
			tree.expectCancelled(t, child)
		})
	}
}

func TestACancelledChildDoesNotDieWhenItsLockEnds(t *testing.T) {
	for name, endLock := range map[string]func(*lateTree, []Receipt){
		"a release": func(tree *lateTree, held []Receipt) { tree.do(&Settle{Verb: Release, Receipts: held}) },
		"a lapse": func(tree *lateTree, _ []Receipt) {
			tree.advance(time.Hour)
			tree.do(&Sweep{Subject: "late"})
		},
	} {
		t.Run(name, func(t *testing.T) {
			tree := newLateTree(t)
			child := tree.addChild(Draft{Own: OwnRules{MaxAttempts: 1}})
			held := tree.lock()
			tree.cancel()
			endLock(tree, held)
			outcome, _ := tree.outcomeOf(child)
			expect(t, "what the asker is told", outcome.Verdict, Cancelled)
			tree.expectCancelled(t, child)
		})
	}
}

func (r *rig) outcomeOf(id string) (outcome outcomeRecord, found bool) {
	r.read(func(v *View) {
		outcome, found = loadOutcome(v.stored, blockName{project: r.project, number: Sequence(id) >> slotBits}, r.now)
	})
	return outcome, found
}

func TestACancelledChildIsNeitherRedrivenNorRemoved(t *testing.T) {
	for name, command := range map[string]func(id string) Command{
		"a redrive":       func(string) Command { return &Redrive{Subject: "late"} },
		"a redrive by id": func(id string) Command { return &Redrive{Subject: "late", IDs: []string{id}} },
		"a delete by id":  func(id string) Command { return &Remove{Subject: "late", ID: id} },
	} {
		t.Run(name, func(t *testing.T) {
			tree := newLateTree(t)
			child := tree.addChild(Draft{})
			tree.do(&Settle{Verb: Release, Receipts: tree.lock(), Dead: true})
			tree.cancel()
			expect(t, "the messages redriven", tree.do(command(child)).Count, 0)
			tree.expectCancelled(t, child)
		})
	}
}

func TestSubscribersDoNotHearACancelledChildWhenItsDelayEnds(t *testing.T) {
	tree := newLateTree(t)
	child := tree.addChild(Draft{Delay: time.Second})
	tree.cancel()
	tree.advance(time.Second)
	expect(t, "the announcements", len(tree.do(&Sweep{Subject: "late"}).Effects.Announcements), 0)
	tree.expectCancelled(t, child)
}
