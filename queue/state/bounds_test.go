package state

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/busq/busq/log"
)

func expect[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("%s: got %v, want %v", what, got, want)
	}
}

// pushBlocks pushes messages that each have a block to themselves.
func (r *rig) pushBlocks(subject string, count int, expiry time.Duration) (ids []string) {
	for range count / 500 {
		messages := drafts(subject, 500, "1")
		for i := range messages {
			messages[i].Expiry = expiry + time.Duration(i%2)
		}
		ids = append(ids, r.do(&Push{Messages: messages}).IDs...)
	}
	return ids
}

func TestAnExpiredBacklogIsSweptInStepsAndNeverHandedOut(t *testing.T) {
	for format, steps := range map[int]int{1: 2000 / stepBudget, 2: 2000 / (inlineBudget + 10)} {
		r := newRig(t)
		r.format = format
		r.pushBlocks("jobs", 2000, time.Second)
		r.do(&Push{Messages: drafts("jobs", 1, "survivor")})
		r.advance(time.Minute)
		r.restart()
		messages := r.do(&HandOut{Subjects: []string{"jobs"}, Max: 10}).Messages
		expect(t, "messages", len(messages), 1)
		expect(t, "payload", string(messages[0].Payload), "survivor")
		expect(t, "commands that only swept", r.repeats, steps)
	}
}

func TestTicksAloneClearExpiredMessagesBehindTheHead(t *testing.T) {
	r := newRig(t)
	r.do(&Push{Messages: []Draft{{Subject: "jobs", Expiry: time.Hour}}})
	r.pushBlocks("jobs", 1000, time.Second)
	r.pushBlocks("other", 1000, time.Second)
	r.advance(2 * time.Second)
	r.tick()
	r.read(func(v *View) { expect(t, "ready", listAll(v, ">", "", 10).Totals.Ready, 1) })
}

func TestALongPurgeIsAtomic(t *testing.T) {
	r := newRig(t)
	ids := r.pushBlocks("jobs", 2000, time.Hour)
	expect(t, "purged", r.once(&Purge{Subject: "jobs", States: Ready}).Count, 2000)
	r.restart()
	expect(t, "a take in mid-purge waits", r.once(&HandOut{Subjects: []string{"jobs"}, Max: 1}).Again, true)
	r.do(&Push{Messages: drafts("jobs", 1, "after")})
	expect(t, "counts", r.counts("jobs"), Counts{Ready: 1, Bytes: 5})
	r.read(func(v *View) {
		history, _ := v.History(ids[1999], nil)
		expect(t, "fate", history.Events[len(history.Events)-1].Type, "purged")
	})

	r.pushBlocks("left", 1500, time.Hour)
	r.once(&Purge{Subject: "left", States: AnyState})
	r.tick()
	keys, _ := r.tables()
	expect(t, "blocks once ticks have finished a purge", keys[tableBlock], 1)
}

func TestALongRedriveGoesOnWhereItStopped(t *testing.T) {
	r := newRig(t)
	r.pushBlocks("jobs", 1000, time.Hour)
	locked := r.do(&HandOut{Subjects: []string{"jobs"}, Max: 1000, Lease: time.Minute}).Messages
	r.do(&Settle{Verb: Release, Receipts: r.receipts(locked), Dead: true})
	first := r.do(&Redrive{Subject: "jobs"})
	second := r.do(&Redrive{Subject: "jobs", From: first.Next})
	expect(t, "steps", [3]int64{first.Count, second.Count, int64(second.Next)}, [3]int64{stepBudget, 1000 - stepBudget, 0})
}

func TestAnAnswerStopsAtItsSizeAndLosesNothing(t *testing.T) {
	r := newRig(t)
	large := strings.Repeat("x", 256<<10)
	for _, subject := range []string{"a", "a", "b"} {
		r.do(&Push{Messages: drafts(subject, 20, large)})
	}
	r.read(func(v *View) {
		page, _ := v.Peek("a", "", AnyState, "", 1000)
		expect(t, "peeked", len(page.Messages), 31)
		expect(t, "next", page.Next, page.Messages[30].ID)
	})
	result := r.do(&HandOut{Subjects: []string{"a", "b"}, Max: 1000})
	expect(t, "taken", len(result.Messages), 31)
	expect(t, "truncated", result.Truncated, true)
	expect(t, "left, with the bytes shared", [2]int64{r.counts("a").Ready, r.counts("b").Ready}, [2]int64{25, 4})
}

func TestOneOldMessageDoesNotPinItsNeighbours(t *testing.T) {
	r := newRig(t)
	messages := drafts("jobs", 100, strings.Repeat("x", 256))
	messages[40].Payload = []byte("kept")
	r.do(&Push{Messages: messages})
	locked := r.do(&HandOut{Subjects: []string{"jobs"}, Max: 100, Lease: time.Minute}).Messages
	r.do(&Settle{Verb: Delete, Receipts: r.receipts(slices.Delete(locked, 40, 41))})
	r.advance(time.Minute)
	r.tick()
	if _, bytes := r.tables(); bytes[tableBody] > 700 {
		t.Fatalf("the body still has %d bytes", bytes[tableBody])
	}
	expect(t, "payload", string(r.do(&HandOut{Subjects: []string{"jobs"}, Max: 9}).Messages[0].Payload), "kept")
}

