package dispatch

import (
	"container/list"
	"slices"
	"time"

	"github.com/busq/busq/bus/subject"
	"github.com/busq/busq/queue/internal/room"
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
	Room  *room.Room
	Grant room.Grant

	call
	arrival uint64
	line    *line
	place   *list.Element // while it stands in line
	// after is the job that goes before it, if any. It may be held up once the consumer is in line.
	after *Job
	// needs is the least room that its answer is known to take.
	needs int
	// A final consumer waits no more, and is answered empty if there was nothing for it at the time since. That
	// can be told once the entry numbered proof has been applied.
	final bool
	since int64
	proof uint64
	// late is the sweep that its empty answer was last found to wait for.
	late *sweep
	// replaced means that a repeat under its key has come. Its caller has most likely gone, so it takes nothing.
	replaced bool
}

type keyName struct{ project, key string }

func (c *Consumer) keyName() keyName { return keyName{c.Stamp.Project, string(c.Key)} }

// arrive takes a consumer in. It joins its line when the next entry is planned.
func (p *planner) arrive(c *Consumer) { p.arrived = append(p.arrived, c) }

func (p *plan) enter(c *Consumer) {
	if c.ended {
		return
	}
	p.arrivals++
	c.arrival = p.arrivals
	if len(c.Key) > 0 {
		if earlier := p.byKey[c.keyName()]; earlier != nil {
			earlier.replaced = true
			earlier.line.leave(earlier)
			p.close(earlier)
		}
		p.byKey[c.keyName()] = c
		c.needs = p.queues(c.Stamp.Project).RepeatBytes(c.Key)
	}
	if c.needs > 0 {
		p.attach(c, p.repeatLine(c))
	} else {
		p.attach(c, p.lineFor(c))
	}
	p.join(c)
	if c.final {
		p.finals = append(p.finals, c)
	}
}

// close ends a consumer's wait.
func (p *planner) close(c *Consumer) {
	if c.ended || c.final {
		return
	}
	if c.final = true; c.line != nil {
		p.finals = append(p.finals, c)
	}
}

// finish answers a consumer that is in no entry, or whose entry is over.
func (p *planner) finish(c *Consumer, err error) {
	if c.ended {
		return
	}
	if c.line != nil {
		c.line.leave(c)
		p.detach(c)
	}
	if len(c.Key) > 0 && p.byKey[c.keyName()] == c {
		delete(p.byKey, c.keyName())
	}
	c.end(err)
}

// concludeFinals gives empty answers. One is true only if this node still led after the call began, which an entry
// proves, and the state then has nothing for it.
func (p *plan) concludeFinals() {
	p.finals = slices.DeleteFunc(p.finals, func(c *Consumer) bool {
		if c.ended || c.proof == 0 || c.proof > p.entries || c.after != nil && !c.after.ended {
			return c.ended
		}
		switch dry := p.dry(c); {
		case c.replaced && (!dry || p.queues(c.Stamp.Project).RepeatBytes(c.Key) > 0):
			p.finish(c, raft.ErrUnavailable)
		case dry:
			p.finish(c, nil)
		}
		return c.ended
	})
}

// proveFinals makes sure of an entry for the consumers that have just become final.
func (p *plan) proveFinals() {
	for _, c := range slices.Backward(p.finals) {
		if c.proof != 0 {
			break
		}
		c.proof, c.since, p.needed = p.entries+1, p.now, p.needed || !c.ended
	}
}

// dry reports whether there is nothing for a consumer. If that is not known yet, it sets about finding out.
func (p *plan) dry(c *Consumer) bool {
	l := c.line
	if l.repeat || c.late != nil && p.sweeps[c.late.queueName] == c.late {
		return false
	}
	if len(p.gather(l, 1, fewPasses)) > 0 {
		p.stir(l)
		return false
	}
	if l.searching() {
		p.search(l)
		return false
	}
	if p.awaitsPurge(l) {
		return false
	}
	if late := p.queues(l.project).Overdue(l.pattern, c.since); late != "" {
		c.late = p.catchUp(queueName{l.project, late})
		return false
	}
	return true
}

// awaitsPurge reports whether one of a line's queues is stalled.
func (p *plan) awaitsPurge(l *line) bool {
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
