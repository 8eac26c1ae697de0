package state

import (
	"fmt"
	"testing"
	"time"
)

// These tests store messages in format 2, and use them once format 3 is in force.

func newFormat2Rig(t *testing.T) *rig {
	r := newRig(t)
	r.setFormat(2)
	return r
}

// payloads lists the payloads of a queue's messages.
func (r *rig) payloads(subject string) string {
	var all []string
	for _, message := range r.peekAll(subject) {
		all = append(all, string(message.Payload))
	}
	return fmt.Sprint(all)
}

func TestACopyReplacesItsOriginsCopiesFromFormat2(t *testing.T) {
	r := newFormat2Rig(t)
	r.do(&SetBinding{Binding: Binding{Subject: "billing", From: []string{"orders.>"}}})
	push := func(subject, payload string, ifWaiting IfWaiting) {
		r.do(&Push{
			Messages: []Draft{{Subject: subject, Entity: "c", IfWaiting: ifWaiting, Content: Content{Payload: []byte(payload)}}},
		})
	}
	push("orders.paid", "paid", Add)
	push("orders.address", "old", Add)
	r.setFormat(3)
	push("orders.address", "newer", Add)
	push("orders.address", "newest", Replace)
	expect(t, "the copies", r.payloads("billing"), "[paid newest]")
}

func TestARequestThatDiedInFormat2CanBeAnswered(t *testing.T) {
	r := newFormat2Rig(t)
	id := r.do(&Push{Request: true, Messages: drafts("first", 1, "1")}).IDs[0]
	r.do(&Move{Subject: "first", To: "second", States: Ready, Key: []byte("key")})
	lock := &HandOut{Subjects: []string{"second"}, Max: 1, Lease: time.Minute}
	r.do(&Settle{Verb: Release, Dead: true, Receipts: r.receipts(r.do(lock).Messages)})
	r.setFormat(3)
	r.do(&Redrive{Subject: "second"})
	r.do(&Reply{Receipt: r.seal().ReplyTo(r.do(lock).Messages[0].ReplyTo), Outcome: Outcome{Verdict: Answered}})
	r.read(func(v *View) {
		outcome, _ := v.Outcome(id, []string{"first"})
		expect(t, "the verdict under its first id", outcome.Verdict, Answered)
	})
}

func TestAnOlderMessageDoesNotDisplaceAValueFromFormat2(t *testing.T) {
	r := newFormat2Rig(t)
	r.do(&SetPolicy{Policy: Policy{Pattern: "values", Retain: new(true)}})
	r.do(&Push{Messages: drafts("archive", 1, "older")})
	r.advance(time.Second)
	r.do(&Push{Messages: drafts("values", 1, "newer")})
	r.setFormat(3)
	r.do(&Move{Subject: "archive", To: "values", States: Ready, Key: []byte("key")})
	expect(t, "the values", r.values(), "[newer]")
}
