package check

import (
	"bytes"
	"errors"
	"testing"
	"time"
)

func push(names ...string) QueueCall {
	c := QueueCall{Verb: VerbPush}
	for _, name := range names {
		c.Drafts = append(c.Drafts, Draft{Name: name, Queue: "a"})
		c.Result.IDs = append(c.Result.IDs, "id-"+name)
	}
	return c
}

func seen(name, state string, attempts int) Sighting {
	return Sighting{Name: name, ID: "id-" + name, State: state, Attempts: attempts}
}

func answer(verb Verb, messages ...Sighting) QueueCall {
	return QueueCall{Verb: verb, Queue: "a", Max: 1, Result: Result{Messages: messages}}
}

func lock(name string, lease time.Duration, messages ...Sighting) QueueCall {
	c := answer(VerbLock, messages...)
	c.Lock = name
	c.Lease = lease
	return c
}

func settle(verb Verb, name, lock, code string) QueueCall {
	return QueueCall{Verb: verb, Holds: []Hold{{Name: name, Lock: lock}}, Result: Result{Code: code, Failed: []bool{code != ""}}}
}

func unknown(c QueueCall) QueueCall {
	c.Result = Result{Unknown: true}
	return c
}

func expiring(c QueueCall, expiry time.Duration) QueueCall {
	c.Drafts[0].Expiry = expiry
	return c
}

func TestAHistoryWithMoreStatesThanOneStepMayHaveIsDrawn(t *testing.T) {
	calls := make([]QueueCall, maxStates+1)
	for i := range calls {
		calls[i] = QueueCall{Verb: VerbCount, Span: Span{Start: time.Duration(2 * i), End: time.Duration(2*i + 1)}}
	}
	var page bytes.Buffer
	if err := draw(calls, &page); err != nil || page.Len() == 0 {
		t.Errorf("Draw: %v", err)
	}
}

// Were the two attempts to leave different states, the search would double with each such lock.
func TestALockLeavesOneStateWhicheverAttemptTookEffect(t *testing.T) {
	calls := []QueueCall{push("x"), lock("A", time.Hour, seen("x", "", 1))}
	calls[1].Repeatable = true
	model := new(search).model()
	all := operations(calls)
	states := model.Init()
	for _, i := range []int{0, 2, 1} {
		_, states = model.Step(states, all[i].Input, nil)
	}
	if count := len(states.([]any)); count != 1 {
		t.Errorf("there are %d states", count)
	}
}

func TestConservationAndLinearization(t *testing.T) {
	first := seen("x", "", 1)
	second := seen("x", "", 2)
	empty := answer(VerbPeek)
	for name, test := range map[string]struct {
		calls     []QueueCall // The calls are made two seconds apart.
		illegal   bool
		conserved error
	}{
		"a plain life": {
			calls: []QueueCall{push("x"), lock("A", time.Hour, first), settle(VerbDelete, "x", "A", ""), empty},
		},
		"a lapse and a late delete": {
			calls: []QueueCall{
				push("x"), lock("A", time.Second, first), answer(VerbPeek, seen("x", Ready, 1)),
				settle(VerbDelete, "x", "A", ""), empty,
			},
		},
		"a lapse and a second lock": {
			calls: []QueueCall{
				push("x"), lock("A", time.Second, first), lock("B", time.Hour, second),
				settle(VerbDelete, "x", "A", "lock_lost"), answer(VerbPeek, seen("x", Locked, 2)),
			},
		},
		"an unknown push, late":  {calls: []QueueCall{unknown(push("x")), empty, answer(VerbPeek, seen("x", Ready, 0))}},
		"an unknown push, never": {calls: []QueueCall{unknown(push("x")), empty}},
		"an unknown take":        {calls: []QueueCall{push("x"), unknown(answer(VerbTake)), empty}},
		"a lock repeated by key": {
			calls: []QueueCall{
				push("x"), unknown(lock("A", time.Hour)), answer(VerbTake), lock("A", time.Hour, first),
				answer(VerbPeek, seen("x", Locked, 1)),
			},
		},
		"an unknown lock": {
			calls: []QueueCall{push("x"), unknown(lock("A", time.Hour)), answer(VerbPeek, seen("x", Locked, 1))},
		},
		"an expiry": {calls: []QueueCall{expiring(push("x"), time.Second), empty}},

		"a lost push":   {[]QueueCall{push("x"), empty}, true, ErrLost},
		"a stale read":  {[]QueueCall{push("x"), empty, answer(VerbPeek, seen("x", Ready, 0))}, true, nil},
		"a false empty": {[]QueueCall{push("x"), answer(VerbTake), answer(VerbTake, first), empty}, true, nil},
		"taken twice": {
			[]QueueCall{push("x"), answer(VerbTake, first), answer(VerbTake, first), empty}, true, ErrDoubled,
		},
		"a delete undone": {
			[]QueueCall{
				push("x"), lock("A", time.Hour, first), settle(VerbDelete, "x", "A", ""), answer(VerbPeek, seen("x", Locked, 1)),
			}, true, ErrDoubled,
		},
		"a refused push stored": {[]QueueCall{answer(VerbPeek, seen("x", Ready, 0))}, true, ErrInvented},
		"two live locks": {
			[]QueueCall{
				push("x"), lock("A", time.Hour, first), lock("B", time.Hour, second), answer(VerbPeek, seen("x", Locked, 2)),
			}, true, ErrTwoLocks,
		},
		"a stale receipt honoured": {
			[]QueueCall{
				push("x"), lock("A", time.Second, first), lock("B", time.Hour, second), settle(VerbDelete, "x", "A", ""), empty,
			}, true, nil,
		},
		"out of order": {
			[]QueueCall{push("w", "x"), answer(VerbTake, first), answer(VerbPeek, seen("w", Ready, 0))}, true, nil,
		},
		"ids out of order": {
			[]QueueCall{push("x"), push("w"), answer(VerbPeek, seen("x", Ready, 0), seen("w", Ready, 0))}, true, nil,
		},
		"half a batch":    {[]QueueCall{unknown(push("w", "x")), answer(VerbPeek, seen("w", Ready, 0))}, true, nil},
		"an early expiry": {[]QueueCall{expiring(push("x"), time.Hour), empty}, true, nil},
		"an expired message handed out": {
			[]QueueCall{
				expiring(push("x"), time.Second), {Verb: VerbRedrive}, {Verb: VerbRedrive}, {Verb: VerbRedrive},
				answer(VerbTake, first), empty,
			}, true, nil,
		},
		"a live lock taken unseen": {
			[]QueueCall{push("x"), lock("A", time.Hour, first), unknown(answer(VerbTake)), empty}, true, nil,
		},
	} {
		t.Run(name, func(t *testing.T) {
			for i := range test.calls {
				test.calls[i].Start = time.Duration(i) * 2 * time.Second
				test.calls[i].End = test.calls[i].Start + time.Millisecond
			}
			if err := linearize(test.calls); test.illegal != errors.Is(err, ErrNotLinearizable) {
				t.Errorf("Linearize: %v", err)
			}
			if err := conserve(test.calls); !errors.Is(err, test.conserved) {
				t.Errorf("Conserve: %v, want %v", err, test.conserved)
			}
			var page bytes.Buffer
			if err := draw(test.calls, &page); err != nil || page.Len() == 0 {
				t.Errorf("Draw: %v", err)
			}
		})
	}
}
