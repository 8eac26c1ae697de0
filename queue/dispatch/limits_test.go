package dispatch

import (
	"fmt"
	"testing"
	"time"

	"github.com/busq/busq/queue/state"
)

func urgent(push *state.Push, priority uint8) *state.Push {
	for i := range push.Messages {
		push.Messages[i].Priority = priority
	}
	return push
}

func TestAPatternServesTheMostUrgentFirstAndTakesTurnsOnlyAmongEquals(t *testing.T) {
	for known, last := range map[bool]string{false: "q.y+q.x", true: "q.x+q.y"} {
		r := newRig(t)
		if known {
			r.lock("q.*", 1, noWait)
			r.settle()
		}
		r.do(spread("q.low%d", 200))
		r.do(urgent(spread("other.%d.q", 200), 9))
		r.do(urgent(messages("q.x", 2, 1), 5))
		r.do(urgent(messages("q.y", 2, 1), 5))
		r.do(urgent(messages("q.y", 1, 1), 9))
		var all []*Consumer
		for _, limit := range []int{1, 1, 1, 3} {
			all = append(all, r.lock("q.*", limit))
			r.settle()
		}
		expect(t, "answers", told(all...), "q.y q.x q.y "+last+"+q.low0")
	}
}

func TestAFirstSearchForTheUrgentIsNotOvertaken(t *testing.T) {
	r := newRig(t)
	r.do(&state.SetPolicy{Policy: state.Policy{Pattern: "q.held.*", Paused: new(true)}})
	r.do(urgent(spread("q.held.%d", 200), 9))
	r.do(urgent(messages("q.urgent", 1, 1), 9))
	r.do(messages("q.a", 1, 1))
	c := r.lock("q.>", 1)
	r.settle()
	expect(t, "answer", told(c), "q.urgent")
}

func TestARateWakesItsConsumersAndCostsNoEntriesMeanwhile(t *testing.T) {
	for _, pattern := range []string{"q.slow", "q.*"} {
		r := newRig(t)
		r.do(&state.SetPolicy{Policy: state.Policy{Pattern: "q.slow", Rate: &state.Rate{Count: 2, Per: time.Second}}})
		r.do(messages("q.slow", 9, 1))
		all := []*Consumer{r.lock(pattern, 5), r.lock(pattern, 1), r.lock(pattern, 5)}
		expect(t, "entries", r.settle(), 1)
		expect(t, "answers", told(all...), "q.slow+q.slow waiting waiting")
		expect(t, "the next deadline", r.nextDue(), r.now+1001)
		r.now = r.nextDue()
		expect(t, "entries", r.settle(), 1)
		expect(t, "a second later", told(all[1:]...), "q.slow q.slow")
	}
}

func TestMaxLockedHoldsUpOnlyThatQueuesLocks(t *testing.T) {
	r := newRig(t)
	r.do(&state.SetPolicy{Policy: state.Policy{Pattern: "q.*", MaxLocked: new(int64(1))}})
	r.do(messages("q.a", 9, 1))
	all := []*Consumer{r.lock("q.*", 5), r.lock("q.*", 5), r.lock("q.*", 5), r.lock("q.*", 2, taking)}
	r.settle()
	r.do(messages("q.b", 1, 1))
	expect(t, "answers", told(all...), "q.a q.b waiting q.a+q.a")
	r.do(r.deletion(all[0].Result.Messages))
	r.settle()
	expect(t, "after a delete", told(all[2]), "q.a")
}

func TestCopiesAreDeliveredInTheirPushsEntryAndCountInItsBudget(t *testing.T) {
	r := newRig(t)
	for i := range 100 {
		r.do(&state.SetBinding{Binding: state.Binding{Subject: fmt.Sprint("copy.", i), From: []string{"q"}}})
	}
	c := r.lock("copy.7", 1)
	r.job(messages("q", 1, 1))
	expect(t, "entries", r.settle(), 1)
	expect(t, "answer", told(c), "copy.7")
	for range 20 {
		r.job(messages("q", 1, 1))
	}
	atMost(t, "pushes in one entry", len(r.next().commands), commandBudget/100)
}
