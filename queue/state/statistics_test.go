package state

import (
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/busq/busq/queue/state/stats"
)

// A countedRig is a rig whose machine reports to a table, as a node's does.
type countedRig struct {
	*rig
	table *stats.Table
}

func newCountedRig(t *testing.T) countedRig { return countedRig{rig: newRig(t), table: stats.New()} }

func (r countedRig) do(command Command) *Result {
	r.machine.Stats = r.table
	r.table.BeginEntry(stats.Clock{Now: r.now})
	return r.rig.do(command)
}

func (r countedRig) lock(subject string, count int) []Receipt {
	return r.receipts(r.do(&HandOut{Subjects: []string{subject}, Max: count, Lease: time.Minute}).Messages)
}

func (r countedRig) totals(subject string) stats.Totals {
	r.table.Publish()
	for _, totals := range r.table.Totals() {
		if totals.Name.Subject == subject {
			return totals
		}
	}
	return stats.Totals{}
}

// counted lists its counts in the order of the verbs.
func counted(pushed, done, failed, dead, expired uint64) stats.Counts {
	return stats.Counts{pushed, done, failed, dead, expired}
}

func TestStatisticsCountEachWayToEnd(t *testing.T) {
	r := newCountedRig(t)
	ids := r.do(&Push{Messages: drafts("jobs", 9, "1")}).IDs
	r.do(&HandOut{Subjects: []string{"jobs"}, Max: 1})
	held := r.lock("jobs", 6)
	r.do(&Settle{Verb: Delete, Receipts: held[:1]})
	r.do(&Settle{Verb: Delete, Receipts: held[:1]})
	r.do(&Push{Messages: drafts("next", 1, "1"), Delete: held[1:2]})
	expect(t, "after a take and two deletes", r.totals("jobs").Counts, counted(9, 3, 0, 0, 0))

	r.do(&Settle{Verb: Release, Receipts: held[2:3], Uncounted: true})
	r.do(&Settle{Verb: Release, Receipts: held[3:4]})
	r.do(&Settle{Verb: Release, Receipts: held[4:5], Dead: true})
	r.advance(time.Minute)
	r.do(&Tick{})
	r.do(&Settle{Verb: Release, Receipts: held[5:]})
	expect(t, "after releases and a lapse", r.totals("jobs").Counts, counted(9, 3, 3, 1, 0))

	r.do(&Remove{Subject: "jobs", ID: ids[8]})
	r.do(&Move{Subject: "jobs", To: "parked", States: Dead})
	r.do(&Purge{Subject: "jobs", States: AnyState})
	expect(t, "after repairs", r.totals("jobs").Counts, counted(9, 3, 3, 1, 0))
	expect(t, "the queue that a dead message was moved to", r.totals("parked").Counts, counted(1, 0, 0, 0, 0))

	brief := drafts("brief", 2, "1")
	brief[0].Expiry = time.Second
	r.do(&Push{Messages: brief, Request: true})
	r.advance(time.Second)
	r.do(&Reply{Receipt: r.lock("brief", 1)[0], Outcome: Outcome{Verdict: Answered, Payload: []byte("1")}})
	expect(t, "after an expiry and an answer", r.totals("brief").Counts, counted(2, 1, 0, 0, 1))
}

func TestStatisticsCountCopiesOnceAndRepeatsNever(t *testing.T) {
	for _, inlineCopyWork := range []int{0, 1} {
		r := newCountedRig(t)
		r.machine.inlineCopyWork = inlineCopyWork
		r.do(&SetBinding{Binding: Binding{Subject: "audit", From: []string{"jobs"}}})
		push := &Push{Messages: drafts("jobs", 3, "1"), Key: []byte("0123456789abcdef")}
		r.do(push)
		r.do(push)
		r.do(&Tick{})
		expect(t, "the originals", r.totals("jobs").Counts, counted(3, 0, 0, 0, 0))
		expect(t, "the copies", r.totals("audit").Counts, counted(3, 0, 0, 0, 0))
	}
}

