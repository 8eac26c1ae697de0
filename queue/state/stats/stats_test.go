package stats

import (
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"
	"time"
)

var start = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC).UnixMilli()

func named(subject string) Name { return Name{Project: "plant", Subject: subject} }

func at(elapsed time.Duration) Clock { return Clock{Now: start + elapsed.Milliseconds()} }

// happen counts one event in a log entry of its own.
func happen(table *Table, clock Clock, subject string, kind Kind, messages int) {
	table.BeginEntry(clock)
	table.Add(Event{Queue: named(subject), Kind: kind, ReadySince: start}, messages)
	table.Publish()
}

func expect[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s is %v, want %v", what, got, want)
	}
}

func pushedByName(table *Table) map[string]uint64 {
	pushed := map[string]uint64{}
	for _, totals := range table.Totals() {
		pushed[totals.Name.Subject] = totals.Counts[VerbPushed]
	}
	return pushed
}

func TestMinutesCoverTheLastHour(t *testing.T) {
	table := New()
	for minute := range 100 {
		happen(table, at(time.Duration(minute)*time.Minute+time.Second), "jobs", Stored, minute+1)
	}
	minutes := table.Minutes(named("jobs"), at(109*time.Minute))
	expect(t, "the number of minutes", len(minutes), 60)
	expect(t, "the first minute", minutes[0], Minute{At: at(50 * time.Minute).Now, Figures: Figures{Counts: Counts{51}}})
	expect(t, "the last active minute's pushes", minutes[49].Counts[VerbPushed], 100)
	expect(t, "the present minute", minutes[59], Minute{At: at(109 * time.Minute).Now})
	expect(t, "the minutes in memory", len(table.queues[named("jobs")].past), 59)
	expect(t, "the pushes that a reader with a slow clock sees last",
		table.Minutes(named("jobs"), at(0))[59].Counts[VerbPushed], 100)
}

func TestMinutesStayWholeAndInOrderWhenTheClocksAreSetBack(t *testing.T) {
	table := New()
	happen(table, at(time.Second), "jobs", Stored, 1)
	setBack := Clock{Now: at(2 * time.Second).Now, Skew: (3*time.Hour + 20*time.Second).Milliseconds()}
	happen(table, setBack, "jobs", Stored, 2)
	setBack.Now += 2 * minuteMillis
	happen(table, setBack, "jobs", Stored, 4)
	minutes := table.Minutes(named("jobs"), setBack)
	shownNow := setBack.Now - setBack.Skew
	expect(t, "the shown start of the present minute", minutes[59].At-setBack.Skew, shownNow-shownNow%minuteMillis)
	expect(t, "the pushes", [2]uint64{minutes[58].Counts[VerbPushed], minutes[59].Counts[VerbPushed]}, [2]uint64{3, 4})
}

func TestPercentilesAreWithinASixteenth(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 200 {
		var d distribution
		times := make([]int64, 1+random.IntN(500))
		for i := range times {
			times[i] = random.Int64N(1 << random.IntN(longestBits))
			d.add(times[i], 1)
		}
		slices.Sort(times)
		for _, percent := range []int{50, 99} {
			want := times[(len(times)*percent+99)/100-1]
			if got := d.percentile(uint64(percent)); max(got-want, want-got) > want/16 {
				t.Fatalf("percentile %d of %v is %d, want about %d", percent, times, got, want)
			}
		}
	}
	var d distribution
	expect(t, "the percentiles of nothing", d.percentiles(), Percentiles{})
	d.add(1<<50, 1)
	expect(t, "the median of one enormous time", d.percentile(50), 1<<50)
}

func TestATimelineIsBoundedAndLateByATenthAtMost(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	for _, longestPause := range []int64{2, 1000, 500_000} {
		var line timeline
		issuedAt := []int64{0}
		now := start
		for serial := range uint64(100_000) {
			now += random.Int64N(longestPause + 1)
			line.add(serial, serial+1, now)
			issuedAt = append(issuedAt, now)
		}
		if cap(line.marks) > maxMarks {
			t.Errorf("the timeline has room for %d marks", cap(line.marks))
		}
		for serial := 1; serial < len(issuedAt); serial++ {
			got, known := line.timeOf(uint64(serial), now)
			want := issuedAt[serial]
			if !known || got < want || got-want > (now-want)/ageDivisor {
				t.Fatalf("serial %d is said to be %d ms old (known: %t), and is %d", serial, now-got, known, now-want)
			}
		}
	}
}

