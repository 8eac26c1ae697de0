package state

import (
	"testing"
	"time"
)

func TestSettlingInAQueueThatIsBehindRevivesNothing(t *testing.T) {
	for _, verb := range []Verb{Release, Extend} {
		r := newRig(t)
		for range 3 * inlineBudget {
			r.do(&Push{Messages: []Draft{{Subject: "a", Expiry: 2 * time.Second, Content: Content{Payload: []byte("1")}}}})
		}
		receipts := r.receipts(r.do(&HandOut{Subjects: []string{"a"}, Max: 100, Lease: time.Second}).Messages)
		r.advance(3 * time.Second)
		// The first receipt's message is still locked when the call begins, and expires while the queue catches up.
		r.do(&Settle{
			Verb: verb, Lease: time.Minute, Receipts: []Receipt{receipts[inlineBudget], receipts[0], receipts[len(receipts)-1]},
		})
		r.read(func(v *View) {
			page, _ := v.Peek("a", "", AnyState, "", 100)
			for _, m := range page.Messages {
				if m.Attempts != 1 {
					t.Errorf("verb %d left %+v", verb, m)
				}
			}
		})
		if got := r.do(&HandOut{Subjects: []string{"a"}, Max: 100}).Messages; len(got) > 0 {
			t.Errorf("verb %d brought back %+v", verb, got)
		}
	}
}
