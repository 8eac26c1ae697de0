package bus

import (
	"sync"

	"github.com/busq/busq/log/problem"
)

// These are the most that one node holds, for one token and in all. One project may hold half of the node's total.
const (
	maxTokenSubscriptions = 20_000
	maxNodeSubscriptions  = 150_000
	maxTokenPatterns      = 50_000
	maxNodePatterns       = 250_000
	// A request counts once for each of its receivers.
	maxTokenRequests = 10_000
	maxNodeRequests  = 40_000
)

type quotas struct{ subscriptions, patterns, requests *quota }

func newQuotas() quotas {
	return quotas{
		subscriptions: newQuota("subscriptions", "delete some, or give one several patterns", maxTokenSubscriptions,
			maxNodeSubscriptions),
		patterns: newQuota("patterns", "cover several subjects with a wildcard", maxTokenPatterns, maxNodePatterns),
		requests: newQuota("pending requests", "wait for some to end", maxTokenRequests, maxNodeRequests),
	}
}

// An owner is the token and the project against which something is counted.
type owner struct{ project, tokenID string }

func (c Caller) owner() owner { return owner{project: c.Project, tokenID: c.TokenID} }

// A quota counts and limits one kind of thing: by token, by project and for the whole node.
type quota struct {
	noun, advice                  string
	perToken, perProject, perNode int

	mu                 sync.Mutex
	total              int
	byToken, byProject map[string]int
}

func newQuota(noun, advice string, perToken, perNode int) *quota {
	return &quota{
		noun: noun, advice: advice,
		perToken: perToken, perProject: perNode / 2, perNode: perNode,
		byToken: map[string]int{}, byProject: map[string]int{},
	}
}

// acquire adds to an owner's count, unless that would pass a limit. A negative count cannot fail.
func (q *quota) acquire(o owner, count int) error {
	q.mu.Lock()
	defer q.mu.Unlock()
	switch {
	case q.byToken[o.tokenID]+count > q.perToken:
		return problem.Refuse(problem.CodeOverloaded, "a token may have %d %s on one node; %s", q.perToken, q.noun, q.advice)
	case q.byProject[o.project]+count > q.perProject:
		return problem.Refuse(problem.CodeOverloaded, "a project may have %d %s on one node; use another node, or %s",
			q.perProject, q.noun, q.advice)
	case q.total+count > q.perNode:
		return problem.Refuse(problem.CodeOverloaded, "a node holds at most %d %s; use another node, or %s", q.perNode,
			q.noun, q.advice)
	}
	addCount(q.byToken, o.tokenID, count)
	addCount(q.byProject, o.project, count)
	q.total += count
	return nil
}

// addCount keeps no entry for a count of zero.
func addCount(counts map[string]int, key string, count int) {
	if total := counts[key] + count; total == 0 {
		delete(counts, key)
	} else {
		counts[key] = total
	}
}

func (q *quota) release(o owner, count int) { _ = q.acquire(o, -count) }

func (q *quota) used() int64 {
	q.mu.Lock()
	defer q.mu.Unlock()
	return int64(q.total)
}
