package bus

import (
	"sync"

	"github.com/busq/busq/log/problem"
)

// What one node holds at most, for one token and for all of them.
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
		subscriptions: newQuota("subscriptions", "delete some, or give one several patterns", maxTokenSubscriptions, maxNodeSubscriptions),
		patterns:      newQuota("patterns", "cover several subjects with a wildcard", maxTokenPatterns, maxNodePatterns),
		requests:      newQuota("pending requests", "wait for some to end", maxTokenRequests, maxNodeRequests),
	}
}

// A quota counts one kind of thing, by token and in all.
type quota struct {
	noun, advice      string
	perToken, perNode int

	mu      sync.Mutex
	total   int
	byToken map[string]int
}

func newQuota(noun, advice string, perToken, perNode int) *quota {
	return &quota{noun: noun, advice: advice, perToken: perToken, perNode: perNode, byToken: map[string]int{}}
}

// acquire changes a token's count, which cannot fail when it goes down.
func (q *quota) acquire(tokenID string, count int) error {
	q.mu.Lock()
	defer q.mu.Unlock()
	total := q.byToken[tokenID] + count
	switch {
	case total > q.perToken:
		return problem.Refuse(problem.CodeOverloaded, "a token may have %d %s on one node; %s", q.perToken, q.noun, q.advice)
	case q.total+count > q.perNode:
		return problem.Refuse(problem.CodeOverloaded, "a node holds at most %d %s; use another node, or %s", q.perNode, q.noun, q.advice)
	case total == 0:
		delete(q.byToken, tokenID)
	default:
		q.byToken[tokenID] = total
	}
	q.total += count
	return nil
}

func (q *quota) release(tokenID string, count int) { _ = q.acquire(tokenID, -count) }

func (q *quota) used() int64 {
	q.mu.Lock()
	defer q.mu.Unlock()
	return int64(q.total)
}