// editProject changes a project's record behind the machine's back, to reach
// sizes that a test cannot fill.
func (r *rig) editProject(edit func(*project)) {
	r.store.Update(func(tx *log.Tx) {
		p := loadProject(tx, r.project)
		edit(p)
		r.machine.put(tx, projectKey(nil, p.name), p)
	})
	r.restart()
}

func TestHistoryIsTrimmedBySizeAndFoundAcrossSegments(t *testing.T) {
	r := newRig(t)
	r.editProject(func(p *project) {
		p.history.first = 1<<segmentBits - 2
		p.history.next = 1<<segmentBits - 2
	})
	id := r.do(&Push{Messages: drafts("jobs", 1, "1")}).IDs[0]
	story := func() (told string) {
		r.read(func(v *View) {
			history, _ := v.History(id, nil)
			for _, event := range history.Events {
				told += event.Type + " "
			}
			told += fmt.Sprint("gap=", history.Gap)
		})
		return told
	}
	receipts := r.receipts(r.do(&HandOut{Subjects: []string{"jobs"}, Max: 1, Lease: time.Minute}).Messages)
	r.do(&Settle{Verb: Extend, Receipts: receipts, Lease: time.Minute})
	expect(t, "history", story(), "pushed locked extended gap=false")

	r.editProject(func(p *project) { p.history.endOffset += maxHistoryBytes })
	r.do(&Settle{Verb: Delete, Receipts: receipts})
	expect(t, "history past the cap", story(), "deleted gap=true")
	keys, _ := r.tables()
	expect(t, "events and trail kept", [2]int{keys[tableEvent], keys[tableHistoryIndex]}, [2]int{1, 2})
}

func TestIDsAreNotUsedAgainAfterARestoreOrInAnotherProject(t *testing.T) {
	original := newRig(t)
	restored := newRig(t)
	other := newRig(t)
	other.project = "office"
	seen := map[string]bool{}
	for _, r := range []*rig{original, restored, other} {
		first := r.do(&Push{Messages: drafts("jobs", 1, "1")}).IDs[0]
		if r == restored {
			r.epoch++
		}
		second := r.do(&Push{Messages: drafts("jobs", 1, "2")}).IDs[0]
		expect(t, "in order", first < second, true)
		seen[second] = true
	}
	expect(t, "distinct ids", len(seen), 3)
}

func TestCensusNamesTheDeepestQueues(t *testing.T) {
	r := newRig(t)
	for i := range deepestCandidates + 10 {
		r.do(&Push{Messages: drafts(fmt.Sprint("shallow.", i), 1, "1")})
	}
	r.do(&Push{Messages: drafts("z.deep", 200, "1")})
	r.project = "office"
	r.do(&Push{Messages: drafts("middling", 5, "1")})
	r.store.View(func(stored log.Reader) {
		census := r.machine.Census(stored, 2)
		expect(t, "ready", census.Totals.Ready, deepestCandidates+215)
		expect(t, "deepest", census.Deepest[0].Subject+" "+census.Deepest[1].Project, "z.deep office")
		expect(t, "age", census.Deepest[0].OldestReadyAt, rigStart)
	})
}

func TestPoliciesAreBounded(t *testing.T) {
	r := newRig(t)
	for i := range MaxPolicies {
		expect(t, "refusal", code(r.do(&SetPolicy{Policy: Policy{Pattern: fmt.Sprint("p", i)}}).Refusal), "")
	}
	expect(t, "one more", code(r.do(&SetPolicy{Policy: Policy{Pattern: "more"}}).Refusal), "invalid_request")
	expect(t, "a replacement", code(r.do(&SetPolicy{Policy: Policy{Pattern: "p1"}}).Refusal), "")
}

func TestCensusFindsAStalledQueueAmongManyAndCountsNoDelay(t *testing.T) {
	r := newRig(t)
	r.do(&Push{Messages: []Draft{{Subject: "reminder", Delay: time.Hour}}})
	r.advance(time.Minute)
	r.do(&Push{Messages: drafts("z.stalled", 1, "1")})
	r.advance(time.Hour)
	r.tick()
	for i := range staleSearchQueues + 10 {
		r.do(&Push{Messages: drafts(fmt.Sprint("busy.", i), 2, "1")})
	}
	r.store.View(func(stored log.Reader) {
		r.machine.Census(stored, 1)
		for range 2 { // the second has gone on to other queues
			stalest := r.machine.Census(stored, 1).Stalest[0]
			expect(t, "the stalest", fmt.Sprint(stalest.Subject, " since ", clock(stalest.ReadySince)), "z.stalled since 1m0s")
		}
	})
}
