package dispatch

import (
	"cmp"
	"context"
	"slices"

	"github.com/busq/busq/queue/internal/room"
	"github.com/busq/busq/queue/state"
)

// A handOut is one consumer's part of an entry.
type handOut struct {
	consumer *Consumer
	subjects []string
	// shares is what each queue is expected to give.
	shares []int
	// The answer is likely to hold count messages, and takes between least and most bytes of room.
	count, least, most int
	largest, work      int
}

func (l *line) holder() room.Holder { return room.Holder{Project: l.project, Flow: l.pattern} }

// expect counts on messages that this entry pushes, so that it can hand them out too.
func (p *plan) expect(project string, arrival state.Arrival) {
	name := queueName{project, arrival.Subject}
	if !p.awaited(name) {
		return
	}
	supply := p.supply(name)
	supply.Average = (supply.Average*supply.Ready + arrival.Bytes) / (supply.Ready + arrival.Count)
	supply.Ready, supply.Largest = supply.Ready+arrival.Count, max(supply.Largest, arrival.Largest)
	p.notify(name)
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
	p.queueStirred()
	var next *handOut
	p.queued.fill(handOutBudget, func(l *line) int {
		if next = p.offer(l); next == nil {
			return 0
		}
		return next.work
	}, func(l *line) {
		if l.queued = false; next != nil {
			p.planHandOut(next)
			p.enqueue(l)
		}
	})
	p.proveFinals()
}

func (p *plan) advanceSearches() {
	for range min(len(p.searched), searchesPerEntry) {
		l := p.searched[0]
		if p.searched, l.searched = p.searched[1:], false; l.attached == 0 {
			continue
		}
		if len(p.gather(l, 1, manyPasses)) == 0 && l.searching {
			p.search(l)
		} else {
			p.stir(l)
			p.unfinished = true // its final consumers may now be answered
		}
	}
}

// queueStirred gives the stirred lines their turns, in the order in which their consumers came.
func (p *plan) queueStirred() {
	type waiting struct {
		*line
		since uint64
	}
	var stirred []waiting
	for _, l := range p.stirred {
		if l.stirred = false; !l.queued && len(l.waiting) > 0 {
			stirred = append(stirred, waiting{l, l.heads()[0].arrival})
		}
	}
	clear(p.stirred)
	p.stirred = p.stirred[:0]
	slices.SortFunc(stirred, func(a, b waiting) int { return cmp.Compare(a.since, b.since) })
	for _, l := range stirred {
		p.enqueue(l.line)
	}
}

func (p *plan) enqueue(l *line) {
	if next := p.offer(l); next != nil {
		l.queued = true
		p.queued.push(flowName{l.project, l.pattern}, next.work, l)
	}
}

// offer works out a line's next hand-out. With none, the line is left to wait for whatever it lacks.
func (p *plan) offer(l *line) *handOut {
	for _, c := range l.heads() {
		if c.ctx.Err() != nil {
			p.finish(c, context.Cause(c.ctx))
			return p.offer(l)
		}
		h := &handOut{consumer: c, least: c.needs, most: c.needs}
		if l.repeat {
			h.work = state.HandOutWork(c.Max, c.needs)
		} else if h.subjects = p.gather(l, c.Max, fewPasses); len(h.subjects) == 0 {
			if l.searching {
				p.search(l)
			}
			return nil
		}
		if p.size(h) {
			h.work += p.surcharge(l.project)
			return h
		}
		p.starve(l)
	}
	return nil
}

// size fits a hand-out to the room that its consumer can have, and is false if that is too little.
func (p *plan) size(h *handOut) bool {
	c, l := h.consumer, h.consumer.line
	if l.repeat {
		return c.Room.Available(l.holder(), h.least, h.most) > 0
	}
	available, average := make([]int, len(h.subjects)), 1
	for i, subject := range h.subjects {
		name := queueName{l.project, subject}
		supply := p.supply(name)
		available[i], average, h.largest = p.available(name), max(average, supply.Average), max(h.largest, supply.Largest)
		if supply.Behind {
			h.work = state.SideWork
		}
	}
	if p.legacy { // which keeps no record of its largest message
		average, h.largest = max(average, l.lastAverage), max(h.largest, l.lastAverage)
	}
	// The queues share the bytes evenly, so each needs as many as the one that gives most.
	h.least = max(h.least, min(average, p.supply(queueName{l.project, h.subjects[0]}).Average))
	h.most = max(h.least, min(len(h.subjects)*slices.Max(state.Shares(c.Max, available))*h.largest, state.MaxAnswerBytes))
	bytes := c.Room.Available(l.holder(), h.least, h.most)
	if bytes == 0 {
		return false
	}
	limit := c.Max
	if bytes < h.most || h.most == state.MaxAnswerBytes {
		limit = min(limit, max(1, bytes/average))
	}
	h.subjects = h.subjects[:min(len(h.subjects), limit)]
	h.shares = state.Shares(limit, available[:len(h.subjects)])
	for _, share := range h.shares {
		h.count += share
	}
	h.work += len(h.subjects) + state.HandOutWork(h.count, min(bytes, h.count*average))
	return true
}

func (p *plan) planHandOut(h *handOut) {
	c, l := h.consumer, h.consumer.line
	if c.Grant = c.Room.TryReserve(l.holder(), h.least, h.most); c.Grant.Bytes == 0 {
		return // a peek got there first
	}
	l.leave(c)
	h.subjects = slices.Clone(h.subjects)
	command := &state.HandOut{Subjects: h.subjects, Max: c.Max, Lease: c.Lease, Key: c.Key}
	switch {
	case l.repeat:
	case !p.legacy:
		command.MaxBytes = c.Grant.Bytes
	case c.Grant.Bytes < h.most:
		command.Max = min(c.Max, max(1, c.Grant.Bytes/h.largest))
	}
	p.add(state.Encode(c.Stamp, command), h)
	if !l.literal && !l.repeat {
		p.spend(l, len(h.subjects))
	}
	for i, subject := range h.subjects {
		name := queueName{l.project, subject}
		supply := p.supply(name)
		if supply.Ready, supply.Limit = supply.Ready-h.shares[i], supply.Limit-h.shares[i]; p.available(name) > 0 {
			p.remember(l, subject)
		}
	}
}

func (h *handOut) applied(p *planner, result *state.Result) {
	c, l := h.consumer, h.consumer.line
	if result.Truncated && !l.literal && len(result.Messages) > 0 {
		last := slices.Index(h.subjects, result.Messages[len(result.Messages)-1].Subject)
		p.restore(l, slices.Clone(h.subjects[last+1:]))
	}
	// Other lines were told that these had run out, which may not have come true.
	for _, subject := range h.subjects {
		p.notify(queueName{l.project, subject})
	}
	if c.Grant.Resize(result.Bytes); len(result.Messages) > 0 || result.Repeated {
		c.Result, l.lastAverage = result, result.Bytes/max(len(result.Messages), 1)
		p.finish(c, nil)
		return
	}
	if result.Again {
		p.catchUp(queueName{l.project, result.Behind})
	} else if c.needs = result.Needs; l.repeat { // its key has expired meanwhile
		p.detach(c)
		p.attach(c, p.lineFor(l.project, c.Pattern))
	} else if result.Truncated && !l.literal {
		p.restore(l, slices.Clone(h.subjects))
	}
	p.join(c)
}

func (h *handOut) failed(p *planner, err error) {
	h.consumer.Grant.Release()
	p.finish(h.consumer, err)
}
