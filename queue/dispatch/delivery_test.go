package dispatch

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/busq/busq/log/problem"
	"github.com/busq/busq/queue/state"
	"github.com/busq/busq/raft"
)

func ordered(pattern string, on bool) *state.SetPolicy {
	return &state.SetPolicy{Policy: state.Policy{Pattern: pattern, Ordered: &on}}
}

func TestAPushIsDeliveredInItsOwnEntryToThoseWhoWaitedLongest(t *testing.T) {
	r := newRig(t)
	all := []*Consumer{r.lock("other", 1), r.lock("jobs.*", 1), r.lock("jobs.a", 1), r.lock(">", 1), r.lock("jobs.a", 1)}
	expect(t, "entries for waiting", r.settle(), 0)
	r.project = "office"
	r.do(messages("jobs.a", 9, 1))
	r.project = "plant"
	r.job(messages("jobs.a", 2, 1))
	expect(t, "entries", r.settle(), 1)
	expect(t, "answers", told(all...), "waiting jobs.a jobs.a waiting waiting")
}

func TestALockThatDeletesTakesOneEntry(t *testing.T) {
	r := newRig(t)
	r.do(messages("jobs", 2, 1))
	first := r.lock("jobs", 1)
	second := r.consumer("jobs", 1)
	r.settle()
	deletion := r.job(r.deletion(first.Result.Messages))
	deletion.consumer = second
	expect(t, "entries", r.settle(), 1)
	expect(t, "answers", fmt.Sprint(deletion.Result.Failed, told(second)), "[]jobs")
}

func TestARefusedPushLeavesItsConsumerFirstInLine(t *testing.T) {
	r := newRig(t)
	r.do(&state.SetPolicy{Policy: state.Policy{Pattern: "jobs", MaxMessages: new(int64(1))}})
	first := r.lock("jobs", 2)
	second := r.lock("jobs", 2)
	expect(t, "refusal", r.do(messages("jobs", 2, 1)).Refusal.Code, problem.CodeQueueFull)
	expect(t, "further entries", r.settle(), 0)
	r.do(messages("jobs", 1, 1))
	expect(t, "answers", told(first, second), "jobs waiting")
}

func TestAnEmptyAnswerWaitsForAnEntryAndForItsQueuesDeadlines(t *testing.T) {
	for _, pattern := range []string{"jobs.a", "jobs.*"} {
		r := newRig(t)
		c := r.lock(pattern, 1, noWait)
		e := r.next()
		expect(t, "before the entry", fmt.Sprint(e.needed, len(e.commands), told(c)), "true 0waiting")
		r.applied(nil)
		r.settle()
		expect(t, "after it", told(c), "empty")

		// Many messages expire before the one delay ends.
		for range 2 {
			doomed := singly(messages("jobs.a", 1000, 1), 2*time.Hour)
			for i := range doomed.Messages {
				doomed.Messages[i].Delay = 0
			}
			r.do(doomed)
		}
		r.do(&state.Push{Messages: []state.Draft{{Subject: "jobs.a", Delay: 2 * time.Hour}}})
		r.now += 3 * time.Hour.Milliseconds()
		c = r.lock(pattern, 1, noWait)
		r.settle()
		expect(t, "with a delay that is due", told(c), "jobs.a")
	}
}

func TestAPurgeOfOtherStatesHidesNoReadyMessage(t *testing.T) {
	for _, pattern := range []string{"jobs.a", "jobs.*"} {
		r := newRig(t)
		r.do(singly(messages("jobs.a", 1000, 1), time.Minute))
		r.do(messages("jobs.a", 1, 1))
		c := r.lock(pattern, 1, noWait)
		r.job(&state.Purge{Subject: "jobs.a", States: state.Delayed})
		r.settle()
		expect(t, "answer", told(c), "jobs.a")
	}
}

func TestAPatternsQueuesTakeTurns(t *testing.T) {
	r := newRig(t)
	for _, name := range []string{"q.a", "q.b", "q.c"} {
		r.do(messages(name, 10, 1))
	}
	var all []*Consumer
	for _, limit := range []int{1, 1, 1, 1, 2, 4} {
		all = append(all, r.lock("q.*", limit))
		r.settle()
	}
	expect(t, "answers", told(all...), "q.a q.b q.c q.a q.b+q.c q.a+q.a+q.b+q.c")
}

func TestEveryQueueGetsATurnThoughTheRoundIsTooLongToRemember(t *testing.T) {
	r := newRig(t)
	r.lock("q.*", 1, noWait)
	r.settle()
	const queues = 2*maxRoundSubjects + 100
	r.do(spread("q.%04d", queues))
	r.do(spread("q.%04d", queues))
	served := map[string]bool{}
	for range queues/100 + 2 {
		c := r.lock("q.*", 100)
		r.settle()
		for _, m := range c.Result.Messages {
			served[m.Subject] = true
		}
	}
	expect(t, "queues served", len(served), queues)
}

func TestQueuesThatDidNotFitAnAnswerKeepTheirTurn(t *testing.T) {
	r := newRig(t)
	for i := range 40 {
		r.do(messages(fmt.Sprint("q.", i), 2, 256<<10))
	}
	served := map[string]bool{}
	for range 2 {
		c := r.lock("q.*", 1000, taking)
		r.settle()
		c.Grant.Release()
		for _, m := range c.Result.Messages {
			served[m.Subject] = true
		}
	}
	expect(t, "queues served", len(served), 40)
}

