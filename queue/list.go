package queue

import (
	"cmp"
	"context"
	"sync"
	"time"

	"github.com/busq/busq/log/problem"
	"github.com/busq/busq/log/role"
	"github.com/busq/busq/queue/state"
)

// A ListQuery asks for a page of the queues under a pattern that hold something.
type ListQuery struct {
	Caller
	Pattern string `forwardedAs:"Subject"`
	// Holding, if set, confines the list to the queues that have a message in one of these states.
	Holding state.State
	// After is the Next of the page before, or empty.
	After string
	Max   int
}

func (q ListQuery) target() string { return q.Pattern }

// List returns a page of queues. After the first page, its totals may be up to 10 s old.
func (s *Service) List(ctx context.Context, q ListQuery) (state.Listing, error) {
	return checked(ctx, q.may(role.Count).pattern(q.Pattern).batch("max", q.Max), s.routes.list, q, 0)
}

// serveList reads the queues a bounded stretch at a time, so that a long list takes turns with other scans.
func (s *Service) serveList(ctx context.Context, q ListQuery, _ time.Duration) (state.Listing, error) {
	name := totalsName{project: q.Project, pattern: q.Pattern, states: cmp.Or(q.Holding, state.AnyState)}
	totals, cached := s.totals.get(name, s.node.Now())
	lister := state.Lister{
		Pattern: q.Pattern, States: name.states, After: q.After, Max: q.Max, WithTotals: !cached || q.After == "",
	}
	advance := func(v *state.View, _ ListQuery) (state.Listing, *problem.Refusal) { return lister.Advance(v), nil }
	listing, err := serveQuery(s, advance, scanning)(ctx, q, 0)
	if err != nil {
		return state.Listing{}, err
	}
	if lister.WithTotals {
		s.totals.put(name, listing.Totals, s.node.Now())
	} else {
		listing.Totals = totals
	}
	return listing, nil
}

const (
	// totalsLifeMillis is how long a pattern's totals serve for its later pages. Without that, reading each page
	// would cost as much as reading all of them.
	totalsLifeMillis = 10_000
	maxCachedTotals  = 1024
)

type totalsCache struct {
	mutex     sync.Mutex
	byPattern map[totalsName]cachedTotals
}

type totalsName struct {
	project, pattern string
	states           state.State
}

type cachedTotals struct {
	counts state.Counts
	at     int64
}

func (c *totalsCache) get(name totalsName, now int64) (_ state.Counts, found bool) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	totals, found := c.byPattern[name]
	return totals.counts, found && now-totals.at < totalsLifeMillis
}

func (c *totalsCache) put(name totalsName, counts state.Counts, now int64) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if len(c.byPattern) >= maxCachedTotals {
		clear(c.byPattern)
	}
	c.byPattern[name] = cachedTotals{counts: counts, at: now}
}
