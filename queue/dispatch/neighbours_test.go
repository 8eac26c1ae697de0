package dispatch

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/busq/busq/log/pack"
	"github.com/busq/busq/queue/state"
)

// oldestServedFormat is the format in force while a cluster is upgraded from the last release.
const oldestServedFormat = 2

func eachFormat(t *testing.T, test func(*testing.T, *rig)) {
	for format := oldestServedFormat; format <= pack.MaxVersion; format++ {
		t.Run(fmt.Sprint("format ", format), func(t *testing.T) {
			t.Parallel()
			r := newRig(t)
			r.setFormat(format)
			test(t, r)
		})
	}
}

// roundTrip counts the entries that a small queue's push takes to reach a waiting lock.
func (r *rig) roundTrip(project string) int {
	defer func(was string) { r.project = was }(r.project)
	r.project = project
	c := r.lock("small", 1, taking)
	r.job(messages("small", 1, 1))
	entries := r.until(func() bool { return c.ended })
	expect(r.t, "the small queue", told(c), "small")
	return entries
}

func TestSmallCommandsPassLargeOnesAndLargeOnesStillGo(t *testing.T) {
	r := newRig(t)
	var large []*Job
	for i := range 8 {
		large = append(large, r.job(messages(fmt.Sprint("large.", i), 8, 256<<10)))
	}
	for n := range large {
		for range 2 {
			expect(t, "entries in its project", r.roundTrip("plant"), 1)
		}
		expect(t, "large pushes done", fmt.Sprint(large[n].ended, n+1 < len(large) && large[n+1].ended), "true false")
	}
}

func TestProjectsShareAnEntryHoweverManyQueuesEachHas(t *testing.T) {
	r := newRig(t)
	for i := range 4 * commandBudget {
		r.job(messages(fmt.Sprint("q.", i), 1, 1))
	}
	r.project = "office"
	var few []*Job
	for range commandBudget / 3 {
		few = append(few, r.job(messages("q", 1, 1)))
	}
	expect(t, "commands in an entry", len(r.next().commands), commandBudget)
	for _, job := range few {
		expect(t, "in the first entry", contains(r.current, job), true)
	}
}

func contains(e *entry, wanted resultHandler) bool {
	for _, step := range e.handlers {
		if step == wanted {
			return true
		}
	}
	return false
}

func TestNoMessageIsTakenForAnAnswerThatHasNoMemory(t *testing.T) {
	eachFormat(t, func(t *testing.T, r *rig) {
		const batches, each = 5, 31
		for range batches {
			r.do(messages("big", each, 256<<10))
		}
		var takers []*Consumer
		for range 40 {
			takers = append(takers, r.lock("big", 1000, taking, noWait))
		}
		handed := func() (count int) {
			for _, c := range takers {
				if c.Result != nil {
					count += len(c.Result.Messages)
				}
			}
			return count
		}
		r.settle()
		atMost(t, "memory in use", r.memory.Used(), memoryBytes/2+256<<10)
		atMost(t, "bytes handed out", handed()*256<<10, r.memory.Used())
		expect(t, "the last", told(takers[len(takers)-1]), "waiting")
		expect(t, "entries for a small queue", r.roundTrip("plant"), 1)

		elsewhere := r.lock("big", 1, via(r.newMemory()), taking)
		r.settle()
		expect(t, "through another node", told(elsewhere), "big")

		for _, c := range takers {
			r.until(func() bool { return c.ended })
			c.Grant.Release()
		}
		expect(t, "messages handed out", handed(), batches*each-1)
		expect(t, "memory in use", r.memory.Used(), 0)
	})
}

func TestAPurgeIsDoneOnceAndHoldsUpNoOtherQueue(t *testing.T) {
	eachFormat(t, func(t *testing.T, r *rig) {
		const blocks = 6000
		for range blocks / 1000 {
			r.do(singly(messages("big", 1000, 1), 0))
		}
		r.do(&state.Purge{Subject: "big", States: state.AnyState})
		var jobs []*Job
		for range 50 {
			reader := CatchUp("plant", "big")
			reader.begin(context.Background())
			r.submit(reader)
			jobs = append(jobs, reader, r.job(messages("big", 1, 1)))
		}
		atMost(t, "entries for another project", r.roundTrip("office"), 1)
		atMost(t, "entries for the same", r.roundTrip("plant"), 1)
		expect(t, "a reader, in mid-purge", jobs[0].ended, false)
		atMost(t, "entries", r.settle(), 2*blocks/backgroundBudget)
		for _, job := range jobs {
			expect(t, "done", job.ended && job.err == nil, true)
		}
		c := r.lock("big", 1000)
		r.settle()
		expect(t, "pushed meanwhile", len(c.Result.Messages), 50)
	})
}

