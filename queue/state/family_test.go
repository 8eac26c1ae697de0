package state

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/busq/busq/log"
	"github.com/busq/busq/log/limits"
)

// pushParent pushes a parent, under another parent unless that is empty, and returns its id.
func (r *rig) pushParent(subject string, children int, parent string) string {
	result := r.do(&Push{Messages: []Draft{{Subject: subject, Kinship: &Kinship{Children: children, ParentID: parent}}}})
	if result.Refusal != nil {
		r.t.Fatal(result.Refusal)
	}
	return result.IDs[0]
}

func childrenOf(parent, subject string, count int) *Push {
	push := &Push{Messages: drafts(subject, count, "1")}
	for i := range push.Messages {
		push.Messages[i].Kinship = &Kinship{ParentID: parent}
	}
	return push
}

func (r *rig) stateOf(id string) (state string) {
	r.read(func(v *View) {
		status, _ := v.Status(id, nil, nil)
		state = status.State
	})
	return state
}

// familyKeys counts the keys that only parents and children have.
func (r *rig) familyKeys() int {
	keys, _ := r.tables()
	return keys[tableFamily] + keys[tableChildren] + keys[tableCancelling]
}

// plantLargeTree pushes a root, a parent below it, and more children of that parent than one command can cancel.
func (r *rig) plantLargeTree(entity string) (root, middle, lastChild string) {
	root = r.pushParent("parents", 1, "")
	middle = r.pushParent("parents", 1, root)
	for range 8 {
		push := childrenOf(middle, "rows", 1000)
		for i := range push.Messages {
			push.Messages[i].Entity = entity
		}
		lastChild = r.do(push).IDs[999]
	}
	return root, middle, lastChild
}

func TestNothingBelowACancelledParentIsHandedOutWhileItIsRemoved(t *testing.T) {
	for name, lock := range map[string]*HandOut{
		"a lock":         {Subjects: []string{"rows"}, Max: 10, Lease: time.Hour},
		"a take":         {Subjects: []string{"rows"}, Max: 10},
		"a run lock":     {Subjects: []string{"rows"}, Max: 10, Lease: time.Hour, Run: true},
		"an SQS receive": {Subjects: []string{"rows"}, Max: 10, Lease: time.Hour, Declared: true},
	} {
		for _, entity := range []string{"", "e"} {
			t.Run(fmt.Sprintf("%s, entity %q", name, entity), func(t *testing.T) {
				r := newRig(t)
				r.do(&Declare{Declaration: Declaration{Subject: "rows", Runs: true}})
				root, _, lastChild := r.plantLargeTree(entity)
				r.do(&Cancel{ID: root})
				if left := r.counts("rows").Ready; left < 7000 {
					t.Fatalf("one command left only %d children", left)
				}
				if state, shown := r.stateOf(lastChild), len(r.peekAll("rows")); state != "cancelled" || shown > 0 {
					t.Errorf("the last child is %s, and a peek shows %d", state, shown)
				}
				for reached(r.due(), r.now) {
					if given := r.do(lock).Messages; len(given) > 0 {
						t.Fatalf("%s was handed out", given[0].ID)
					}
					r.restart()
					r.once(&Tick{Budget: 64})
				}
				if counts := r.counts("rows"); counts != (Counts{}) || r.familyKeys() > 0 {
					t.Errorf("%+v are left, and %d keys", counts, r.familyKeys())
				}
				r.checkReplay()
			})
		}
	}
}

func TestAWatchLearnsOfACancelledTreeBeforeItsTurnComes(t *testing.T) {
	r := newRig(t)
	root, middle, _ := r.plantLargeTree("")
	inner := r.pushParent("parents", 1, middle)
	r.do(childrenOf(middle, "late", 1))
	held := r.receipts(r.do(&HandOut{Subjects: []string{"late"}, Max: 1, Lease: time.Hour}).Messages)
	r.do(&Cancel{ID: root})
	r.read(func(v *View) {
		if report := v.Locks(held, nil); len(report.Cancelled) != 1 {
			t.Errorf("the watch has %+v", report)
		}
	})
	if got := code(r.do(childrenOf(inner, "rows", 1)).Refusal); got != "parent_not_waiting" {
		t.Errorf("a child for a parent below the cancelled one got %q", got)
	}
	if moved := r.do(&Move{Subject: "rows", To: "replay", States: Ready, Keep: true, Key: []byte("k")}).Count; moved > 0 {
		t.Errorf("%d cancelled children were copied", moved)
	}
}

