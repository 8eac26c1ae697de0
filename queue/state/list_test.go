package state

import (
	"fmt"
	"testing"
)

// listAll returns a page of queues with its totals, however many steps that takes.
func listAll(v *View, pattern, after string, limit int) Listing {
	lister := Lister{Pattern: pattern, States: AnyState, After: after, Max: limit, WithTotals: true}
	for {
		listing := lister.Advance(v)
		if !v.Unfinished {
			return listing
		}
	}
}

func TestAListerLooksAtABoundedNumberOfQueuesInEachStep(t *testing.T) {
	r := newRig(t)
	const queues = maxListScan + 808
	for batch := range queues / 1000 {
		push := new(Push)
		for i := range 1000 {
			push.Messages = append(push.Messages, Draft{Subject: fmt.Sprintf("q.%d%03d", batch, i)})
		}
		r.do(push)
	}
	lister := Lister{Pattern: "q.*", States: AnyState, After: "q.8997", Max: 1, WithTotals: true}
	r.read(func(v *View) {
		expect(t, "totals after one step", lister.Advance(v).Totals.Ready, maxListScan)
		expect(t, "unfinished", v.Unfinished, true)
	})
	r.read(func(v *View) {
		listing := lister.Advance(v)
		expect(t, "unfinished", v.Unfinished, false)
		expect(t, "the listing", fmt.Sprint(listing.Totals.Ready, " ", listing.Next), "9000 q.8998")
	})
}
