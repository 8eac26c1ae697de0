package bus

import "sync"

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
	things, mend      string
	perToken, perNode int

	mu      sync.Mutex
	total   int
	byToken map[string]int
}

func newQuota(things, mend string, perToken, perNode int) *quota {
	return &quota{things: things, mend: mend, perToken: perToken, perNode: perNode, byToken: map[string]int{}}
}

// claim changes a token's count, which cannot fail when it goes down.
func (q *quota) claim(tokenID string, count int) error {
	q.mu.Lock()
	defer q.mu.Unlock()
	held := q.byToken[tokenID] + count
	switch {
	case held > q.perToken:
		return refuse(codeOverloaded, "a token may have %d %s on one node; %s", q.perToken, q.things, q.mend)
	case q.total+count > q.perNode:
		return refuse(codeOverloaded, "a node holds at most %d %s; use another node, or %s", q.perNode, q.things, q.mend)
	case held == 0:
		delete(q.byToken, tokenID)
	default:
		q.byToken[tokenID] = held
	}
	q.total += count
	return nil
}

func (q *quota) release(tokenID string, count int) { _ = q.claim(tokenID, -count) }

func (q *quota) used() int64 {
	q.mu.Lock()
	defer q.mu.Unlock()
	return int64(q.total)
}
