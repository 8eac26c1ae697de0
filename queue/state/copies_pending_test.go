package state

import (
	"fmt"
	"strings"
	"testing"
	"time"
)

const wideBindings = 1500

// newWideRig returns a rig in which every push to the subject a has wideBindings copies.
func newWideRig(t *testing.T) *rig {
	r := newRig(t)
	for i := range wideBindings {
		r.do(&SetBinding{Binding: Binding{Subject: fmt.Sprint("copy.", i), From: []string{"a"}}})
	}
	return r
}

func replacing(payload string) *Push {
	return &Push{Messages: []Draft{{Subject: "a", Entity: "e", IfWaiting: Replace, Content: Content{Payload: []byte(payload)}}}}
}

func (r *rig) storedBlocks() int {
	keys, _ := r.tables()
	return keys[tableBlock]
}

func TestAWidePushStoresItsCopiesWithinLaterBudgets(t *testing.T) {
	r := newWideRig(t)
	first := r.once(replacing("first"))
	expect(t, "copies in the answer", len(first.Copies), wideBindings)
	expect(t, "blocks that the push stored itself", r.storedBlocks(), 1)
	r.restart()
	r.advance(time.Second)

	last := first.Copies[wideBindings-1]
	taken := r.once(&HandOut{Subjects: []string{last.Subject}, Max: 1}).Messages[0]
	expect(t, "the id of a copy that is asked for at once", taken.ID, last.ID)
	expect(t, "its time", taken.PushedAt, rigStart)
	expect(t, "what another wide push waits for", r.once(replacing("second")).Behind, PendingCopies)

	for reached(r.due(), r.now) {
		before := r.storedBlocks()
		r.once(&Tick{})
		if stored := r.storedBlocks() - before; stored > stepBudget/copyQueueWork {
			t.Fatalf("one tick stored %d copies", stored)
		}
	}
	expect(t, "blocks in the end", r.storedBlocks(), wideBindings)
	r.do(replacing("second"))
	expect(t, "a queue after the second push", r.payloads(first.Copies[700].Subject), "[second]")
}

func TestAWidePushIsRefusedWholeAndCountsAgainstTheQuotaAtOnce(t *testing.T) {
	r := newWideRig(t)
	r.do(&SetPolicy{Policy: Policy{Pattern: "copy.999", MaxPayload: new(int64(5))}})
	expect(t, "a push that one queue refuses", code(r.do(replacing("too long")).Refusal), "too_large")
	r.tick()
	expect(t, "blocks after it", r.storedBlocks(), 0)

	r.do(&LimitProject{MaxBytes: 4 * (wideBindings + 1)})
	expect(t, "a push that fills the project", code(r.do(replacing("full")).Refusal), "")
	expect(t, "one more byte", code(r.do(&Push{Messages: drafts("other", 1, "1")}).Refusal), "project_full")
}

func TestTheCopiesOfAWidePushShareABodyAndKnowEachOther(t *testing.T) {
	r := newWideRig(t)
	pushed := r.do(replacing(strings.Repeat("x", minSharedBytes)))
	r.restart()
	r.do(&Sweep{Subject: PendingCopies})
	keys, _ := r.tables()
	expect(t, "bodies, and records of the push", [2]int{keys[tableBody], keys[tableFanOut]}, [2]int{2, 0})
	r.read(func(v *View) {
		siblings, _ := v.Copies(pushed.Copies[3].ID, nil)
		expect(t, "the original and the other copies", len(siblings), wideBindings)
	})
}

// The copies add up to more than a 32-bit int holds.
func TestTheLimitOnAPushsBytesHoldsForGigabytesOfCopies(t *testing.T) {
	r := newRig(t)
	for i := range 600 {
		r.do(&SetBinding{Binding: Binding{Subject: fmt.Sprint("copy.", i), From: []string{"a"}}})
	}
	r.do(&SetPolicy{Policy: Policy{Pattern: ">", MaxPayload: new(int64(4 << 20))}})
	draft := Draft{Subject: "a"}
	draft.Payload = make([]byte, 4<<20)
	result := r.do(&Push{Messages: []Draft{draft}})
	if result.Refusal == nil || !strings.Contains(result.Refusal.Detail, "with their copies") {
		t.Errorf("the refusal is %v", result.Refusal)
	}
}
