package state

import (
	"math/rand/v2"
	"testing"
	"time"
)

// scatteredDelays returns a push of messages whose delays are 1 ms to count ms, in a random order. Each payload has as
// many bytes as its delay has milliseconds.
func scatteredDelays(subject string, count int) *Push {
	push := new(Push)
	for _, n := range rand.New(rand.NewPCG(1, 2)).Perm(count) {
		draft := Draft{Subject: subject, Delay: time.Duration(n+1) * time.Millisecond}
		draft.Payload = make([]byte, n+1)
		push.Messages = append(push.Messages, draft)
	}
	return push
}

func TestScatteredDelaysEndOnTimeAndCostLittleOnceTheyAreLate(t *testing.T) {
	r := newRig(t)
	for range 20 {
		r.do(scatteredDelays("a", 500))
	}
	r.advance(100 * time.Millisecond)
	expect(t, "ready after 100 ms", r.counts("a").Ready, 20*100)
	for _, message := range r.do(&HandOut{Subjects: []string{"a"}, Max: 1000}).Messages {
		expect(t, "its delay is over", len(message.Payload) <= 100, true)
	}
	r.advance(time.Second)
	expect(t, "8,000 delays need more than one sweep of 256 blocks", r.once(&Sweep{Subject: "a", Budget: 256}).Again, false)
	expect(t, "still delayed", r.counts("a").Delayed, 0)
}

func TestAnOrderedQueueEndsLateDelaysInTheOrderInWhichTheyWereDue(t *testing.T) {
	r := newRig(t)
	r.do(scatteredDelays("a", 500)) // These share blocks, since the queue is not ordered yet.
	r.do(&SetPolicy{Policy: Policy{Pattern: "a", Ordered: new(true)}})
	r.advance(time.Second)
	r.once(&Sweep{Subject: "a", Budget: minBudget})
	r.view(func(v *View) {
		page, _ := v.Peek("a", "", Ready, "", 1000)
		expect(t, "some are ready", len(page.Messages) > 0, true)
		for _, message := range page.Messages {
			expect(t, "it is among the earliest", len(message.Payload) <= len(page.Messages), true)
		}
	})
}

func TestADeleteCatchesUpOnceHoweverManyReceiptsItHas(t *testing.T) {
	r := newRig(t)
	r.do(loneDrafts("a", "", 200))
	var receipts []string
	for _, message := range r.do(&HandOut{Subjects: []string{"a"}, Max: 200, Lease: time.Minute}).Messages {
		receipts = append(receipts, message.Receipt)
	}
	late := loneDrafts("a", "", 1000)
	for i := range late.Messages {
		late.Messages[i].Delay = time.Second
	}
	r.do(late)
	r.advance(time.Second)
	r.once(&Settle{Verb: Delete, Receipts: r.seal().Receipts(receipts)})
	r.view(func(v *View) { expect(t, "delays that the delete ended", v.Summary("a").Ready, inlineBudget) })
}