func TestASmallTreeDoesNotWaitForALargeOneToBeCancelled(t *testing.T) {
	r := newRig(t)
	large, _, _ := r.plantLargeTree("")
	small := r.pushParent("parents", 1, "")
	r.do(childrenOf(small, "few", 1000))
	r.do(&Cancel{ID: large})
	r.do(&Cancel{ID: small})
	for range 3 {
		r.once(&Tick{Budget: 64})
	}
	if few, rows := r.counts("few").Ready, r.counts("rows").Ready; few > 0 || rows == 0 {
		t.Errorf("%d of the small tree are left, and %d of the large", few, rows)
	}
}

func TestACancelWaitsForAPurgeOfTheChildrensQueue(t *testing.T) {
	r := newRig(t)
	root, _, lastChild := r.plantLargeTree("")
	r.do(&Purge{Subject: "rows", States: Ready})
	r.do(&Cancel{ID: root})
	r.tick()
	if state, counts := r.stateOf(lastChild), r.counts("rows"); state != "removed" || counts != (Counts{}) || r.familyKeys() > 0 {
		t.Errorf("the last child is %s; %+v are left, and %d keys", state, counts, r.familyKeys())
	}
}

func TestAParentThatFinishesWaitingKeepsItsSideOfAPurge(t *testing.T) {
	for states, want := range map[State]string{Ready: "ready", Delayed: "removed"} {
		r := newRig(t)
		for i := range 100 { // These keep the purge busy for several commands.
			r.do(&Push{Messages: []Draft{{Subject: "q", Delay: time.Duration(i%2) * time.Hour}}})
		}
		parent := r.pushParent("q", 1, "")
		r.do(childrenOf(parent, "rows", 1))
		r.do(&Purge{Subject: "q", States: states})
		r.do(&HandOut{Subjects: []string{"rows"}, Max: 1})
		r.tick()
		if got := r.stateOf(parent); got != want {
			t.Errorf("after a purge of the %s, the parent is %s", states, got)
		}
	}
}

func TestALargePurgeCountsEveryChildAsFailed(t *testing.T) {
	r := newRig(t)
	_, middle, _ := r.plantLargeTree("")
	r.do(&Purge{Subject: "rows", States: AnyState})
	r.tick()
	ran := r.do(&HandOut{Subjects: []string{"parents"}, Max: 2}).Messages
	if len(ran) != 1 || ran[0].ID != middle || *ran[0].Children != (ChildCounts{Total: 8000, Failed: 8000}) {
		t.Errorf("got %+v", ran)
	}
}

func TestAParentHasALimitOnItsChildren(t *testing.T) {
	r := newRig(t)
	parent := r.pushParent("parents", limits.MaxChildren, "")
	r.store.Update(func(tx *log.Tx) {
		f := loadFamily(tx, blockName{project: r.project, number: Sequence(parent) >> slotBits})
		f.counts.Total = limits.MaxChildren - 2
		r.machine.writeFamily(tx, f)
	})
	r.restart()
	var got []string
	for _, count := range []int{3, 2, 1} {
		got = append(got, code(r.do(childrenOf(parent, "rows", count)).Refusal))
	}
	if !slices.Equal(got, []string{"invalid_request", "", "invalid_request"}) || r.counts("rows").Ready != 2 {
		t.Errorf("got %q, and %+v", got, r.counts("rows"))
	}
}

func TestChildrenAreIndexedByBlockAndPlainMessagesNotAtAll(t *testing.T) {
	r := newRig(t)
	r.sharesEntries = true
	r.do(&Push{Messages: drafts("rows", 1, "1")})
	if keys := r.familyKeys(); keys != 0 {
		t.Errorf("a plain message made %d keys", keys)
	}
	first := r.pushParent("parents", 1, "")
	second := r.pushParent("parents", 1, "")
	for _, parent := range []string{first, first, first, second} {
		r.do(childrenOf(parent, "rows", 1))
	}
	if keys, _ := r.tables(); keys[tableChildren] != 2 {
		t.Errorf("the children of two parents made %d entries", keys[tableChildren])
	}
}

func TestALockHasRoomForEveryParentAndChildThatItAsksFor(t *testing.T) {
	r := newRig(t)
	push := &Push{Messages: drafts("rows", 11, "1")}
	push.Messages[0] = Draft{Subject: "parents", Kinship: &Kinship{Children: 10}}
	for i := 1; i < len(push.Messages); i++ {
		push.Messages[i].Kinship = &Kinship{ParentPosition: 1}
	}
	r.do(push)
	for _, queue := range []struct {
		subject string
		count   int
	}{{subject: "rows", count: 10}, {subject: "parents", count: 1}} {
		var supply Supply
		r.read(func(v *View) { supply = v.Supply(queue.subject) })
		take := &HandOut{Subjects: []string{queue.subject}, Max: queue.count, MaxBytes: queue.count * supply.Largest}
		expect(t, "the messages taken from "+queue.subject, len(r.do(take).Messages), queue.count)
	}
}