func TestAWaveOfDeadlinesDelaysNoOtherQueuesNorItsOwnFirstLock(t *testing.T) {
	r := newRig(t)
	for range 6 {
		r.do(singly(messages("wave", 1000, 1), time.Second))
	}
	r.do(singly(messages("alarm", 1, 1), 2*time.Second))
	r.now += 1500
	first := r.lock("wave", 1)
	idle := r.lock("idle.*", 1, noWait)
	atMost(t, "entries for the first lock", r.until(func() bool { return first.ended && idle.ended }), 2)
	r.now += 500
	alarm := r.lock("alarm", 1)
	atMost(t, "entries for another queue's delay", r.until(func() bool { return alarm.ended }), 2)
	expect(t, "answers", told(first, idle, alarm), "wave empty alarm")
	if entries := r.settle(); entries < 10 {
		t.Fatalf("the wave was over after %d more entries", entries)
	}
}

func TestWhatCannotServeAPatternIsPassedOverOnceAndInSteps(t *testing.T) {
	r := newRig(t)
	r.do(ordered("dev.*.blocked", true))
	for range 2 {
		r.do(spread("dev.%d.blocked", 1000))
	}
	r.lock("dev.*.blocked", 1000)
	r.do(spread("dev.%d.cmd", 3000))
	for _, pattern := range []string{"dev.*.status", "dev.*.blocked"} {
		first := r.lock(pattern, 1, noWait)
		for !first.ended {
			r.looks = 0
			r.step()
			atMost(t, "looks in one entry", r.looks, 3*longScan+1000)
		}
		r.looks = 0
		second := r.lock(pattern, 1, noWait)
		r.settle()
		expect(t, "answers", told(first, second), "empty empty")
		expect(t, "looks for the second, which asks only what is overdue", r.looks, 1)
	}
}

func TestNewSweepsDoNotKeepAnotherProjectsDeadlinesWaiting(t *testing.T) {
	r := newRig(t)
	r.do(singly(messages("alarm", 1, 1), time.Second))
	r.do(singly(messages("alarm", 1, 1), 2*time.Second))
	r.now += 1000
	r.settle()
	r.lock("alarm", 1)
	waiting := r.lock("alarm", 1)
	r.settle()
	r.project = "office"
	r.now += 1000
	for entry := 0; !waiting.ended; entry++ {
		atMost(t, "entries", entry, 3)
		for i := range maxCatchUps {
			r.count(fmt.Sprint("dev.", entry, ".", i))
		}
		r.step()
	}
	expect(t, "the delayed message", told(waiting), "alarm")
}

func TestAnEntryIsBoundedInBytesWhateverItsCommandsAre(t *testing.T) {
	r := newRig(t)
	for range 8 {
		r.job(&state.Redrive{Subject: "jobs", IDs: []string{strings.Repeat("x", 2<<20)}})
	}
	expect(t, "commands of 2 MiB in an entry", len(r.next().commands), 1)
}

func TestASmallCallPassesEqualLargeOnesOfManyProjects(t *testing.T) {
	r := newRig(t)
	for i := range 20 {
		r.project = fmt.Sprint("p", i)
		r.job(messages("big", 8, 200<<10))
	}
	r.step()
	r.project = "small"
	j := r.job(messages("s", 1, 1))
	expect(t, "entries", r.until(func() bool { return j.ended }), 1)
}

func TestCallsThatWaitForManySweepsAreLookedAtSeldomAndDelayNoOtherProject(t *testing.T) {
	r := newRig(t)
	const queues = 500
	r.do(singly(spread("dev.%d", queues), time.Second))
	r.now += 1000
	for i := range queues {
		r.lock(fmt.Sprint("dev.", i), 1, noWait)
	}
	r.step()
	r.step()
	r.project = "warehouse"
	r.looks = 0
	count := r.count("stock")
	if entries := r.until(func() bool { return count.ended }); entries != 1 {
		t.Errorf("another project's count took %d entries", entries)
	}
	r.settle()
	atMost(t, "looks", r.looks, 4*queues)
}