func TestStatisticsTimeEachWaitAndAttempt(t *testing.T) {
	r := newCountedRig(t)
	expectSeconds := func(what string, wait, run float64) {
		t.Helper()
		totals := r.totals("jobs")
		expect(t, what, [2]float64{totals.Wait.SumMillis / 1000, totals.Run.SumMillis / 1000}, [2]float64{wait, run})
	}
	messages := drafts("jobs", 2, "1")
	for i := range messages {
		messages[i].Delay = time.Hour
	}
	r.do(&Push{Messages: messages})
	r.advance(time.Hour)
	r.do(&Tick{})
	r.advance(2 * time.Second)
	held := r.lock("jobs", 1)
	expectSeconds("a delay is no wait", 2, 0)

	r.advance(20 * time.Second)
	r.do(&Settle{Verb: Extend, Receipts: held, Lease: time.Minute})
	r.restart() // The times must not depend on the machine's caches.
	r.advance(10 * time.Second)
	r.do(&Settle{Verb: Release, Receipts: held, Delay: new(time.Duration(0))})
	expectSeconds("an attempt lasts from its lock", 2, 30)

	r.advance(5 * time.Second)
	r.lock("jobs", 1)
	expectSeconds("a retry waits from its release, though its block has long been ready", 7, 30)

	r.advance(time.Hour)
	r.do(&Tick{})
	expectSeconds("a lapse that is applied late ends with the lease", 7, 90)
}

func TestStatisticsOfCancelledAndOverlongAttempts(t *testing.T) {
	r := newCountedRig(t)
	messages := drafts("jobs", 2, "1")
	messages[1].Own.MaxRun = 10 * time.Second
	ids := r.do(&Push{Messages: messages}).IDs
	held := r.lock("jobs", 2)
	r.do(&Cancel{ID: ids[0]})
	r.do(&Settle{Verb: Release, Receipts: held[:1]})
	r.advance(time.Minute)
	r.do(&Tick{})
	expect(t, "the counts", r.totals("jobs").Counts, counted(2, 0, 1, 0, 0))
	expect(t, "the time running", r.totals("jobs").Run.SumMillis, 10_000)
}

func TestStatisticsTimeAParentFromTheEndOfItsChildren(t *testing.T) {
	r := newCountedRig(t)
	r.do(&Push{Messages: []Draft{
		{Subject: "publish", Kinship: &Kinship{Children: 1}},
		{Subject: "transcode", Kinship: &Kinship{ParentPosition: 1}},
	}})
	r.advance(time.Hour)
	r.do(&Settle{Verb: Delete, Receipts: r.lock("transcode", 1)})
	r.do(&Tick{})
	r.advance(3 * time.Second)
	r.lock("publish", 1)
	expect(t, "the parent's wait", r.totals("publish").Wait.SumMillis, 3000)
}

func TestStatisticsCountAnSQSDeadLetterAsADeath(t *testing.T) {
	r := newCountedRig(t)
	r.do(&Declare{Declaration: Declaration{Subject: "letters"}})
	r.do(&Declare{Declaration: Declaration{Subject: "jobs", DeadLetterQueue: "letters", MaxReceives: 1}})
	r.do(&Push{Messages: drafts("jobs", 1, "1")})
	for range 2 {
		r.do(&HandOut{Subjects: []string{"jobs"}, Max: 1, Lease: time.Second, Declared: true})
		r.advance(time.Second)
	}
	expect(t, "the source", r.totals("jobs").Counts, counted(1, 0, 1, 1, 0))
	expect(t, "the dead-letter queue", r.totals("letters").Counts, counted(1, 0, 0, 0, 0))
}

func TestStatisticsChangeNothingThatIsStored(t *testing.T) {
	r := newCountedRig(t)
	r.do(&Push{Messages: drafts("jobs", 3, "1")})
	r.do(&Settle{Verb: Release, Receipts: r.lock("jobs", 2), Dead: true})
	uncounted := newRig(t)
	uncounted.applyBatch(r.entries, false)
	expect(t, "the digest", uncounted.store.Digest(), r.store.Digest())
}

// BenchmarkStatistics pushes, locks and deletes messages in a plain queue, with and without counting them.
func BenchmarkStatistics(b *testing.B) {
	for _, batch := range []int{1, 100} {
		for _, counting := range []bool{false, true} {
			b.Run("batch="+strconv.Itoa(batch)+"/counting="+strconv.FormatBool(counting), func(b *testing.B) {
				r := countedRig{rig: newRig(b), table: stats.New()}
				r.onDisk(b)
				do := r.rig.do
				if counting {
					do = r.do
				}
				payload := strings.Repeat("x", 256)
				b.ReportAllocs()
				for b.Loop() {
					r.advance(time.Millisecond)
					do(&Push{Messages: drafts("jobs", batch, payload)})
					locked := do(&HandOut{Subjects: []string{"jobs"}, Max: batch, Lease: time.Minute}).Messages
					do(&Settle{Verb: Delete, Receipts: r.receipts(locked)})
					r.entries = nil
					r.effects = nil
				}
				if done := r.totals("jobs").Counts[stats.VerbDone]; counting && done != uint64(b.N*batch) {
					b.Fatalf("%d of %d messages were counted", done, b.N*batch)
				}
			})
		}
	}
}
