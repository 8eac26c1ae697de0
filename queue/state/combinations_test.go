package state

import (
	"fmt"
	"testing"
	"time"

	"github.com/busq/busq/log"
	"github.com/busq/busq/log/problem"
)

func TestDeadLetterQueuesThatNameEachOtherStillDeliver(t *testing.T) {
	r := newRig(t)
	a := r.do(&Declare{Declaration: Declaration{Subject: "a"}}).Declaration
	r.do(&Declare{Declaration: Declaration{Subject: "b", DeadLetterQueue: "a", MaxReceives: 1}})
	r.do(&Declare{Declaration: Declaration{Subject: "a", Version: a.Version, DeadLetterQueue: "b", MaxReceives: 1}})
	r.do(&Push{Messages: drafts("a", 1, "1")})
	var got []int
	for _, subject := range []string{"a", "a", "b", "b", "a"} {
		got = append(got, len(r.do(&HandOut{Subjects: []string{subject}, Max: 1, Declared: true}).Messages))
	}
	if fmt.Sprint(got) != "[1 0 1 0 1]" {
		t.Fatalf("the receives gave %v messages; want one in each queue before it moves on", got)
	}
}

func TestAFireEndsEarlyThoughItsCopiesAreKeptOrRefused(t *testing.T) {
	for _, when := range []string{"kept", "refused"} {
		r := newRig(t)
		fire := new(Fire)
		for i := range maxFiredCopies / 2 {
			r.do(&SetBinding{Binding: Binding{Subject: fmt.Sprint("copy.", i), From: []string{"a"}}})
		}
		message := Draft{Subject: "a", Entity: "e", IfWaiting: Keep}
		r.do(&Push{Messages: []Draft{message}})
		if when == "refused" {
			message.IfWaiting = Add
			r.do(&SetPolicy{Policy: Policy{Pattern: "a", MaxMessages: new(int64(1))}})
		}
		for i := range 5 {
			firing := Firing{
				Name: fmt.Sprint("s", i), Timing: Timing{Every: time.Second}, Due: r.now, For: r.now, Next: r.now + 1000,
			}
			r.do(&SetSchedule{Name: firing.Name, Timing: firing.Timing, Message: message, NextAt: firing.Due})
			fire.Firings = append(fire.Firings, firing)
		}
		if count := r.do(fire).Count; count != 2 {
			t.Errorf("one command ran %d schedules whose copies were %s; want 2", count, when)
		}
	}
}

func TestRetainedValuesLeaveOutWhatAPurgeHasCounted(t *testing.T) {
	for entity, want := range map[string]string{"": "[after]", "e": "[other after]"} {
		r := newRig(t)
		r.do(&SetPolicy{Policy: Policy{Pattern: "a", Retain: new(true)}})
		store := func(entity, payload string) {
			r.do(&Push{
				Import: true, Messages: []Draft{{Subject: "a", Entity: entity, Content: Content{Payload: []byte(payload)}}},
			})
		}
		for range 2 * inlineBudget {
			store("e", "purged")
		}
		store("f", "other")
		r.do(&Purge{Subject: "a", States: AnyState, Entity: entity})
		store("g", "after")
		var got []string
		r.read(func(v *View) {
			for _, value := range readValues(v, ">", 10) {
				got = append(got, string(value.Contents[0].Payload))
			}
		})
		if fmt.Sprint(got) != want {
			t.Errorf("after a purge of entity %q the values are %v; want %s", entity, got, want)
		}
	}
}

func TestAMoveTaskWaitsForAPurgeToMakeRoom(t *testing.T) {
	r := newRig(t)
	r.do(&Declare{Declaration: Declaration{Subject: "a"}})
	r.do(&Declare{Declaration: Declaration{Subject: "b"}})
	r.do(&Push{Messages: drafts("a", 2, "1")})
	for range 2 * inlineBudget {
		r.do(&Push{Messages: drafts("b", 1, "2")})
	}
	r.do(&SetPolicy{Policy: Policy{Pattern: "b", MaxMessages: new(int64(2))}})
	r.do(&Purge{Subject: "b", States: AnyState})
	step := &RunTask{Subject: "a", ID: r.do(&StartTask{Subject: "a", To: "b"}).Task.ID, Max: 10}
	result := r.once(step)
	if result.Again {
		r.do(&Sweep{Subject: result.Behind})
		result = r.once(step)
	}
	if task := result.Task; task.Status != TaskCompleted || r.counts("b").Ready != 2 {
		t.Fatalf("the task is %+v, and its destination holds %+v", task, r.counts("b"))
	}
}

// Skipping one copy at a time would plan the whole batch again for each copy.
func TestAFullQueueSkipsABatchOfOneEntityAtOnce(t *testing.T) {
	for _, choice := range []IfWaiting{Replace, Keep} {
		r := newRig(t)
		batch := drafts("a", 300, "1")
		r.do(&SetPolicy{Policy: Policy{Pattern: "b", MaxMessages: new(int64(1))}})
		r.do(&Push{Messages: drafts("b", 1, "2")})
		r.do(&SetBinding{Binding: Binding{Subject: "b", From: []string{"a"}, Skip: true}})
		for i := range batch {
			batch[i].Entity = "e"
			batch[i].IfWaiting = choice
		}
		refusals := map[*problem.Refusal]bool{}
		r.store.Update(func(tx *log.Tx) {
			s := &step{Machine: r.machine, Stamp: Stamp{Project: r.project}, tx: tx, now: r.now}
			s.openProject()
			n := intake{step: s, drafts: batch}
			n.applyRouting()
			n.group()
			if !n.admit(nil) || len(n.skips) != len(batch) {
				t.Errorf("choice %d: %d copies were skipped, with the refusal %v", choice, len(n.skips), s.result.Refusal)
			}
			for _, skip := range n.skips {
				refusals[skip.refusal] = true
			}
		})
		if len(refusals) != 1 {
			t.Errorf("choice %d: skipping took %d rounds", choice, len(refusals))
		}
	}
}
