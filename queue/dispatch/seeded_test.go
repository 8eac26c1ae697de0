package dispatch

import (
	"context"
	"flag"
	"maps"
	"os"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/busq/busq/bus/subject"
	"github.com/busq/busq/log"
	"github.com/busq/busq/log/pack"
	"github.com/busq/busq/queue/room"
	"github.com/busq/busq/queue/state"
)

// TestMain fixes the seed; -rapid.seed and -rapid.checks explore further.
func TestMain(m *testing.M) {
	for name, value := range map[string]string{
		"rapid.seed": "1", "rapid.checks": "150", "rapid.steps": "80", "rapid.nofailfile": "true",
	} {
		if err := flag.Set(name, value); err != nil {
			panic(err)
		}
	}
	os.Exit(m.Run())
}

var someSubjects = []string{"a.x", "a.y", "b.x"}

// A trial makes random calls, and judges the answers by the state.
type trial struct {
	*rig
	rapid     *rapid.T
	memories  []*room.MemoryBudget
	jobs      []*Job
	open      []*Consumer
	delivered []*Consumer
	// stored has every message that was acknowledged and not seen to leave, and lockedUntil the end of its last lease.
	stored      map[string]bool
	lockedUntil map[string]int64
	purged      bool
}

func draw[T any](c *trial, from ...T) T { return rapid.SampledFrom(from).Draw(c.rapid, "") }

// TestNoWakeUpIsLostAndNothingIsHandedOutTwice also holds that every call ends, and that nothing is kept afterwards.
func TestNoWakeUpIsLostAndNothingIsHandedOutTwice(outer *testing.T) {
	rapid.Check(outer, func(t *rapid.T) {
		c := &trial{rig: newRig(t), rapid: t, stored: map[string]bool{}, lockedUntil: map[string]int64{}}
		c.setFormat(draw(c, oldestServedFormat, pack.MaxVersion, pack.MaxVersion))
		for range 2 {
			c.memories = append(c.memories, room.New(1<<20, func() { c.memoryFreed() }))
		}
		actions := map[string]func(*rapid.T){}
		for name, action := range map[string]func(){
			"push": c.push, "push again": c.push, "consume": c.consume, "consume again": c.consume,
			"step": c.stepOnce, "step again": c.stepOnce,
			"give up": c.giveUp, "deliver": c.deliver, "policy": c.changePolicy, "rest": c.rest,
			"slow step": func() { c.stepOnce(); c.now += 100 },
			"advance":   func() { c.now += draw[int64](c, 1, 1000, 61_000) },
		} {
			actions[name] = func(t *rapid.T) {
				c.rapid = t
				c.t = t
				action()
			}
		}
		t.Repeat(actions)
		c.rapid = t
		c.t = t
		c.drain()
	})
}

func (c *trial) push() {
	push := messages(draw(c, someSubjects...), draw(c, 1, 1, 3, 40), 1)
	if draw(c, false, false, true) {
		push = messages(draw(c, someSubjects...), 3, 100<<10)
	}
	if draw(c, false, true) {
		singly(push, draw(c, 0, time.Second))
	}
	priority := draw[uint8](c, 0, 0, 4, 9)
	entity := draw(c, "", "", "e")
	for i := range push.Messages {
		push.Messages[i].Expiry *= 1000
		push.Messages[i].Priority = priority
		push.Messages[i].Entity = entity
	}
	c.jobs = append(c.jobs, c.job(push))
}

func (c *trial) consume() {
	consumer := c.consumer(draw(c, "a.x", "b.x", "a.*", "*.x", ">"), draw(c, 1, 2, 100),
		via(draw(c, c.memories...)), draw(c, noWait, taking, keyed(""), keyed("k")))
	if len(consumer.Key) > 0 {
		consumer.Key = append(consumer.Key, consumer.Pattern...)
	}
	c.open = append(c.open, consumer)
	if draw(c, false, true) {
		c.job(&state.Settle{Verb: state.Delete}).consumer = consumer
	} else {
		c.arrive(consumer)
	}
}

func (c *trial) giveUp() {
	if len(c.open) == 0 {
		return
	}
	if consumer := draw(c, c.open...); draw(c, true, false) {
		c.expire(consumer)
	} else {
		c.finish(consumer, context.Canceled)
	}
}

func (c *trial) deliver() {
	for _, consumer := range c.delivered {
		consumer.Grant.Release()
	}
	c.delivered = nil
}

