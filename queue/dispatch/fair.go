package dispatch

import "container/heap"

// A fairQueue orders items so that projects share the work equally, and so do the flows within a project. An item
// is tagged with the virtual time at which it would end if all flows were served at once, so a small one passes
// large ones and none waits for ever. This is self-clocked fair queueing (Golestani, 1994).
type fairQueue[T any] struct {
	items       fairHeap[T]
	virtualTime int64
	pushed      uint64
	flows       map[flowName]*flow
	// projects has the number of each project's flows.
	projects map[string]int

	// deferred is a large item that the last entry could not fit. It is in no flow, and first in the next entry.
	deferred *fairItem[T]
}

type flowName struct{ project, name string }

// A flow is the items that wait for one queue, pattern or token.
type flow struct {
	flowName
	items     int
	finishTag int64
}

type fairItem[T any] struct {
	item      T
	flow      *flow
	work      int
	finishTag int64
	order     uint64
}

func (q *fairQueue[T]) empty() bool { return len(q.items) == 0 && q.deferred == nil }

func (q *fairQueue[T]) push(name flowName, work int, item T) {
	f := q.flows[name]
	if f == nil {
		if q.flows == nil {
			q.flows = map[flowName]*flow{}
			q.projects = map[string]int{}
		}
		f = &flow{flowName: name}
		q.flows[name] = f
		q.projects[name.project]++
	}
	f.items++
	f.finishTag = max(f.finishTag, q.virtualTime) + int64(work*q.projects[name.project])
	q.pushed++
	heap.Push(&q.items, &fairItem[T]{item: item, flow: f, work: work, finishTag: f.finishTag, order: q.pushed})
}

func (q *fairQueue[T]) pop() *fairItem[T] {
	t := heap.Pop(&q.items).(*fairItem[T])
	q.virtualTime = max(q.virtualTime, t.finishTag)
	t.flow.items--
	if t.flow.items == 0 {
		delete(q.flows, t.flow.flowName)
		q.projects[t.flow.project]--
		if q.projects[t.flow.project] == 0 {
			delete(q.projects, t.flow.project)
		}
	}
	return t
}

// fill spends one entry's budget, and reports whether that ran out. cost returns an item's work as it is now. take
// always follows cost, puts the item in the entry, and may push more items. Items that the pacer holds keep their places.
//
// An item may be larger than the budget. It goes when it is first, or else in the next entry. An entry takes one such
// item, and spends its budget on smaller ones, which pass the other large ones whatever their tags.
func (q *fairQueue[T]) fill(budget int, pace *pacer, cost func(T) int, take func(T)) (full bool) {
	// extra is the work of an item that goes beside the budget, because it was deferred or is larger than the budget.
	spent, extra := 0, 0
	if deferred := q.deferred; deferred != nil && !pace.holds(deferred.flow.flowName, deferred.work) {
		q.deferred = nil
		extra = cost(deferred.item)
		pace.spend(deferred.flow.flowName, extra)
		take(deferred.item)
	}
	var passed []*fairItem[T]
	for len(q.items) > 0 && spent < budget {
		first := q.items[0]
		if extra > budget && first.work > budget || pace.holds(first.flow.flowName, first.work) {
			passed = append(passed, heap.Pop(&q.items).(*fairItem[T]))
			continue
		}
		work := cost(q.items[0].item)
		if spent+extra > 0 && spent+work > budget {
			if spent+extra <= budget && q.deferred == nil {
				q.deferred = q.pop()
			}
			full = true
			break
		}
		if work > budget {
			extra = work
		} else {
			spent += work
		}
		pace.spend(q.items[0].flow.flowName, work)
		take(q.pop().item)
	}
	for _, t := range passed {
		heap.Push(&q.items, t)
	}
	return full || spent >= budget
}

// all returns every item, in no order.
func (q *fairQueue[T]) all() (items []T) {
	for _, t := range q.items {
		items = append(items, t.item)
	}
	if q.deferred != nil {
		items = append(items, q.deferred.item)
	}
	return items
}

// A fairHeap implements heap.Interface. The lowest tag comes first, and among equal tags the item that was pushed first.
type fairHeap[T any] []*fairItem[T]

func (h fairHeap[T]) Len() int      { return len(h) }
func (h fairHeap[T]) Swap(i, j int) { h[i], h[j] = h[j], h[i] }
func (h *fairHeap[T]) Push(t any)   { *h = append(*h, t.(*fairItem[T])) }

func (h fairHeap[T]) Less(i, j int) bool {
	return h[i].finishTag < h[j].finishTag || h[i].finishTag == h[j].finishTag && h[i].order < h[j].order
}

func (h *fairHeap[T]) Pop() any {
	last := len(*h) - 1
	t := (*h)[last]
	(*h)[last] = nil
	*h = (*h)[:last]
	return t
}
