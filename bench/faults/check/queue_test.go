package history

import (
	"bytes"
	"errors"
	"testing"
	"time"
)

func push(names ...string) Call {
	c := Call{Verb: Push}
	for _, name := range names {
		c.Drafts = append(c.Drafts, Draft{Name: name, Queue: "a"})
		c.Result.IDs = append(c.Result.IDs, "id-"+name)
	}
	return c
}

func seen(name, state string, attempts int) Sighting {
	return Sighting{Name: name, ID: "id-" + name, State: state, Attempts: attempts}
}

func answer(verb Verb, messages ...Sighting) Call {
	return Call{Verb: verb, Queue: "a", Max: 1, Result: Result{Messages: messages}}
}

func lock(name string, lease time.Duration, messages ...Sighting) Call {
	c := answer(Lock, messages...)
	c.Lock, c.Lease = name, lease
	return c
}

func settle(verb Verb, name, lock, code string) Call {
	return Call{Verb: verb, Holds: []Hold{{name, lock}}, Result: Result{Code: code, Failed: []bool{code != ""}}}
}

func unknown(c Call) Call {
	c.Result = Result{Unknown: true}
	return c
}

func expiring(c Call, expiry time.Duration) Call {
	c.Drafts[0].Expiry = expiry
	return c
}

func TestAHistoryWithMoreStatesThanOneStepMayHaveIsDrawn(t *testing.T) {
	calls := make([]Call, maxStates+1)
	for i := range calls {
		calls[i] = Call{Verb: Count, Start: time.Duration(2 * i), End: time.Duration(2*i + 1)}
	}
	var page bytes.Buffer
	if err := Draw(calls, &page); err != nil || page.Len() == 0 {
		t.Errorf("Draw: %v", err)
	}
}

// Were the two attempts to leave different states, the search would double with each such lock.
func TestALockLeavesOneStateWhicheverAttemptTookEffect(t *testing.T) {
	calls := []Call{push("x"), lock("A", time.Hour, seen("x", "", 1))}
	calls[1].Repeatable = true
	model := new(search).model()
	all, states := operations(calls), model.Init()
	for _, i := range []int{0, 2, 1} {
		_, states = model.Step(states, all[i].Input, nil)
	}
	if count := len(states.([]any)); count != 1 {
		t.Errorf("there are %d states", count)
	}
}

func TestBothJudges(t *testing.T) {
	first, second, empty := seen("x", "", 1), seen("x", "", 2), answer(Peek)
	for name, test := range map[string]struct {
		calls     []Call // two seconds apart
		illegal   bool
		conserved error
	}{
		"a plain life":              {calls: []Call{push("x"), lock("A", time.Hour, first), settle(Delete, "x", "A", ""), empty}},
		"a lapse and a late delete": {calls: []Call{push("x"), lock("A", time.Second, first), answer(Peek, seen("x", Ready, 1)), settle(Delete, "x", "A", ""), empty}},
		"a lapse and a second lock": {calls: []Call{push("x"), lock("A", time.Second, first), lock("B", time.Hour, second), settle(Delete, "x", "A", "lock_lost"), answer(Peek, seen("x", Locked, 2))}},
		"an unknown push, late":     {calls: []Call{unknown(push("x")), empty, answer(Peek, seen("x", Ready, 0))}},
		"an unknown push, never":    {calls: []Call{unknown(push("x")), empty}},
		"an unknown take":           {calls: []Call{push("x"), unknown(answer(Take)), empty}},
		"a lock repeated by key":    {calls: []Call{push("x"), unknown(lock("A", time.Hour)), answer(Take), lock("A", time.Hour, first), answer(Peek, seen("x", Locked, 1))}},
		"an unknown lock":           {calls: []Call{push("x"), unknown(lock("A", time.Hour)), answer(Peek, seen("x", Locked, 1))}},
		"an expiry":                 {calls: []Call{expiring(push("x"), time.Second), empty}},

		"a lost push":                   {[]Call{push("x"), empty}, true, ErrLost},
		"a stale read":                  {[]Call{push("x"), empty, answer(Peek, seen("x", Ready, 0))}, true, nil},
		"a false empty":                 {[]Call{push("x"), answer(Take), answer(Take, first), empty}, true, nil},
		"taken twice":                   {[]Call{push("x"), answer(Take, first), answer(Take, first), empty}, true, ErrDoubled},
		"a delete undone":               {[]Call{push("x"), lock("A", time.Hour, first), settle(Delete, "x", "A", ""), answer(Peek, seen("x", Locked, 1))}, true, ErrDoubled},
		"a refused push stored":         {[]Call{answer(Peek, seen("x", Ready, 0))}, true, ErrInvented},
		"two live locks":                {[]Call{push("x"), lock("A", time.Hour, first), lock("B", time.Hour, second), answer(Peek, seen("x", Locked, 2))}, true, ErrTwoLocks},
		"a stale receipt honoured":      {[]Call{push("x"), lock("A", time.Second, first), lock("B", time.Hour, second), settle(Delete, "x", "A", ""), empty}, true, nil},
		"out of order":                  {[]Call{push("w", "x"), answer(Take, first), answer(Peek, seen("w", Ready, 0))}, true, nil},
		"ids out of order":              {[]Call{push("x"), push("w"), answer(Peek, seen("x", Ready, 0), seen("w", Ready, 0))}, true, nil},
		"half a batch":                  {[]Call{unknown(push("w", "x")), answer(Peek, seen("w", Ready, 0))}, true, nil},
		"an early expiry":               {[]Call{expiring(push("x"), time.Hour), empty}, true, nil},
		"an expired message handed out": {[]Call{expiring(push("x"), time.Second), {Verb: Redrive}, {Verb: Redrive}, {Verb: Redrive}, answer(Take, first), empty}, true, nil},
		"a live lock taken unseen":      {[]Call{push("x"), lock("A", time.Hour, first), unknown(answer(Take)), empty}, true, nil},
	} {
		t.Run(name, func(t *testing.T) {
			for i := range test.calls {
				test.calls[i].Start = time.Duration(i) * 2 * time.Second
				test.calls[i].End = test.calls[i].Start + time.Millisecond
			}
			if err := Linearize(test.calls); test.illegal != errors.Is(err, ErrNotLinearizable) {
				t.Errorf("Linearize: %v", err)
			}
			if err := Conserve(test.calls); !errors.Is(err, test.conserved) {
				t.Errorf("Conserve: %v, want %v", err, test.conserved)
			}
			var page bytes.Buffer
			if err := Draw(test.calls, &page); err != nil || page.Len() == 0 {
				t.Errorf("Draw: %v", err)
			}
		})
	}
}