func TestAnOrderedQueueServesOneAtATimeUntilItsPolicyChanges(t *testing.T) {
	r := newRig(t)
	r.do(ordered("q.*", true))
	r.do(messages("q.a", 4, 1))
	all := []*Consumer{r.lock("q.*", 5), r.lock("q.a", 1), r.lock("q.*", 5)}
	r.settle()
	expect(t, "answers", told(all...), "q.a waiting waiting")
	r.do(r.deletion(all[0].Result.Messages))
	r.settle()
	expect(t, "after a delete", told(all...), "q.a q.a waiting")
	r.looks = 0
	r.do(ordered("other.*", false))
	r.settle()
	expect(t, "looks after another pattern's policy", r.looks, 0)
	r.do(ordered("q.*", false))
	r.settle()
	expect(t, "unordered", told(all[2]), "q.a+q.a")
}

func TestALapseWakesAConsumer(t *testing.T) {
	r := newRig(t)
	r.do(messages("jobs", 1, 1))
	first := r.lock("jobs", 1)
	second := r.lock("jobs", 1)
	r.settle()
	expect(t, "the next deadline", r.nextDue(), r.now+time.Minute.Milliseconds())
	r.now = r.nextDue()
	r.settle()
	expect(t, "answers", told(first, second), "jobs jobs")
}

func TestARepeatReplacesItsWaitingCallAndGetsWhatThatLocked(t *testing.T) {
	r := newRig(t)
	first := r.lock("jobs", 1, keyed("k"))
	r.settle()
	second := r.lock("jobs", 1, keyed("k"))
	r.settle()
	expect(t, "answers", told(first, second), "empty waiting")
	third := r.lock("jobs", 1, keyed("k"))
	r.do(messages("jobs", 2, 1))
	r.settle()
	expect(t, "with messages", told(second, third), raft.ErrUnavailable.Error()+" jobs")
	fourth := r.lock("jobs", 1, keyed("k"))
	r.settle()
	expect(t, "the receipt again", fourth.Result.Messages[0].Receipt, third.Result.Messages[0].Receipt)
}

func TestALockWhoseKeyExpiresOnTheWayWaitsLikeAnyOther(t *testing.T) {
	r := newRig(t)
	r.do(messages("jobs.a", 1, 1))
	r.lock("jobs.*", 1, keyed("k"), func(c *Consumer) { c.Lease = 12 * time.Hour })
	r.settle()
	repeat := r.lock("jobs.*", 1, keyed("k"))
	e := r.next()
	r.now += time.Hour.Milliseconds()
	results, _ := r.Commit(e.commands)
	r.applied(results)
	atMost(t, "entries", r.settle(), 1)
	expect(t, "answer", told(repeat), "waiting")
	r.do(messages("jobs.b", 1, 1))
	expect(t, "answer", told(repeat), "jobs.b")
}

func TestACallerWhoHasGoneChangesNothing(t *testing.T) {
	r := newRig(t)
	r.do(messages("jobs", 1, 1))
	gone, hangUp := context.WithCancel(t.Context())
	hangUp()
	job := r.job(messages("jobs", 1, 1))
	job.ctx = gone
	first := r.lock("jobs", 5, taking, func(c *Consumer) { c.ctx = gone })
	second := r.lock("jobs", 5)
	r.settle()
	expect(t, "answers", fmt.Sprint(job.err, " ", told(first, second)), "context canceled context canceled jobs")
}

func TestAFailedEntryEndsEveryCallAndReturnsItsMemory(t *testing.T) {
	r := newRig(t)
	r.do(messages("jobs", 4, 256<<10))
	inEntry := r.lock("jobs", 4)
	waiting := r.lock("idle.*", 1)
	r.next()
	job := r.job(messages("jobs", 1, 1))
	r.abort(raft.ErrOutcomeUnknown, raft.ErrNotLeader)
	expect(t, "errors", [3]error{inEntry.err, waiting.err, job.err},
		[3]error{raft.ErrOutcomeUnknown, raft.ErrNotLeader, raft.ErrNotLeader})
	expect(t, "memory in use", r.memory.Used(), 0)
}

// purging leaves a queue with one message locked, one ready, and a long purge of delayed ones under way.
func (r *rig) purging(subject string) (locked []state.Message) {
	r.do(messages(subject, 2, 1))
	r.do(singly(messages(subject, 1000, 1), time.Minute))
	first := r.lock(subject, 1)
	r.settle()
	r.do(&state.Purge{Subject: subject, States: state.Delayed})
	return first.Result.Messages
}

func TestALockIsNotAnsweredEmptyBeforeItsDeleteIsApplied(t *testing.T) {
	r := newRig(t)
	r.do(ordered("jobs", true))
	deletion := r.job(r.deletion(r.purging("jobs")))
	next := r.consumer("jobs", 1, noWait)
	deletion.consumer = next
	r.settle()
	expect(t, "the message after the deleted one", told(next), "jobs")
}
