package queue

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"time"

	"github.com/busq/busq/log/problem"
	"github.com/busq/busq/queue/state"
	"github.com/busq/busq/raft"
)

// A query is a call that changes nothing. Each uses the fields that it needs.
type query struct {
	Caller
	// Subject may be a pattern.
	Subject, ID, After string
	States             state.State
	Since              int64
	Max                int
	Entity             string `format:"2"`
	// Holding confines a list to the queues with a message in these states, unless it is zero.
	Holding state.State `format:"2"`
}

// Repeatable lets a query be sent again to the next leader.
func (query) Repeatable() bool { return true }

// queryRoute is raft.Route for a call that has no outcome to be unsure of.
func queryRoute[Answer any](format int, node *raft.Node, name string, serve route[query, Answer]) route[query, Answer] {
	call := raft.RouteSince(format, node, name, serve)
	return func(ctx context.Context, q query, wait time.Duration) (Answer, error) {
		answer, err := call(ctx, q, wait)
		if errors.Is(err, raft.ErrOutcomeUnknown) {
			err = raft.ErrUnavailable
		}
		return answer, err
	}
}

func (s *Service) readSettings(*state.View, query) (state.Settings, *problem.Refusal) {
	return s.machine.Settings(), nil
}

func readPolicies(v *state.View, _ query) ([]state.Policy, *problem.Refusal) {
	return v.Policies(), nil
}

func readSummary(v *state.View, q query) (state.Summary, *problem.Refusal) {
	return v.Summary(q.Subject), nil
}

const (
	// totalsLifeMillis is how long a pattern's totals serve for its later pages, each of which would otherwise cost
	// as much as all of them.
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

func (s *Service) readListing(v *state.View, q query) (state.Listing, *problem.Refusal) {
	states := cmp.Or(q.Holding, state.AnyState)
	listing := v.ListPage(q.Subject, states, q.After, q.Max)
	cache, name, now := &s.totals, totalsName{q.Project, q.Subject, states}, s.node.Now()
	cache.mutex.Lock()
	totals, found := cache.byPattern[name]
	cache.mutex.Unlock()
	if !found || q.After == "" || now-totals.at >= totalsLifeMillis {
		totals = cachedTotals{v.Totals(q.Subject, states), now}
		cache.mutex.Lock()
		if len(cache.byPattern) >= maxCachedTotals {
			clear(cache.byPattern)
		}
		cache.byPattern[name] = totals
		cache.mutex.Unlock()
	}
	listing.Totals = totals.counts
	return listing, nil
}

func readPage(v *state.View, q query) (state.Page, *problem.Refusal) {
	return v.PeekEntity(q.Subject, q.Entity, q.States, q.After, q.Max)
}

func readMessage(v *state.View, q query) (state.Message, *problem.Refusal) {
	return v.Message(q.Subject, q.ID)
}

func readFound(v *state.View, q query) (state.Message, *problem.Refusal) {
	return v.Find(q.ID, q.Receive)
}

func readHistory(v *state.View, q query) (state.Events, *problem.Refusal) {
	return v.History(q.ID, q.Receive)
}
