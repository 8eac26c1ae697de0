package state

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/busq/busq/log/problem"
)

// countAll follows a count to its end. It returns the sum, and the number of reads that it took.
func (r *rig) countAll(query CountQuery) (total Tally, reads int) {
	for {
		var part Tally
		var refusal *problem.Refusal
		r.read(func(v *View) { part, refusal = v.Count(query) })
		if refusal != nil {
			r.t.Fatal(refusal)
		}
		reads++
		total = Tally{
			Ready:   total.Ready + part.Ready,
			Locked:  total.Locked + part.Locked,
			Delayed: total.Delayed + part.Delayed,
			Dead:    total.Dead + part.Dead,
			AsOf:    part.AsOf,
		}
		if part.Next == "" {
			return total, reads
		}
		query.After = part.Next
		query.Filter.AsOf = part.AsOf
	}
}

func (r *rig) lockOldest(subject string, count int) []Message {
	return r.do(&HandOut{Subjects: []string{subject}, Max: count, Lease: time.Minute}).Messages
}

func (r *rig) buryOldest(subject string, count int, reason string) {
	r.do(&Settle{Verb: Release, Receipts: r.receipts(r.lockOldest(subject, count)), Dead: true, Reason: reason})
}

func TestAPositionLeavesWhatChangedSince(t *testing.T) {
	actions := map[string]func(r *rig, ids []string, filter Filter) int64{
		"purge": func(r *rig, _ []string, filter Filter) int64 {
			return r.do(&Purge{Subject: "q", States: AnyState, Filter: filter}).Count
		},
		"copy": func(r *rig, _ []string, filter Filter) int64 {
			result := r.do(&Move{Subject: "q", To: "other", States: AnyState, Keep: true, Key: []byte("key"), Filter: filter})
			return result.Count + result.Left
		},
		"delete": func(r *rig, ids []string, filter Filter) (deleted int64) {
			for _, id := range ids {
				refusal := r.do(&Remove{Subject: "q", ID: id, Force: true, AsOf: filter.AsOf}).Refusal
				if refusal == nil {
					deleted++
				} else if refusal.Code != problem.CodeChanged {
					r.t.Fatal(refusal)
				}
			}
			return deleted
		},
		"count": func(r *rig, _ []string, filter Filter) int64 {
			tally, _ := r.countAll(CountQuery{Subject: "q", States: AnyState, Filter: filter})
			return tally.Ready + tally.Locked + tally.Delayed + tally.Dead
		},
	}
	// Before each change the queue holds a dead message, a locked one, a ready one and a delayed one.
	changes := map[string]struct {
		make      func(r *rig, locked []Message)
		unchanged int64
	}{
		"nothing":   {func(*rig, []Message) {}, 4},
		"a push":    {func(r *rig, _ []Message) { r.do(&Push{Messages: drafts("q", 1, "1")}) }, 4},
		"a lock":    {func(r *rig, _ []Message) { r.lockOldest("q", 1) }, 3},
		"a redrive": {func(r *rig, _ []Message) { r.do(&Redrive{Subject: "q"}) }, 3},
		"a second death": {func(r *rig, _ []Message) {
			r.do(&Redrive{Subject: "q"})
			r.buryOldest("q", 1, "why")
		}, 3},
		"an extension": {func(r *rig, locked []Message) {
			r.do(&Settle{Verb: Extend, Receipts: r.receipts(locked), Lease: time.Hour})
		}, 4},
		"a release": {
			func(r *rig, locked []Message) { r.do(&Settle{Verb: Release, Receipts: r.receipts(locked)}) }, 3,
		},
		"a lapse and a due time": {func(r *rig, _ []Message) { r.advance(2 * time.Hour) }, 2},
	}
	for actionName, act := range actions {
		for changeName, change := range changes {
			t.Run(actionName+" after "+changeName, func(t *testing.T) {
				r := newRig(t)
				messages := drafts("q", 4, "1")
				messages[3].Delay = time.Hour
				ids := r.do(&Push{Messages: messages}).IDs
				r.buryOldest("q", 1, "why")
				locked := r.lockOldest("q", 1)
				before, _ := r.countAll(CountQuery{Subject: "q", States: AnyState})
				change.make(r, locked)
				r.restart()
				if reached := act(r, ids, Filter{AsOf: before.AsOf}); reached != change.unchanged {
					t.Errorf("it reached %d messages, want %d", reached, change.unchanged)
				}
			})
		}
	}
}

