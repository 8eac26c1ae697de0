package main

import (
	"fmt"
	"reflect"
	"strconv"
	"testing"
	"time"

	"github.com/busq/busq/api/client"
	"github.com/busq/busq/api/wire"
	"github.com/busq/busq/bench/harness/rest"
)

// clockSlack is how far cluster time may run ahead of the test's across an election.
const clockSlack = 250 * time.Millisecond

func TestPoisonEndsDeadAcrossAFailover(t *testing.T) {
	r := startThree(t, processes)
	r.retry(rest.Put("/v1/policies/*", wire.Policy{MaxAttempts: new(3)}), nil)
	r.push("q", 200, client.Draft{})
	done := map[int]int{}
	failures := map[int]int{}
	for batch := 0; ; batch++ {
		if batch == 5 {
			r.leader().Kill()
		}
		if before := r.peek("q"); !reflect.DeepEqual(before, r.peek("q")) {
			t.Fatal("a peek changed what it saw")
		}
		locked := r.lock("q", client.LockOptions{Max: 20})
		if len(locked) == 0 {
			break
		}
		for _, m := range locked {
			number, err := strconv.Atoi(string(m.Payload))
			r.must(err)
			if number%10 != 0 {
				done[number]++
				r.must(r.client.Delete(r.ctx, m.Receipt))
				continue
			}
			failures[number]++
			if m.Attempts != failures[number] {
				t.Fatalf("failure %d of message %d came as attempt %d", failures[number], number, m.Attempts)
			}
			r.must(r.client.Release(r.ctx, client.ReleaseOptions{}, m.Receipt))
		}
	}
	if len(done) != 180 || sum(done) != 180 || sum(failures) != 60 {
		t.Errorf("%d messages were done %d times, and there were %d failures", len(done), sum(done), sum(failures))
	}
	r.wantCounts("q", wire.Counts{Dead: 20})
}

func TestADeadMessageOutlivesItsExpiryAndAFailover(t *testing.T) {
	r := startThree(t, processes)
	var locked []client.Message
	for len(locked) == 0 { // On a slow machine the message may expire before it is locked.
		r.push("q", 1, client.Draft{Expiry: time.Second})
		locked = r.lock("q", client.LockOptions{})
	}
	r.must(r.client.Release(r.ctx, client.ReleaseOptions{Dead: true}, locked[0].Receipt))
	r.push("later", 1, client.Draft{Expiry: time.Second})
	r.leader().Kill()
	r.awaitCounts("later", wire.Counts{})
	r.wantCounts("q", wire.Counts{Dead: 1})
}

func (r *rig) awaitCounts(queue string, want wire.Counts) {
	r.t.Helper()
	r.await(func() error {
		if got := r.counts(queue); got != want {
			return fmt.Errorf("%s has %+v, want %+v", queue, got, want)
		}
		return nil
	})
}

// wantBackAfter waits for a queue's locks to lapse, which they may not do before a time, and locks them again.
func (r *rig) wantBackAfter(queue string, count int, earliest time.Time) {
	r.t.Helper()
	back := r.lock(queue, client.LockOptions{Max: wire.MaxBatch, Wait: wire.MaxWait})
	if early := time.Until(earliest); early > clockSlack {
		r.t.Fatalf("a lease ended %v early", early)
	}
	if len(back) != count || back[0].Attempts != 2 {
		r.t.Fatalf("%d messages came back, want %d as their second attempt: %+v", len(back), count, back)
	}
}

func TestLocksHoldAcrossAnElection(t *testing.T) {
	const lease = 5 * time.Second
	r := startThree(t, processes)
	r.push("q", 80, client.Draft{})
	began := time.Now()
	held := r.lock("q", client.LockOptions{Max: 80, Lease: lease})
	r.leader().Kill()
	r.must(r.client.Delete(r.ctx, receipts(held[:40])...))
	r.wantBackAfter("q", 40, began.Add(lease))
}

func TestAWrongClockNeitherHurriesNorStalls(t *testing.T) {
	const lease = 4 * time.Second
	for _, wrong := range []time.Duration{time.Hour, -time.Hour} {
		t.Run(wrong.String(), func(t *testing.T) {
			r := startThree(t, simulated)
			lasting := r.push("lasting", 1, client.Draft{Expiry: 30 * time.Minute})
			r.push("q", 1, client.Draft{})
			began := time.Now()
			r.lock("q", client.LockOptions{Lease: lease})

			// Whichever node leads next has the wrong clock; the other's is right again at once.
			old := r.leader()
			for _, n := range r.others(old) {
				n.machine().SetClock(wrong)
			}
			old.Kill()
			leader := r.leaderOf(r.others(old))
			for _, n := range r.others(leader) {
				n.machine().SetClock(0)
			}
			r.recover()
			r.wantBackAfter("q", 1, began.Add(lease))

			r.push("stepped", 1, client.Draft{})
			began = time.Now()
			r.lock("stepped", client.LockOptions{Lease: time.Second})
			leader.machine().SetClock(-wrong)
			r.wantBackAfter("stepped", 1, began.Add(time.Second))

			// After an outage the wall clocks are all there is to go by.
			r.push("outage", 1, client.Draft{})
			began = time.Now()
			r.lock("outage", client.LockOptions{Lease: lease})
			r.killAll()
			r.recover()
			r.wantBackAfter("outage", 1, began.Add(lease))
			r.wantIDs("lasting", lasting)
		})
	}
}

func TestARestartOfAllNodesChangesNothing(t *testing.T) {
	r := startThree(t, processes)
	r.push("q", 10, client.Draft{Expiry: time.Hour, Meta: map[string]string{"from": "test"}})
	r.push("q", 2, client.Draft{Delay: time.Hour})
	held := receipts(r.lock("q", client.LockOptions{Max: 6}))
	r.must(r.client.Release(r.ctx, client.ReleaseOptions{Reason: "later"}, held[0]))
	r.must(r.client.Release(r.ctx, client.ReleaseOptions{Dead: true}, held[1]))
	r.must(r.client.Delete(r.ctx, held[2]))
	before := r.peek("q")
	for _, stop := range []func(*node){(*node).Kill, func(n *node) { r.must(n.process().Terminate(r.ctx)) }} {
		for _, n := range r.members() {
			stop(n)
		}
		r.recover()
		if after := r.peek("q"); !reflect.DeepEqual(before, after) {
			t.Fatalf("before: %+v\nafter: %+v", before, after)
		}
		r.wantCounts("q", wire.Counts{Ready: 5, Locked: 3, Delayed: 2, Dead: 1})
	}
	r.must(r.client.Delete(r.ctx, held[3:]...))
}
