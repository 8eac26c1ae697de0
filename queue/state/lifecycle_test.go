package state

import (
	"fmt"
	"testing"
	"time"
)

func TestRetriesOfOneBatchAreSpreadOverAFifthOfTheirDelay(t *testing.T) {
	r := newRig(t)
	r.do(&SetPolicy{Policy: Policy{Pattern: "jobs", RetryDelay: new(10 * time.Second), MaxRetryDelay: new(10 * time.Second)}})
	r.do(&Push{Messages: drafts("jobs", 1000, "1")})
	locked := r.do(&HandOut{Subjects: []string{"jobs"}, Max: 1000, Lease: time.Minute}).Messages
	r.do(&Settle{Verb: Release, Receipts: r.receipts(locked)})
	var perTenth [10]int
	for _, message := range r.peekAll("jobs") {
		extra := message.ReadyAt - r.now - 10_000
		if extra < 0 || extra >= 2000 {
			t.Fatalf("a delay of 10 s was lengthened by %d ms", extra)
		}
		perTenth[extra/200]++
	}
	for _, count := range perTenth {
		if count < 80 || count > 120 {
			t.Fatalf("the retries fall into the tenths of their range as %v", perTenth)
		}
	}
}

// importEntities stores 2,000 messages in full blocks, each with an entity of its own.
func (r *rig) importEntities(subject string, past Past) {
	for batch := range 2 {
		messages := drafts(subject, 1000, "1")
		for i := range messages {
			messages[i].Entity = fmt.Sprint(batch, ".", i)
			messages[i].Past = &past
		}
		r.do(&Push{Import: true, Messages: messages})
	}
}

func TestTheBudgetCountsEachEntityThatACommandChanges(t *testing.T) {
	for name, test := range map[string]struct {
		past    Past
		command Command
	}{
		"a redrive": {past: Past{Dead: true}, command: &Redrive{Subject: "jobs"}},
		"a sweep":   {past: Past{ExpiresAt: rigStart + 1}, command: &Sweep{Subject: "jobs"}},
		"a take":    {past: Past{ExpiresAt: rigStart + 1}, command: &HandOut{Subjects: []string{"jobs"}, Max: 100}},
		"a purge":   {command: &Purge{Subject: "jobs", States: AnyState}},
	} {
		r := newRig(t)
		r.importEntities("jobs", test.past)
		r.advance(time.Second)
		r.restart()
		r.once(test.command)
		if loaded := len(r.machine.entities.young); loaded == 0 || loaded > stepBudget+maxBlockMessages {
			t.Errorf("%s changed %d entities in one command", name, loaded)
		}
	}
}

func TestReceiptsDoNotExpireTheirNeighboursEntities(t *testing.T) {
	r := newRig(t)
	r.importEntities("jobs", Past{ExpiresAt: rigStart + 1})
	var receipts []Receipt
	for _, message := range r.peekAll("jobs") {
		if id := Sequence(message.ID); id%maxBlockMessages == 0 {
			receipts = append(receipts, Receipt{id: id, serial: 1})
		}
	}
	r.advance(time.Second)
	r.restart()
	r.once(&Settle{Verb: Delete, Receipts: receipts})
	if loaded := len(r.machine.entities.young); loaded > maxBlockMessages+len(receipts) {
		t.Errorf("%d receipts changed %d entities", len(receipts), loaded)
	}
}

func TestAPushSweepsOnlySoManyOfItsQueues(t *testing.T) {
	r := newRig(t)
	push := new(Push)
	for i := range 1000 {
		push.Messages = append(push.Messages, Draft{Subject: fmt.Sprint("q", i), Entity: "e", IfWaiting: Replace, Expiry: time.Second})
	}
	r.do(push)
	r.advance(time.Minute)
	if expired := r.once(push).Effects.Expired; expired == 0 || expired > maxOverdraft {
		t.Errorf("the push expired %d messages on its way", expired)
	}
}