func TestAPositionOfAnotherProjectIsRefused(t *testing.T) {
	r := newRig(t)
	r.do(&Push{Messages: drafts("q", 1, "1")})
	theirs, _ := r.countAll(CountQuery{Subject: "q", States: AnyState})
	r.project = "other"
	r.do(&Push{Messages: drafts("q", 1, "1")})
	for _, asOf := range []string{theirs.AsOf, "soon", "-1"} {
		if result := r.do(&Purge{Subject: "q", States: AnyState, Filter: Filter{AsOf: asOf}}); result.Refusal == nil {
			t.Errorf("a purge as of %q deleted %d", asOf, result.Count)
		}
	}
}

func TestAMoveAsOfAPositionKeepsAnEntityInOrder(t *testing.T) {
	r := newRig(t)
	messages := drafts("q", 2, "1")
	messages[0].Entity = "cart"
	messages[1].Entity = "cart"
	r.do(&Push{Messages: messages})
	before, _ := r.countAll(CountQuery{Subject: "q", States: Ready})
	r.do(&Settle{Verb: Release, Receipts: r.receipts(r.lockOldest("q", 1)), Delay: new(time.Duration(0))})
	result := r.do(&Move{Subject: "q", To: "other", States: Ready, Key: []byte("key"), Filter: Filter{AsOf: before.AsOf}})
	if result.Count != 0 || result.Left != 1 {
		t.Errorf("it moved %d and left %d, want the second message left behind the first", result.Count, result.Left)
	}
}

func TestReasonsAreReadInBoundedParts(t *testing.T) {
	const common = maxCountWork + 100
	r := newRig(t)
	for pushed := 0; pushed < common+1; pushed += maxListedIDs {
		messages := drafts("a", min(maxListedIDs, common+1-pushed), "1")
		for i := range messages {
			messages[i].Expiry = time.Duration(i+1) * time.Hour // This gives each message a block of its own.
		}
		r.do(&Push{Messages: messages})
	}
	for buried := 0; buried < common; buried += maxListedIDs {
		r.buryOldest("a", min(maxListedIDs, common-buried), "common")
	}
	r.buryOldest("a", 1, "rare")
	r.do(&Push{Messages: drafts("b", 3, "1")})
	r.buryOldest("b", 2, "rare")
	r.buryOldest("b", 1, "")

	counts := map[string]int64{}
	reads := 0
	for after := ""; reads == 0 || after != ""; reads++ {
		var part DeadReasons
		r.read(func(v *View) { part, _ = v.DeadReasons(">", Filter{}, after) })
		for _, row := range part.Reasons {
			counts[row.Subject+" "+row.Reason] += row.Count
		}
		after = part.Next
	}
	if want := fmt.Sprintf("map[a common:%d a rare:1 b :1 b rare:2]", common); fmt.Sprint(counts) != want || reads != 2 {
		t.Errorf("%d reads gave %v, want 2 and %s", reads, counts, want)
	}

	rare := Filter{Reason: new("rare")}
	if tally, reads := r.countAll(CountQuery{Subject: "a", States: Dead, Filter: rare}); tally.Dead != 1 || reads != 2 {
		t.Errorf("%d reads counted %d, want 2 and 1", reads, tally.Dead)
	}
	var first, second Page
	r.read(func(v *View) {
		first, _ = v.PeekReason("a", "", "rare", "", 10)
		second, _ = v.PeekReason("a", "", "rare", first.Next, 10)
	})
	if len(first.Messages) != 0 || len(second.Messages) != 1 || second.Next != "" {
		t.Errorf("the pages have %d and %d messages, want 0 and 1", len(first.Messages), len(second.Messages))
	}

	purge := &Purge{Subject: "a", States: Dead, Filter: Filter{Reason: new("common")}}
	for commands := 0; commands == 0 || purge.From != 0; commands++ {
		result := r.do(purge)
		if result.Count > filteredPurgeBudget {
			t.Fatalf("one command purged %d blocks", result.Count)
		}
		purge.From = result.Next
	}
	if redriven := r.do(&Redrive{Subject: "b", Filter: Filter{Reason: new("")}}).Count; redriven != 1 || r.counts("a").Dead != 1 {
		t.Errorf("%d were redriven and %d are left of the purge, want 1 and 1", redriven, r.counts("a").Dead)
	}
}

