package queue

import (
	"reflect"
	"testing"

	"github.com/busq/busq/queue/state"
)

func parked(t *testing.T, room *waitingRoom, pattern string, limit int) *waiter {
	w := &waiter{project: "plant", pattern: pattern, max: limit, woken: make(chan struct{}, 1)}
	if err := room.park(w); err != nil {
		t.Fatal(err)
	}
	return w
}

func offer(room *waitingRoom, project, subject string, count int) {
	room.wake([]*state.Effects{{Project: project, Offers: []state.Offer{{Subject: subject, Count: count}}}})
}

func expectWoken(t *testing.T, waiters []*waiter, want ...int) {
	t.Helper()
	var got []int
	for i, w := range waiters {
		if len(w.woken) > 0 {
			got = append(got, i)
		}
	}
	if !reflect.DeepEqual(got, want) {
		t.Fatalf("woken: got %v, want %v", got, want)
	}
}

func TestMessagesWakeTheLongestWaitingCallsAndNoMoreThanTheyFeed(t *testing.T) {
	var room waitingRoom
	waiters := []*waiter{
		parked(t, &room, "other", 1), parked(t, &room, "jobs.*", 2), parked(t, &room, "jobs.a", 1),
		parked(t, &room, ">", 5), parked(t, &room, "jobs.a", 1),
	}
	offer(&room, "office", "jobs.a", 9)
	expectWoken(t, waiters)
	offer(&room, "plant", "jobs.a", 3)
	expectWoken(t, waiters, 1, 2)
	offer(&room, "plant", "jobs.a", 3) // the same messages, still promised
	expectWoken(t, waiters, 1, 2)
	offer(&room, "plant", "jobs.a", 4)
	offer(&room, "plant", "jobs.b", 1)
	expectWoken(t, waiters, 1, 2, 3)

	promises, _ := room.unpark(waiters[3])
	if want := []state.Offer{{Subject: "jobs.a", Count: 1}, {Subject: "jobs.b", Count: 1}}; !reflect.DeepEqual(promises, want) {
		t.Fatalf("promises: got %v, want %v", promises, want)
	}
	if awaited := room.giveUp("plant", promises); !reflect.DeepEqual(awaited, []string{"jobs.a"}) {
		t.Fatalf("still awaited: %v", awaited)
	}
	offer(&room, "plant", "jobs.a", 4)
	expectWoken(t, waiters, 1, 2, 4)

	for _, w := range waiters {
		promises, _ := room.unpark(w)
		room.giveUp("plant", promises)
	}
	if room.count() != 0 || len(room.promised) != 0 || len(room.lines.projects) != 0 {
		t.Fatalf("an empty room holds %d calls, %v and %v", room.count(), room.promised, room.lines.projects)
	}
}

func TestARepeatReplacesItsWaitingCallAndHearsWhatThatLocked(t *testing.T) {
	var room waitingRoom
	waiters := []*waiter{parked(t, &room, "jobs", 1), parked(t, &room, "jobs", 1)}
	for _, w := range waiters {
		w.key = "k"
		room.enter(w)
	}
	expectWoken(t, waiters, 0)
	if _, replaced := room.unpark(waiters[0]); !replaced {
		t.Fatal("the first call was not told that it is replaced")
	}
	room.exit(waiters[0])
	room.wake([]*state.Effects{{Project: "plant", LockKey: []byte("k")}})
	expectWoken(t, waiters, 1)
}

func TestANewPolicyWakesEveryCallOfItsProject(t *testing.T) {
	var room waitingRoom
	waiters := []*waiter{parked(t, &room, "a", 1), parked(t, &room, "b.>", 1)}
	room.wake([]*state.Effects{{Project: "office", RulesChanged: true}})
	expectWoken(t, waiters)
	room.wake([]*state.Effects{{Project: "plant", RulesChanged: true}})
	expectWoken(t, waiters, 0, 1)
}