func TestPurgesEndThoughTheirQueuesArePushedToAndShareATick(t *testing.T) {
	r := newRig(t)
	const queues = 200
	for i := range queues {
		q := fmt.Sprint("q", i)
		r.do(singly(messages(q, 40, 1), 0))
		c := r.lock(q, 40)
		r.settle()
		d := r.deletion(c.Result.Messages)
		d.Verb = state.Release
		d.Dead = true
		r.do(d)
	}
	var commands [][]byte
	for i := range queues {
		q := fmt.Sprint("q", i)
		for _, c := range []state.Command{
			&state.Purge{Subject: q, States: state.AnyState}, messages(q, 1, 1), singly(messages(q, 1, 1), time.Minute),
		} {
			commands = append(commands, state.Encode(r.stamp(r.project), c))
		}
	}
	_, _ = r.Commit(commands)
	r.ticks = nil
	for entries := 0; r.step(); entries++ {
		atMost(t, "entries", entries, 200)
		r.now++
	}
	for i := range queues {
		expect(t, "what was pushed afterwards", r.do(&state.Purge{Subject: fmt.Sprint("q", i), States: state.AnyState}).Count, 2)
	}
}

func TestASlowEntryIsFollowedByQuickOnesOnlyIfOthersAreCalling(t *testing.T) {
	r := newRig(t)
	var large []*Job
	for range 4 {
		large = append(large, r.job(messages("large", 8, 256<<10)))
	}
	done := func() int { return slices.IndexFunc(large, func(job *Job) bool { return !job.ended }) }
	slowStep := func() {
		r.step()
		r.now += 200
	}
	slowStep()
	r.job(messages("large", 1, 1))
	slowStep() // The small push goes first, and the large one is deferred.
	slowStep()
	expect(t, "large pushes done with the queue's own callers", done(), 2)

	for range 5 {
		expect(t, "entries for a small queue", r.roundTrip("other"), 1)
	}
	expect(t, "the planner rests", r.step(), false)
	expect(t, "large pushes done in the pause", done(), 2)
	expect(t, "the pause", r.nextDue()-r.now, (200-r.pacer.lightMillis)/2)
	r.now += 100
	r.step()
	expect(t, "large pushes done after it", done(), 3)
}

func TestDistanceBetweenNodesCausesNoPause(t *testing.T) {
	r := newRig(t)
	for range 30 {
		r.do(messages("far", 1, 1))
		r.now += 100
	}
	first := r.job(messages("large", 8, 256<<10))
	second := r.job(messages("large", 8, 256<<10))
	r.step()
	r.now += 110
	r.roundTrip("other")
	r.settle()
	expect(t, "both large pushes done", first.ended && second.ended, true)
}

func TestPausesThatTakeTurnsDoNotStarveALargeCall(t *testing.T) {
	r := newRig(t)
	step := func(i int) {
		r.job(messages(fmt.Sprint("heavy", i%2), 1, 200<<10))
		r.step()
		r.job(messages("other", 1, 1))
		r.now += 200
	}
	step(0)
	large := r.job(messages("large", 8, 256<<10))
	for i := 1; i < 8; i++ {
		step(i)
	}
	expect(t, "the large push is done", large.ended, true)
}

func TestAPatternIsNotAnsweredEmptyWhileItsQueueWaitsBehindManyThatAreDue(t *testing.T) {
	r := newRig(t)
	for i := range 6 {
		r.do(singly(spread(fmt.Sprint("a", i, ".%d"), 1000), time.Second))
	}
	// The pattern's first queues are not due, so neither of the search's two scans is short.
	r.do(singly(spread("z.later%d", 1000), time.Minute))
	r.do(singly(messages("z.mine", 1, 1), time.Second))
	r.now += 1000
	c := r.lock("z.*", 1, noWait)
	idle := r.lock("idle.*", 1, noWait)
	entries := r.until(func() bool { return c.ended && idle.ended })
	expect(t, "answers", told(c, idle), "z.mine empty")
	atMost(t, "entries", entries, 4)
}

func TestRepeatsOfALargeLockAreBudgetedByItsSizeAndNotByTheirMax(t *testing.T) {
	r := newRig(t)
	const locks, each = 5, 1000
	for i := range locks {
		r.do(singly(messages("jobs", each, 1), 0))
		first := r.lock("jobs", each, keyed(fmt.Sprint(i)))
		r.settle()
		first.Grant.Release()
	}
	var repeats []*Consumer
	for i := range locks {
		repeats = append(repeats, r.lock("jobs", 1, keyed(fmt.Sprint(i))))
	}
	for _, c := range repeats {
		r.looks = 0
		expect(t, "entries for one more repeat", r.until(func() bool { return c.ended }), 1)
		expect(t, "messages", len(c.Result.Messages), each)
		atMost(t, "messages read to plan it", r.looks, repeatReadsPerEntry)
	}
}