func TestAvailabilityNamesWhatHoldsAQueueBack(t *testing.T) {
	// Each queue has five messages, of which one is locked.
	for _, c := range []struct {
		policy Policy
		entity string
		count  int64
		heldBy []string
	}{
		{count: 4},
		{policy: Policy{MaxLocked: new(int64(5))}, count: 4},
		{policy: Policy{MaxLocked: new(int64(3))}, count: 2, heldBy: []string{"max_locked"}},
		{policy: Policy{Rate: &Rate{Count: 2, Per: time.Hour}}, count: 1, heldBy: []string{"rate"}},
		{policy: Policy{Ordered: new(true)}, heldBy: []string{"ordered"}},
		{entity: "cart", heldBy: []string{"entities"}},
	} {
		r := newRig(t)
		c.policy.Pattern = "q"
		r.do(&SetPolicy{Policy: c.policy})
		messages := drafts("q", 5, "1")
		for i := range messages {
			messages[i].Entity = c.entity
		}
		r.do(&Push{Messages: messages})
		r.lockOldest("q", 1)
		var got *Availability
		r.read(func(v *View) { got = v.Summary("q").Availability })
		if given := len(r.lockOldest("q", 10)); got.Count != c.count || int64(given) != c.count ||
			!slices.Equal(got.HeldBy, c.heldBy) {
			t.Errorf("got %+v and %d locks, want %d held by %v", *got, given, c.count, c.heldBy)
		}
	}
}

func TestCopiesAreFoundFromAnyOfThem(t *testing.T) {
	r := newRig(t)
	for _, subject := range []string{"audit", "billing"} {
		r.do(&SetBinding{Binding: Binding{Subject: subject, From: []string{"orders.>"}}})
	}
	// The second queue's originals are stored after their copies, and the payloads do not tell the messages apart.
	ids := r.do(&Push{Messages: append(drafts("orders.new", 2, "1"), drafts("orders.paid", 1, "1")...)}).IDs
	var audit, billing Page
	r.read(func(v *View) {
		audit, _ = v.Peek("audit", "", AnyState, "", 10)
		billing, _ = v.Peek("billing", "", AnyState, "", 10)
	})
	expect := func(id string, receive []string, want ...string) {
		t.Helper()
		var got []string
		r.read(func(v *View) {
			copies, _ := v.Copies(id, receive)
			for _, found := range copies {
				got = append(got, found.ID)
			}
		})
		slices.Sort(got)
		slices.Sort(want)
		if !slices.Equal(got, want) {
			t.Errorf("the copies of %s are %v, want %v", id, got, want)
		}
	}
	for n, id := range ids {
		expect(id, nil, audit.Messages[n].ID, billing.Messages[n].ID)
		expect(audit.Messages[n].ID, nil, id, billing.Messages[n].ID)
		expect(id, []string{"audit"}, audit.Messages[n].ID)
	}
	r.do(&Purge{Subject: "orders.paid", States: AnyState})
	r.restart()
	expect(ids[2], nil, audit.Messages[2].ID, billing.Messages[2].ID)
}
