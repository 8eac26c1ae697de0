package check

import (
	"testing"
	"time"

	"github.com/busq/busq/api/wire"
)

func named(tenths int, name string, outcome Outcome) NamedCall {
	return NamedCall{Call: Call{Span: at(tenths), Outcome: outcome}, Name: name}
}

func TestTrees(t *testing.T) {
	// In the sound history, the parent p has the child a, which is deleted, and the child b, which dies.
	judge := func(change func(*Trees)) error {
		h := &Trees{
			Pushes: []KinPush{
				{NamedCall: named(0, "p", Answered), Wanted: 2},
				{NamedCall: named(0, "a", Answered), Parent: "p"},
				{NamedCall: named(0, "b", Answered), Parent: "p"},
			},
			Runs: []Run{
				{Span: at(5), Name: "p", Attempts: 1, Children: &wire.ChildCounts{Total: 2, Done: 1, Failed: 1}},
				{Span: at(2), Name: "a", Attempts: 1},
				{Span: at(2), Name: "b", Attempts: 1},
			},
			Deletes: []NamedCall{named(3, "a", Answered)},
			Burials: []NamedCall{named(3, "b", Answered)},
		}
		change(h)
		return h.Judge(nil)
	}
	for name, c := range map[string]struct {
		change func(*Trees)
		want   string
	}{
		"sound":                   {change: func(*Trees) {}, want: sound},
		"twice":                   {change: func(h *Trees) { h.Runs = append(h.Runs, h.Runs[0]) }, want: "a second time"},
		"before a child ended":    {change: func(h *Trees) { h.Deletes[0].Span = at(6) }, want: "had ended"},
		"a delete with no answer": {change: func(h *Trees) { h.Deletes[0].Outcome = Unknown }, want: sound},
		"before a child's run":    {change: func(h *Trees) { h.Runs[1].Span = at(6) }, want: "before its child a"},
		"too few children":        {change: func(h *Trees) { h.Pushes[0].Wanted = 3 }, want: "counts"},
		"no counts":               {change: func(h *Trees) { h.Runs[0].Children = nil }, want: "counts"},
		"a death counted as done": {
			change: func(h *Trees) { h.Runs[0].Children = &wire.ChildCounts{Total: 2, Done: 2} }, want: "counts",
		},
		"a refused child ran": {change: func(h *Trees) {
			h.Pushes[1].Outcome = Refused
			h.Runs = h.Runs[1:]
		}, want: "no push"},
		"never": {change: func(h *Trees) { h.Runs = h.Runs[1:] }, want: "never ran"},
		"a lost answer": {change: func(h *Trees) {
			h.Runs = h.Runs[1:]
			h.UnansweredLocks = 1
		}, want: sound},
		"a cancelled child ran":   {change: func(h *Trees) { h.Cancels = []NamedCall{named(1, "a", Answered)} }, want: "cancelled"},
		"a cancel with no answer": {change: func(h *Trees) { h.Cancels = []NamedCall{named(1, "a", Unknown)} }, want: sound},
		"below a cancelled parent": {
			change: func(h *Trees) {
				h.Cancels = []NamedCall{named(1, "p", Answered)}
				h.Runs = h.Runs[1:]
			}, want: "a was handed out",
		},
	} {
		expect(t, name, judge(c.change), c.want)
	}
}

func TestAttempts(t *testing.T) {
	second := func(n int64) time.Time { return time.Unix(n, 0) }
	first := Attempt{Span: at(1), Name: "a", Number: 1, Lease: time.Second, LockedUntil: second(1), RunUntil: second(2)}
	next := Attempt{Span: at(30), Name: "a", Number: 2, Lease: time.Hour, LockedUntil: second(5), RunUntil: second(5)}
	// In the sound history, the first attempt stores its progress, and is refused once the next has begun.
	judge := func(change func(*Attempts)) error {
		h := &Attempts{
			MaxRun: 2 * time.Second,
			Locks:  []Attempt{first, next},
			Extensions: []Extension{
				{Call: Call{Span: at(2), Outcome: Answered}, Attempt: first, Progress: "held", LockedUntil: second(2)},
				{Call: Call{Span: at(31), Outcome: Refused}, Attempt: first, Progress: "stale"},
			},
			Observations: []Observation{{Span: at(32), Name: "a", Progress: "held", LockedIn: 2}},
		}
		change(h)
		return h.Judge(nil)
	}
	expect(t, "sound", judge(func(*Attempts) {}), sound)
	expect(t, "a long lease", judge(func(h *Attempts) { h.Locks[1].LockedUntil = second(9) }), "was locked for")
	expect(t, "a long extension", judge(func(h *Attempts) { h.Extensions[0].LockedUntil = second(3) }), "past its max_run")
	expect(t, "a late extension", judge(func(h *Attempts) { h.Extensions[0].Span = at(100) }), "past its max_run")
	expect(t, "locked for too long", judge(func(h *Attempts) { h.Observations[0].Span = at(200) }), "still locked")
	expect(t, "a stale extension", judge(func(h *Attempts) { h.Extensions[1].Outcome = Answered }), "the next attempt")
	expect(t, "refused progress", judge(func(h *Attempts) { h.Observations[0].Progress = "stale" }), "no holder")
	expect(t, "stale progress with no answer", judge(func(h *Attempts) {
		h.Extensions[1].Outcome = Unknown
		h.Observations[0].Progress = "stale"
	}), "no holder")
	expect(t, "lost progress", judge(func(h *Attempts) { h.Observations[0].Progress = "" }), "had lost")
}
