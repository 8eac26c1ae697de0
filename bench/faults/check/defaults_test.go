package check

import (
	"errors"
	"testing"
	"time"
)

func TestDeaths(t *testing.T) {
	holding := func(tenths int, queue, state, reason string) Read {
		return Read{Span: at(tenths), Queue: queue, Messages: []Message{{Name: "a", State: state, Reason: reason}}}
	}
	judge := func(release Outcome, redrives []Span, reads ...Read) error {
		death := Death{Call: Call{Span: at(0), Outcome: release}, Name: "a", Reason: "first"}
		h := Deaths{Queue: "q", Shelter: "shelter", OwnReasons: true, Releases: []Death{death}, Redrives: redrives, Reads: reads}
		return h.Judge(nil)
	}
	redriven := []Span{at(1)}
	expect(t, "dead", judge(Answered, nil, holding(2, "q", Dead, "first")), sound)
	expect(t, "moved", judge(Answered, nil, read(2, "q"), holding(3, "shelter", Ready, "")), sound)
	expect(t, "dead again by expiry", judge(Answered, redriven, holding(2, "q", Dead, "expired")), sound)
	expect(t, "expired without a death", judge(Unknown, nil, read(2, "q"), read(3, "shelter")), sound)
	expect(t, "expired after a redrive", judge(Answered, redriven, read(2, "q"), read(3, "shelter")), "was not in shelter")
	expect(t, "expired after a move", judge(Unknown, nil, holding(2, "shelter", Ready, ""), read(3, "shelter")), "was not in")
	expect(t, "dead for the old reason", judge(Answered, redriven, holding(2, "q", Dead, "first")), `"first"`)
	expect(t, "a reason that outlives a redrive", judge(Answered, redriven, holding(2, "q", Ready, "first")), `"first"`)
	expect(t, "a lapse without a reason", judge(Refused, nil, holding(2, "q", Dead, "")), `""`)
}

func TestReplacements(t *testing.T) {
	// A message's name starts with its origin.
	judge := func(byOrigin bool, names ...string) error {
		read := Read{Span: at(1), Queue: "copy"}
		for _, name := range names {
			read.Messages = append(read.Messages, Message{Name: name, Origin: name[:1]})
		}
		pushes := map[string][]Push{"x": append(pushOf(Answered, "x1"), pushOf(Answered, "x2")...), "y": pushOf(Answered, "y1")}
		return (&Replacements{ByOrigin: byOrigin, Pushes: pushes, Reads: []Read{read}}).Judge(nil)
	}
	expect(t, "one of each origin", judge(true, "x2", "y1"), sound)
	expect(t, "replaced across origins", judge(true, "x2"), "lost its copy from y")
	expect(t, "replaced across origins, as the last release does", judge(false, "x2"), sound)
	expect(t, "nothing left", judge(false), "lost its copy")
	expect(t, "not replaced", judge(true, "x1", "x2", "y1"), "2 copies")
	expect(t, "the older one kept", judge(true, "x1", "y1"), "was replaced")
}

func TestIsolation(t *testing.T) {
	expect(t, "its own", (&Isolation{Deliveries: []Delivery{{From: "a", To: "a"}}}).Judge(nil), sound)
	expect(t, "another's", (&Isolation{Deliveries: []Delivery{{From: "a", To: "b"}}}).Judge(nil), "of project a")
}

func TestRemovalNotices(t *testing.T) {
	judge := func(heard ...Value) error {
		screen := Screen{Span: at(0), Polls: [][]Value{heard}}
		return (&Retained{Screens: []Screen{screen}, Fleeting: "c", RemovedBy: "purged", Removals: []int{1}}).Judge(nil)
	}
	value := func(number int) Value { return Value{Entity: "c", Number: number} }
	expect(t, "told", judge(value(1), Value{Entity: "c", Removed: "purged"}, value(2), value(3)), sound)
	expect(t, "not told", judge(value(1), value(2)), "not told")
	expect(t, "the wrong cause", judge(value(1), Value{Entity: "c", Removed: "expired"}), "wrongly told")
	expect(t, "a value that was only replaced", judge(Value{Entity: "a", Removed: "purged"}), "wrongly told")
}

func TestAScheduleMayStartAgainOnlyAfterAStepBack(t *testing.T) {
	h := Schedule{Span: at(1), Every: time.Second, Pushed: []time.Time{time.Unix(3600, 0), time.Unix(1, 0)}}
	expect(t, "a step back", h.Judge([]ClockStep{{Span: at(1), By: -time.Hour}}), sound)
	expect(t, "a step forward", h.Judge([]ClockStep{{Span: at(1), By: time.Second}}), "came after")
	expect(t, "an earlier step back", h.Judge([]ClockStep{{Span: at(0), By: -time.Hour}}), "came after")
}

func TestOnlyARetryDelayMayBeAFifthLonger(t *testing.T) {
	for spread, want := range map[bool]error{true: nil, false: ErrNotLinearizable} {
		release := settle(VerbRelease, "x", "A", "")
		release.Delay = time.Minute
		release.Spread = spread
		late := answer(VerbPeek, seen("x", Delayed, 1))
		calls := []QueueCall{push("x"), lock("A", time.Hour, seen("x", "", 1)), release, late}
		for i, tenths := range []int{0, 1, 2, 710} {
			calls[i].Span = at(tenths)
		}
		if err := linearize(calls); !errors.Is(err, want) {
			t.Errorf("with Spread %t: got %v, want %v", spread, err, want)
		}
	}
}
