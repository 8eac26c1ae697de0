package dispatch

import (
	"cmp"
	"context"
	"slices"

	"github.com/busq/busq/queue/room"
	"github.com/busq/busq/queue/state"
)

// A handOut is one consumer's part of an entry.
type handOut struct {
	consumer *Consumer
	picks    []pick
	// The answer is likely to hold count messages, and takes between least and most bytes of room.
	count, least, most int
	largest, work      int
}

func (l *waitlist) holder() room.Holder { return room.Holder{Project: l.project, Flow: l.pattern} }

// expect counts on messages that this entry pushes, so that it can hand them out too.
func (p *plan) expect(project string, arrival state.Arrival) {
	name := queueName{project, arrival.Subject}
	if !p.awaited(name) {
		return
	}
	supply := p.supply(name)
	ready := supply.Ready.Total()
	supply.Average, supply.Largest = (supply.Average*ready+arrival.Bytes)/(ready+arrival.Count), max(supply.Largest, arrival.Largest)
	supply.Ready[arrival.Priority] += arrival.Count
	p.noteAvailable(name, supply.Ready.Top())
}

func (p *plan) enterArrived() {
	for _, c := range p.arrived {
		p.enter(c)
	}
	clear(p.arrived)
	p.arrived = p.arrived[:0]
}

func (p *plan) planHandOuts() {
	p.advanceSearches()
	p.queueDirty()
	var next *handOut
	more := p.queued.fill(handOutBudget, &p.pacer, func(l *waitlist) int {
		if next = p.nextHandOut(l); next == nil {
			return 0
		}
		return next.work
	}, func(l *waitlist) {
		if l.queued = false; next != nil {
			p.planHandOut(next)
			p.enqueue(l)
		}
	})
	p.unfinished = p.unfinished || more
	p.requestBarrier()
}

func (p *plan) advanceSearches() {
	for range min(len(p.needSearch), searchesPerEntry) {
		l := p.needSearch[0]
		if p.needSearch, l.needsSearch = p.needSearch[1:], false; l.consumerCount == 0 {
			continue
		}
		if len(p.pickQueues(l, 1, longScan)) == 0 && l.searching() {
			p.requestSearch(l)
		} else {
			p.markDirty(l)
			p.unfinished = true // its expired consumers may now be answered
		}
	}
}

// queueDirty gives the dirty waitlists their turns, in the order in which their consumers came.
func (p *plan) queueDirty() {
	type waiting struct {
		*waitlist
		since uint64
	}
	var dirty []waiting
	for _, l := range p.dirty {
		if l.dirty = false; !l.queued && len(l.waiting) > 0 {
			dirty = append(dirty, waiting{l, l.heads()[0].arrival})
		}
	}
	clear(p.dirty)
	p.dirty = p.dirty[:0]
	slices.SortFunc(dirty, func(a, b waiting) int { return cmp.Compare(a.since, b.since) })
	for _, l := range dirty {
		p.enqueue(l.waitlist)
	}
}

func (p *plan) enqueue(l *waitlist) {
	if next := p.nextHandOut(l); next != nil {
		l.queued = true
		p.queued.push(flowName{l.project, l.pattern}, next.work, l)
	}
}

// nextHandOut works out a waitlist's next hand-out. With none, the waitlist is left to wait for whatever it lacks.
func (p *plan) nextHandOut(l *waitlist) *handOut {
	for _, c := range l.heads() {
		if c.ctx.Err() != nil {
			p.finish(c, context.Cause(c.ctx))
			return p.nextHandOut(l)
		}
		h := &handOut{consumer: c, least: c.minBytes, most: c.minBytes}
		if l.repeat {
			h.work = state.HandOutWork(c.Max, c.minBytes)
		} else if h.picks = p.pickQueues(l, c.Max, shortScan); len(h.picks) == 0 {
			if l.searching() {
				p.requestSearch(l)
			}
			return nil
		}
		if p.fitToRoom(h) {
			h.work += p.catchUpCost(l.project)
			return h
		}
		p.waitForRoom(l)
	}
	return nil
}

