package dispatch

import (
	"container/list"
	"slices"
	"time"

	"github.com/busq/busq/bus/subject"
	"github.com/busq/busq/queue/room"
	"github.com/busq/busq/queue/state"
	"github.com/busq/busq/raft"
)

// A Consumer is a take or a lock.
type Consumer struct {
	Stamp   state.Stamp
	Pattern string
	Max     int
	// Lease is zero for a take, and Key is a lock's hashed idempotency key, or empty.
	Lease time.Duration
	Key   []byte
	// Declared makes it a lock under the terms of its queue's declaration, whatever its Lease.
	Declared bool
	// Room is for answers at the caller's node. Grant is this one's part of it, which the caller releases.
	Memory *room.MemoryBudget
	Grant  room.Grant

	call
	arrival  uint64
	waitlist *waitlist
	element  *list.Element // while it is in its waitlist
	// after is the job that goes before it, if any. It may be held up once the consumer is in its waitlist.
	after *Job
	// minBytes is the least room that its answer is known to take.
	minBytes int
	// An expired consumer waits no more, and is answered empty if there was nothing for it at expiredAt. That
	// can be told once the entry numbered barrier has been applied.
	expired   bool
	expiredAt int64
	barrier   uint64
	// awaitedSweep is the sweep that its empty answer was last found to wait for.
	awaitedSweep *sweep
	// replaced means that a repeat under its key has come. Its caller has most likely gone, so it takes nothing.
	replaced bool
}

type keyName struct{ project, key string }

func (c *Consumer) keyName() keyName { return keyName{c.Stamp.Project, string(c.Key)} }

// arrive takes a consumer in. It joins its waitlist when the next entry is planned.
func (p *planner) arrive(c *Consumer) {
	p.pacer.noteCall(c.Stamp.Project, c.Pattern)
	p.arrived = append(p.arrived, c)
}

func (p *plan) enter(c *Consumer) {
	if c.ended {
		return
	}
	p.arrivals++
	c.arrival = p.arrivals
	if len(c.Key) > 0 {
		if earlier := p.byKey[c.keyName()]; earlier != nil {
			earlier.replaced = true
			earlier.waitlist.leave(earlier)
			p.expire(earlier)
		}
		p.byKey[c.keyName()] = c
		c.minBytes = p.queues(c.Stamp.Project).RepeatBytes(c.Key)
	}
	if c.minBytes > 0 {
		p.attach(c, p.repeatWaitlist(c))
	} else {
		p.attach(c, p.waitlistFor(c))
	}
	p.join(c)
	if c.expired {
		p.expired = append(p.expired, c)
	}
}

// expire ends a consumer's wait.
func (p *planner) expire(c *Consumer) {
	if c.ended || c.expired {
		return
	}
	if c.expired = true; c.waitlist != nil {
		p.expired = append(p.expired, c)
	}
}

// finish answers a consumer that is in no entry, or whose entry is over.
func (p *planner) finish(c *Consumer, err error) {
	if c.ended {
		return
	}
	if c.waitlist != nil {
		c.waitlist.leave(c)
		p.detach(c)
	}
	if len(c.Key) > 0 && p.byKey[c.keyName()] == c {
		delete(p.byKey, c.keyName())
	}
	c.end(err)
}

// answerExpired gives empty answers. One is true only if this node still led after the call began, which an entry
// proves, and the state then has nothing for it.
func (p *plan) answerExpired() {
	p.expired = slices.DeleteFunc(p.expired, func(c *Consumer) bool {
		if c.ended || c.barrier == 0 || c.barrier > p.entries || c.after != nil && !c.after.ended {
			return c.ended
		}
		switch empty := p.nothingAvailable(c); {
		case c.replaced && (!empty || p.queues(c.Stamp.Project).RepeatBytes(c.Key) > 0):
			p.finish(c, raft.ErrUnavailable)
		case empty:
			p.finish(c, nil)
		}
		return c.ended
	})
}

// requestBarrier makes sure of an entry for the consumers whose wait has just expired.
func (p *plan) requestBarrier() {
	for _, c := range slices.Backward(p.expired) {
		if c.barrier != 0 {
			break
		}
		c.barrier, c.expiredAt, p.needed = p.entries+1, p.now, p.needed || !c.ended
	}
}

// nothingAvailable reports whether there is nothing for a consumer. If that is not known yet, it sets about finding out.
func (p *plan) nothingAvailable(c *Consumer) bool {
	l := c.waitlist
	if l.repeat || c.awaitedSweep != nil && p.sweeps[c.awaitedSweep.queueName] == c.awaitedSweep {
		return false
	}
	if len(p.pickQueues(l, 1, shortScan)) > 0 {
		p.markDirty(l)
		return false
	}
	if l.searching() {
		p.requestSearch(l)
		return false
	}
	if p.awaitsPurge(l) {
		return false
	}
	if overdue := p.queues(l.project).Overdue(l.pattern, c.expiredAt); overdue != "" {
		c.awaitedSweep = p.catchUp(queueName{l.project, overdue})
		return false
	}
	return true
}

// awaitsPurge reports whether one of a waitlist's queues is stalled.
func (p *plan) awaitsPurge(l *waitlist) bool {
	if l.literal {
		return p.stalled[queueName{l.project, l.pattern}]
	}
	for name := range p.stalled {
		if name.project == l.project && subject.Matches(l.pattern, name.subject) {
			return true
		}
	}
	return false
}
