package queue

import (
	"errors"
	"testing"
)

func TestEachWaiterOfAMessageIsWokenUntilItLeaves(t *testing.T) {
	for leaving := range 3 {
		var waiters messageWaiters
		var woken [3]<-chan struct{}
		var stops [3]func()
		for i := range woken {
			woken[i], stops[i], _ = waiters.add("p", []uint64{7, 7, uint64(10 + i)})
		}
		elsewhere, stopElsewhere, _ := waiters.add("other", []uint64{7})
		stops[leaving]()
		waiters.wake("p", []uint64{7, 99})
		for i := range woken {
			if wasWoken := len(woken[i]) > 0; wasWoken == (i == leaving) {
				t.Errorf("after waiter %d left, waiter %d was woken: %t", leaving, i, wasWoken)
			}
			if i != leaving {
				stops[i]()
			}
		}
		if len(elsewhere) > 0 {
			t.Error("a waiter in another project was woken")
		}
		waiters.wakeAll()
		if len(elsewhere) == 0 {
			t.Error("wakeAll left a waiter out")
		}
		stopElsewhere()
		if waiters.waitIn("p") || len(waiters.projects) > 0 {
			t.Errorf("something is left of the waiters: %v", waiters.projects)
		}
	}
}

func TestOneProjectMayAwaitHalfOfANodesMessages(t *testing.T) {
	var waiters messageWaiters
	half := make([]uint64, maxAwaitedMessages/2)
	for _, step := range []struct {
		project  string
		messages []uint64
		want     error
	}{
		{project: "first", messages: half},
		{project: "first", messages: half[:1], want: errTooManyAwaited},
		{project: "second", messages: half},
		{project: "third", messages: half[:1], want: errTooManyAwaited},
	} {
		if _, _, err := waiters.add(step.project, step.messages); !errors.Is(err, step.want) {
			t.Errorf("%d more in project %s gave %v, want %v", len(step.messages), step.project, err, step.want)
		}
	}
}