func (c *trial) changePolicy() {
	if draw(c, true, true, false) {
		set := ordered(draw(c, "a.*", ">"), draw(c, true, false))
		set.Policy.Paused = new(draw(c, false, false, true))
		set.Policy.MaxLocked = new(draw[int64](c, 0, 2))
		set.Policy.Rate = draw(c, nil, &state.Rate{Count: 2, Per: time.Second})
		c.job(set)
		return
	}
	c.purged = true
	c.job(&state.Purge{Subject: draw(c, someSubjects...), States: draw(c, state.Delayed, state.Locked, state.AnyState)})
}

// offered names a queue under a pattern that could hand something out now.
func (c *trial) offered(pattern string, lock bool) (found string) {
	c.store.View(func(stored log.Reader) {
		for _, name := range someSubjects {
			if subject.Matches(pattern, name) && new(c.machine.Read(stored, c.project, c.now).Supply(name)).Allows(lock) > 0 {
				found = name
			}
		}
	})
	return found
}

func (c *trial) stepOnce() { c.judgedStep() }

func (c *trial) judgedStep() bool {
	offered := map[*Consumer]string{}
	for _, consumer := range c.open {
		offered[consumer] = c.offered(consumer.Pattern, consumer.Lease > 0)
	}
	busy := c.step()
	c.jobs = slices.DeleteFunc(c.jobs, func(job *Job) bool {
		if job.ended {
			for _, id := range job.Result.IDs {
				c.stored[id] = true
			}
		}
		return job.ended
	})
	c.open = slices.DeleteFunc(c.open, func(consumer *Consumer) bool {
		if consumer.ended && consumer.err == nil {
			c.judge(consumer, offered[consumer])
		}
		return consumer.ended
	})
	return busy
}

func (c *trial) judge(consumer *Consumer, offered string) {
	if consumer.Result == nil {
		expect(c.t, "a queue with messages, beside an empty answer", offered, "")
		return
	}
	c.delivered = append(c.delivered, consumer)
	if consumer.Result.Repeated {
		return
	}
	atMost(c.t, "messages", len(consumer.Result.Messages), consumer.Max)
	for _, m := range consumer.Result.Messages {
		expect(c.t, "stored, matching and not locked",
			c.stored[m.ID] && subject.Matches(consumer.Pattern, m.Subject) && c.lockedUntil[m.ID] <= c.now, true)
		c.lockedUntil[m.ID] = m.LockedUntil
		if consumer.Lease == 0 {
			delete(c.stored, m.ID)
		}
	}
}

// rest lets the planner finish, with every answer delivered. Whoever still waits must have nothing to wait for.
func (c *trial) rest() {
	c.now += tickPauseMillis
	for steps := 0; ; steps++ {
		busy := c.judgedStep() || len(c.delivered) > 0 || c.sleepThroughPause()
		if !busy {
			break
		}
		atMost(c.t, "steps", steps, 2000)
		c.deliver()
	}
	expect(c.t, "jobs left", len(c.jobs), 0)
	for _, consumer := range c.open {
		expect(c.t, "a final consumer left waiting", consumer.expired, false)
		expect(c.t, "a queue with messages for a waiting consumer", c.offered(consumer.Pattern, consumer.Lease > 0), "")
	}
}

func (c *trial) drain() {
	for _, consumer := range c.open {
		c.expire(consumer)
	}
	c.job(ordered("a.*", false))
	c.job(ordered(">", false))
	c.rest()
	c.now += 2 * time.Minute.Milliseconds()
	c.rest()
	for c.offered(">", false) != "" {
		c.open = append(c.open, c.lock(">", 1000, taking, noWait))
		c.rest()
	}
	if !c.purged {
		expect(c.t, "messages that never came out", len(slices.Collect(maps.Keys(c.stored))), 0)
	}
	expect(c.t, "memory in use", c.memories[0].Used()+c.memories[1].Used(), 0)
	for c.idle.Len() > 0 {
		c.forget(c.idle.Remove(c.idle.Front()).(*waitlist))
	}
	left := [...]int{
		len(c.projects), len(c.repeats), len(c.byKey), len(c.sweeps), len(c.stalled), len(c.expired),
		c.candidates, len(c.planner.jobs.flows), len(c.queued.flows), len(c.rates.freeAt),
	}
	expect(c.t, "what the planner keeps", left, [len(left)]int{})
}