func TestAttemptsThatBeganBeforeASnapshotAreCountedButNotTimed(t *testing.T) {
	table := New()
	happen(table, at(0), "jobs", Locked, 2)
	table.NoteSerials(named("jobs"), 6, 7)
	table.BeginEntry(at(time.Second))
	table.Add(Event{Queue: named("jobs"), Kind: Finished, Serial: 7}, 1)
	table.SkipAhead()
	table.BeginEntry(at(9 * time.Second))
	table.NoteSerials(named("jobs"), 20, 21)
	table.Add(Event{Queue: named("jobs"), Kind: Finished, Serial: 15}, 1)
	table.Publish()
	totals := table.Totals()[0]
	expect(t, "done", totals.Counts[VerbDone], 2)
	expect(t, "the timed attempts", totals.Run.Count, 1)
	expect(t, "their length", totals.Run.SumMillis, 1000)
}

func TestTheLeastRecentlyActiveQueueIsForgottenButNoTotalFalls(t *testing.T) {
	table := New()
	for i := range 3 * MaxQueues {
		happen(table, at(0), "kept", Stored, 1)
		happen(table, at(0), strconv.Itoa(i), Taken, 1)
		happen(table, at(0), strconv.Itoa(i), Stored, 1)
	}
	expect(t, "the number of queues", len(table.queues), MaxQueues)
	expect(t, "the busy queue's pushes", table.Minutes(named("kept"), at(0))[59].Counts[VerbPushed], 3*MaxQueues)
	expect(t, "the newest queue's counts", table.Minutes(named("2999"), at(0))[59].Counts, Counts{1, 1})
	expect(t, "the oldest queue's counts", table.Minutes(named("0"), at(0))[59].Counts, Counts{})
	happen(table, at(0), "0", Stored, 1)
	pushed := pushedByName(table)
	expect(t, "the number of series", len(pushed), MaxNamed+1)
	expect(t, "the total of a queue that was forgotten and came back", pushed["0"], 2)
	expect(t, "the total of the others", pushed[Other.Subject], 3*MaxQueues-(MaxNamed-1))
}

func TestABusyQueueTakesTheNameOfAQuietOne(t *testing.T) {
	table := New()
	for i := range MaxNamed {
		happen(table, at(0), strconv.Itoa(i), Stored, 10+i)
	}
	happen(table, at(0), "busy", Stored, 1000)
	happen(table, at(0), "average", Stored, 30)
	for _, subject := range []string{"busy", "average", "0"} {
		happen(table, at(reviewMinutes*time.Minute), subject, Stored, 1)
	}
	pushed := pushedByName(table)
	expect(t, "the number of series", len(pushed), MaxNamed+1)
	expect(t, "the busy queue's total", pushed["busy"], 1)
	expect(t, "the quietest queue's total", pushed["0"], 0)
	expect(t, "the next quietest queue's total", pushed["1"], 11)
	expect(t, "the total of the others", pushed[Other.Subject], 1032)
}

func TestRanking(t *testing.T) {
	table := New()
	happen(table, at(0), "mail.old", Failed, 50)
	happen(table, at(20*time.Minute), "mail.slow", Locked, 1)
	happen(table, at(20*time.Minute), "mail.failing", Failed, 2)
	happen(table, at(21*time.Minute), "mail.failing", Failed, 3)
	happen(table, at(21*time.Minute), "video", Failed, 9)
	table.Add(Event{Queue: Name{Project: "another", Subject: "mail.secret"}, Kind: Failed}, 99)
	table.Publish()
	rank := func(measure string, minutes, limit int) []Summary {
		by, _ := ParseMeasure(measure)
		return table.Rank(Ranking{Project: "plant", Pattern: "mail.*", Minutes: minutes, By: by, Max: limit}, at(21*time.Minute))
	}
	failing := Summary{Subject: "mail.failing", Figures: Figures{Counts: Counts{VerbFailed: 5}}}
	slow := Summary{Subject: "mail.slow", Figures: Figures{Wait: Percentiles{P50: 1_200_000, P99: 1_200_000}}}
	expect(t, "the ranking by failures", slices.Equal(rank("failed", 15, 10), []Summary{failing, slow}), true)
	expect(t, "the top queue by waits", slices.Equal(rank("wait", 15, 1), []Summary{slow}), true)
	expect(t, "the hour's most failing queue", rank("failed", 60, 1)[0].Subject, "mail.old")
	_, known := ParseMeasure("slow")
	expect(t, "whether slow is a measure", known, false)
}

func TestCountingAllocatesNothing(t *testing.T) {
	table := New()
	names := make([]Name, 2*MaxQueues)
	for i := range names {
		names[i] = named(strconv.Itoa(i))
	}
	var serial uint64
	cycleOfEveryQueue := func() {
		for _, name := range names {
			serial++
			table.BeginEntry(at(time.Duration(serial) * time.Millisecond))
			table.Add(Event{Queue: name, Kind: Stored}, 100)
			table.Add(Event{Queue: name, Kind: Locked, ReadySince: start}, 100)
			table.NoteSerials(name, serial-1, serial)
			table.Add(Event{Queue: name, Kind: Finished, Serial: serial}, 100)
		}
	}
	cycleOfEveryQueue()
	expect(t, "allocations", testing.AllocsPerRun(10, cycleOfEveryQueue), 0)
}