// fitToRoom fits a hand-out to the room that its consumer can have, and is false if that is too little.
func (p *plan) fitToRoom(h *handOut) bool {
	c, l := h.consumer, h.consumer.waitlist
	if l.repeat {
		return c.Memory.Available(l.holder(), h.least, h.most) > 0
	}
	average := 1
	for _, supply := range p.suppliesOf(h) {
		average, h.largest = max(average, supply.Average), max(h.largest, supply.Largest)
		if supply.Behind {
			h.work = state.InlineWork
		}
	}
	if p.format1 { // which keeps no record of its largest message
		average, h.largest = max(average, l.lastAverage), max(h.largest, l.lastAverage)
	}
	// The queues share the bytes evenly, so each needs as many as the one that gives most.
	shares := p.shares(h, c.Max)
	h.least = max(h.least, min(average, p.supply(queueName{l.project, h.picks[0].subject}).Average))
	h.most = max(h.least, min(len(shares)*slices.Max(shares)*h.largest, state.MaxAnswerBytes))
	if c.Declared { // it may be given a run, of which the supply counts only the head
		h.most = max(h.most, min(c.Max*h.largest, state.MaxAnswerBytes))
	}
	bytes := c.Memory.Available(l.holder(), h.least, h.most)
	if bytes == 0 {
		return false
	}
	if bytes < h.most || h.most == state.MaxAnswerBytes {
		shares = p.shares(h, min(c.Max, max(1, bytes/average)))
	}
	h.picks = h.picks[:len(shares)]
	for _, share := range shares {
		h.count += share
	}
	h.work += len(h.picks) + state.HandOutWork(h.count, min(bytes, h.count*average))
	return true
}

func (p *plan) suppliesOf(h *handOut) []*state.Supply {
	supplies := make([]*state.Supply, len(h.picks))
	for i, queue := range h.picks {
		supplies[i] = p.supply(queueName{h.consumer.waitlist.project, queue.subject})
	}
	return supplies
}

// shares returns what each of a hand-out's queues would give of some messages, as far as the last that gives any.
func (p *plan) shares(h *handOut, count int) []int {
	supplies, totals := p.suppliesOf(h), make([]int, len(h.picks))
	if len(supplies) == 1 {
		totals[0] = min(count, supplies[0].Allows(h.consumer.waitlist.lock))
		return totals
	}
	for i, supply := range supplies {
		supplies[i] = new(*supply)
	}
	for _, shares := range state.Distribute(count, h.consumer.waitlist.lock, supplies) {
		for i, share := range shares {
			totals[i] += share
		}
	}
	for totals[len(totals)-1] == 0 {
		totals = totals[:len(totals)-1]
	}
	return totals
}

func (p *plan) planHandOut(h *handOut) {
	c, l := h.consumer, h.consumer.waitlist
	if c.Grant = c.Memory.TryReserve(l.holder(), h.least, h.most); c.Grant.Bytes == 0 {
		return // a peek got there first
	}
	l.leave(c)
	command := &state.HandOut{Max: c.Max, Lease: c.Lease, Key: c.Key, Declared: c.Declared}
	for _, queue := range h.picks {
		command.Subjects = append(command.Subjects, queue.subject)
	}
	switch {
	case l.repeat:
	case !p.format1:
		command.MaxBytes = c.Grant.Bytes
	case c.Grant.Bytes < h.most:
		command.Max = min(c.Max, max(1, c.Grant.Bytes/h.largest))
	}
	p.add(state.Encode(c.Stamp, command), h)
	supplies := p.suppliesOf(h)
	state.Distribute(h.count, l.lock, supplies)(func(int, []int) bool { return true })
	for i := 0; i < len(h.picks) && !l.literal; i++ {
		queue := h.picks[i]
		if p.endTurns(l.rotations[queue.priority], 1); supplies[i].Allows(l.lock) > 0 {
			p.addToNextRound(l, pick{queue.subject, supplies[i].Ready.Top()})
		}
	}
}

func (h *handOut) applied(p *planner, result *state.Result) {
	c, l := h.consumer, h.consumer.waitlist
	if result.Truncated && !l.literal && len(result.Messages) > 0 {
		last := result.Messages[len(result.Messages)-1].Subject
		p.restoreTurns(l, h.picks[1+slices.IndexFunc(h.picks, func(queue pick) bool { return queue.subject == last }):])
	}
	// Other waitlists were told that these had run out, which may not have come true.
	for _, queue := range h.picks {
		p.noteAvailable(queueName{l.project, queue.subject}, queue.priority)
	}
	if c.Grant.Resize(result.Bytes); len(result.Messages) > 0 || result.Repeated || result.Refusal != nil {
		c.Result, l.lastAverage = result, result.Bytes/max(len(result.Messages), 1)
		p.finish(c, nil)
		return
	}
	if result.Again {
		p.catchUp(queueName{l.project, result.Behind})
	} else if c.minBytes = result.Needs; l.repeat { // its key has expired meanwhile
		p.detach(c)
		p.attach(c, p.waitlistFor(c))
	} else if result.Truncated && !l.literal {
		p.restoreTurns(l, h.picks)
	}
	p.join(c)
}

func (h *handOut) failed(p *planner, err error) {
	h.consumer.Grant.Release()
	p.finish(h.consumer, err)
}
