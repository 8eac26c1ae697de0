package dispatch

import (
	"container/heap"
	"math"
)

// maxFreedPerEntry bounds the queues that one plan looks at because their rates allow more.
const maxFreedPerEntry = 256

// rateTimers are the queues that a waitlist has found held back by their rates. They need timers, because no command
// marks the moment when a rate allows more.
type rateTimers struct {
	freeAt map[queueName]int64
	// order has the same queues, with those times as their tags.
	order fairHeap[queueName]
}

func (t *rateTimers) set(name queueName, at int64) {
	if known, exists := t.freeAt[name]; exists && known <= at {
		return
	}
	if t.freeAt == nil {
		t.freeAt = map[queueName]int64{}
	}
	t.freeAt[name] = at
	heap.Push(&t.order, &fairItem[queueName]{item: name, finishTag: at})
}

func (t *rateTimers) next() int64 {
	if len(t.order) == 0 {
		return math.MaxInt64
	}
	return t.order[0].finishTag
}

// freeRates wakes the waitlists of the queues whose rates now allow more.
func (p *plan) freeRates() {
	for n := 0; n < maxFreedPerEntry && p.rates.next() <= p.now; n++ {
		name := heap.Pop(&p.rates.order).(*fairItem[queueName]).item
		delete(p.rates.freeAt, name)
		p.noteAvailable(name, p.supply(name).Ready.Top())
	}
}
