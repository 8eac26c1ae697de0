// Package room shares a budget of memory among callers, so that none of them can use it up.
//
// What a caller may reserve falls as the budget is used, and falls faster by what its own project and flow hold already.
// One flow therefore stops at about half of the budget, and one project at two thirds. This is the dynamic
// threshold of shared-memory switches (Choudhury and Hahne, 1998).
package room

import (
	"container/list"
	"context"
	"sync"
)

// SmallBytes is the size up to which a reservation is granted at once and not counted, so that small calls always pass.
const SmallBytes = 32 << 10

// A Holder is the account that a reservation is charged to. A flow is any part of a project's traffic, such as one queue's.
type Holder struct{ Project, Flow string }

// A MemoryBudget counts the bytes that are reserved out of a fixed size. It is safe for concurrent use.
type MemoryBudget struct {
	size  int
	freed func()

	mutex     sync.Mutex
	used      int
	byProject map[string]int
	byFlow    map[Holder]int
	// waiting lists each *waiter, the oldest first.
	waiting list.List
}

// New returns an unused budget. freed, if set, is called whenever bytes come back.
func New(size int, freed func()) *MemoryBudget {
	return &MemoryBudget{size: size, freed: freed, byProject: map[string]int{}, byFlow: map[Holder]int{}}
}

// A Grant is a reservation of some of a budget's bytes. The zero Grant holds nothing.
type Grant struct {
	Bytes  int
	budget *MemoryBudget
	holder Holder
	// counted is Bytes, or zero for a small grant.
	counted int
}

// Used counts the bytes that are granted.
func (b *MemoryBudget) Used() int {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	return b.used
}

// Available returns how many bytes TryReserve would grant.
func (b *MemoryBudget) Available(holder Holder, least, most int) int {
	if most <= SmallBytes {
		return SmallBytes
	}
	b.mutex.Lock()
	defer b.mutex.Unlock()
	return b.available(holder, least, most)
}

func (b *MemoryBudget) available(holder Holder, least, most int) int {
	spare := b.size - b.used - (b.byProject[holder.Project]+b.byFlow[holder])/2
	if least > max(spare, SmallBytes) {
		return 0
	}
	return max(min(most, spare/4), least, SmallBytes)
}

// TryReserve grants between least and most bytes, and never fewer than SmallBytes. If least is not free, it grants nothing.
func (b *MemoryBudget) TryReserve(holder Holder, least, most int) Grant {
	if most <= SmallBytes {
		return Grant{Bytes: SmallBytes, budget: b, holder: holder}
	}
	b.mutex.Lock()
	defer b.mutex.Unlock()
	return b.grant(holder, b.available(holder, least, most))
}

func (b *MemoryBudget) grant(holder Holder, bytes int) Grant {
	g := Grant{Bytes: bytes, budget: b, holder: holder, counted: counted(bytes)}
	b.count(holder, g.counted)
	return g
}

func counted(bytes int) int {
	if bytes <= SmallBytes {
		return 0
	}
	return bytes
}

func (b *MemoryBudget) count(holder Holder, bytes int) {
	if bytes == 0 {
		return
	}
	b.used += bytes
	b.byProject[holder.Project] += bytes
	if b.byProject[holder.Project] == 0 {
		delete(b.byProject, holder.Project)
	}
	b.byFlow[holder] += bytes
	if b.byFlow[holder] == 0 {
		delete(b.byFlow, holder)
	}
}

// Charge counts bytes that are in use already, whether or not they fit.
func (b *MemoryBudget) Charge(holder Holder, bytes int) Grant {
	g := Grant{budget: b, holder: holder}
	g.Resize(bytes)
	return g
}

type waiter struct {
	holder      Holder
	least, most int
	granted     chan Grant
}

// Reserve is TryReserve for a caller that can wait. Callers who have waited longest are served first.
func (b *MemoryBudget) Reserve(ctx context.Context, holder Holder, least, most int) (Grant, error) {
	b.mutex.Lock()
	if bytes := b.available(holder, least, most); bytes > 0 {
		defer b.mutex.Unlock()
		return b.grant(holder, bytes), nil
	}
	w := &waiter{holder: holder, least: least, most: most, granted: make(chan Grant, 1)}
	place := b.waiting.PushBack(w)
	b.mutex.Unlock()
	select {
	case g := <-w.granted:
		return g, nil
	case <-ctx.Done():
	}
	b.mutex.Lock()
	defer b.mutex.Unlock()
	if len(w.granted) > 0 {
		return <-w.granted, nil
	}
	b.waiting.Remove(place)
	return Grant{}, context.Cause(ctx)
}

// Counted reports whether the grant takes anything from its budget.
func (g *Grant) Counted() bool { return g.counted > 0 }

// Release gives the bytes back.
func (g *Grant) Release() { g.Resize(0) }

// Resize sets the grant to what is really in use, which may be more than was granted.
func (g *Grant) Resize(bytes int) {
	change := counted(bytes) - g.counted
	g.Bytes = bytes
	if change == 0 {
		return
	}
	g.counted += change
	b := g.budget
	b.mutex.Lock()
	b.count(g.holder, change)
	if change < 0 {
		b.serveWaiting()
	}
	b.mutex.Unlock()
	if change < 0 && b.freed != nil {
		b.freed()
	}
}

func (b *MemoryBudget) serveWaiting() {
	for next := b.waiting.Front(); next != nil; {
		place := next
		w := place.Value.(*waiter)
		next = next.Next()
		if bytes := b.available(w.holder, w.least, w.most); bytes > 0 {
			b.waiting.Remove(place)
			w.granted <- b.grant(w.holder, bytes)
		}
	}
}
