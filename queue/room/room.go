// Package room shares a number of bytes among callers, so that none can use them up.
//
// What a caller may have falls as the room fills, and falls faster by what its own project and flow hold already.
// One flow therefore stops at about half of the room, and one project at two thirds. This is the dynamic
// threshold of shared-memory switches (Choudhury and Hahne, 1998).
package room

import (
	"container/list"
	"context"
	"sync"
)

// SmallBytes are granted at once and not counted, so that small calls pass however full the room is.
const SmallBytes = 32 << 10

// A Holder is whose account bytes go to. A flow is any part of a project's traffic.
type Holder struct{ Project, Flow string }

// A Room is safe for concurrent use.
type MemoryBudget struct {
	size  int
	freed func()

	mutex     sync.Mutex
	used      int
	byProject map[string]int
	byFlow    map[Holder]int
	waiting   list.List // of *waiter
}

// New returns an empty room. freed, if set, is called whenever bytes come back.
func New(size int, freed func()) *MemoryBudget {
	return &MemoryBudget{size: size, freed: freed, byProject: map[string]int{}, byFlow: map[Holder]int{}}
}

// A Grant is some of a room's bytes. The zero Grant holds nothing.
type Grant struct {
	Bytes   int
	room    *MemoryBudget
	holder  Holder
	counted int
}

// Used counts the bytes that are granted.
func (r *MemoryBudget) Used() int {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	return r.used
}

// Available returns how many bytes TryReserve would grant.
func (r *MemoryBudget) Available(holder Holder, least, most int) int {
	if most <= SmallBytes {
		return SmallBytes
	}
	r.mutex.Lock()
	defer r.mutex.Unlock()
	return r.available(holder, least, most)
}

func (r *MemoryBudget) available(holder Holder, least, most int) int {
	spare := r.size - r.used - (r.byProject[holder.Project]+r.byFlow[holder])/2
	if least > max(spare, SmallBytes) {
		return 0
	}
	return max(min(most, spare/4), least, SmallBytes)
}

// TryReserve grants between least and most bytes, though never under SmallBytes, or else nothing.
func (r *MemoryBudget) TryReserve(holder Holder, least, most int) Grant {
	if most <= SmallBytes {
		return Grant{Bytes: SmallBytes, room: r, holder: holder}
	}
	r.mutex.Lock()
	defer r.mutex.Unlock()
	return r.grant(holder, r.available(holder, least, most))
}

func (r *MemoryBudget) grant(holder Holder, bytes int) Grant {
	g := Grant{Bytes: bytes, room: r, holder: holder, counted: counted(bytes)}
	r.count(holder, g.counted)
	return g
}

func counted(bytes int) int {
	if bytes <= SmallBytes {
		return 0
	}
	return bytes
}

func (r *MemoryBudget) count(holder Holder, bytes int) {
	if bytes == 0 {
		return
	}
	r.used += bytes
	if r.byProject[holder.Project] += bytes; r.byProject[holder.Project] == 0 {
		delete(r.byProject, holder.Project)
	}
	if r.byFlow[holder] += bytes; r.byFlow[holder] == 0 {
		delete(r.byFlow, holder)
	}
}

// Charge counts bytes that are in use already, whether or not they fit.
func (r *MemoryBudget) Charge(holder Holder, bytes int) Grant {
	g := Grant{room: r, holder: holder}
	g.Resize(bytes)
	return g
}

type waiter struct {
	holder      Holder
	least, most int
	granted     chan Grant
}

// Reserve is TryReserve for a caller that can wait. Those who have waited longest are served first.
func (r *MemoryBudget) Reserve(ctx context.Context, holder Holder, least, most int) (Grant, error) {
	r.mutex.Lock()
	if bytes := r.available(holder, least, most); bytes > 0 {
		defer r.mutex.Unlock()
		return r.grant(holder, bytes), nil
	}
	w := &waiter{holder, least, most, make(chan Grant, 1)}
	place := r.waiting.PushBack(w)
	r.mutex.Unlock()
	select {
	case g := <-w.granted:
		return g, nil
	case <-ctx.Done():
	}
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if len(w.granted) > 0 {
		return <-w.granted, nil
	}
	r.waiting.Remove(place)
	return Grant{}, context.Cause(ctx)
}

// Counted reports whether the grant takes anything from its room.
func (g *Grant) Counted() bool { return g.counted > 0 }

// Release gives the bytes back.
func (g *Grant) Release() { g.Resize(0) }

// Resize sets the grant to what is really in use, which may be more than was granted.
func (g *Grant) Resize(bytes int) {
	change := counted(bytes) - g.counted
	if g.Bytes = bytes; change == 0 {
		return
	}
	g.counted += change
	r := g.room
	r.mutex.Lock()
	if r.count(g.holder, change); change < 0 {
		r.serveWaiting()
	}
	r.mutex.Unlock()
	if change < 0 && r.freed != nil {
		r.freed()
	}
}

func (r *MemoryBudget) serveWaiting() {
	for next := r.waiting.Front(); next != nil; {
		place, w := next, next.Value.(*waiter)
		next = next.Next()
		if bytes := r.available(w.holder, w.least, w.most); bytes > 0 {
			r.waiting.Remove(place)
			w.granted <- r.grant(w.holder, bytes)
		}
	}
}
