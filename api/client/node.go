package client

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

// A node that is frozen or cut off closes no connection, so its calls would just hang. While a node has calls
// under way and answers none, a watcher asks it for /healthz. If that goes unanswered too, calls that can be
// repeated move to another node. The rest would be lost by moving, and are given longer.
const (
	watchInterval = 100 * time.Millisecond
	// patience is the silence after which a node is probed; waitingPatience, when all its calls are long-polls.
	patience        = 250 * time.Millisecond
	waitingPatience = 3 * time.Second
	probeTimeout    = time.Second
	// maxSilence is how long a node may fail its probes before all its calls are given up.
	maxSilence = 10 * time.Second
	// answerTimeout is how long past its wait a call may take on a node that does answer probes.
	answerTimeout = 20 * time.Second
	// shunTime is how long a failed node is avoided, even if the others still call it the leader.
	shunTime = 3 * time.Second
)

var (
	errSilent   = errors.New("the node has gone silent")
	errNoAnswer = errors.New("the node did not answer in time")
)

type node struct {
	client *Client
	url    string
	base   url.URL

	mu       sync.Mutex
	attempts map[*attempt]struct{}
	watched  bool
	heardAt  time.Time
	failedAt time.Time
}

// An attempt is one HTTP request under way.
type attempt struct {
	call      *call
	startedAt time.Time
	cancel    context.CancelCauseFunc
}

func (n *node) enter(a *attempt) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.client.open.Err() != nil {
		a.cancel(ErrClosed)
		return
	}
	n.attempts[a] = struct{}{}
	if !n.watched {
		n.watched = true
		n.client.watchers.Go(n.watch)
	}
}

func (n *node) leave(a *attempt, answered bool) {
	n.mu.Lock()
	defer n.mu.Unlock()
	delete(n.attempts, a)
	if answered {
		n.heardAt = time.Now()
	}
}

func (n *node) abandon(cause error, chosen func(*attempt) bool) {
	n.mu.Lock()
	defer n.mu.Unlock()
	for a := range n.attempts {
		if chosen(a) {
			a.cancel(cause)
		}
	}
}

func (n *node) watch() {
	for sleep(n.client.open, watchInterval) == nil {
		idle, suspect := n.inspect()
		if idle {
			return
		}
		if suspect && !n.probe() {
			n.client.avoid(n)
			n.abandon(errSilent, func(a *attempt) bool {
				movable := a.call.repeat == always && len(n.client.nodes) > 1
				silence := n.silence(a)
				return movable && silence > probeTimeout || silence > maxSilence
			})
		}
	}
}

// silence is how long the attempt has waited with no word from the node. The caller holds mu.
func (n *node) silence(a *attempt) time.Duration {
	return min(time.Since(a.startedAt), time.Since(n.heardAt))
}

// inspect ends overdue attempts. When it reports idle, the watcher has been signed off.
func (n *node) inspect() (idle, suspect bool) {
	n.mu.Lock()
	defer n.mu.Unlock()
	for a := range n.attempts {
		if a.call.sink == nil && !a.call.slow && time.Since(a.startedAt) > a.call.wait+answerTimeout {
			a.cancel(errNoAnswer)
		}
		silence := n.silence(a)
		suspect = suspect || silence > waitingPatience || a.call.wait == 0 && silence > patience
	}
	n.watched = len(n.attempts) > 0
	return !n.watched, suspect
}

func (n *node) probe() bool {
	ctx, cancel := context.WithTimeout(n.client.open, probeTimeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, n.url+"/healthz", nil)
	if err != nil {
		return false
	}
	response, err := n.client.transport.RoundTrip(request)
	if err != nil {
		return false
	}
	_, _ = io.CopyN(io.Discard, response.Body, connectionBufferBytes) // only so that the connection is kept
	response.Body.Close()
	n.leave(nil, true)
	return true
}

func (n *node) lastFailure() time.Time {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.failedAt
}

// A route is the node that one kind of call goes to now.
type route = atomic.Pointer[node]

// avoid notes a node's failure and moves both routes from it to the node whose last failure is the oldest.
func (c *Client) avoid(failed *node) {
	failed.mu.Lock()
	failed.failedAt = time.Now()
	failed.mu.Unlock()
	next := slices.MinFunc(c.nodes, func(a, b *node) int { return a.lastFailure().Compare(b.lastFailure()) })
	c.leader.CompareAndSwap(failed, next)
	c.home.CompareAndSwap(failed, next)
}

// follow heeds a Busq-Leader header, but only to a URL that the client was given: the token goes nowhere else.
func (c *Client) follow(leaderURL string) {
	leaderURL = strings.TrimRight(leaderURL, "/")
	if leaderURL == "" || leaderURL == c.leader.Load().url {
		return
	}
	for _, n := range c.nodes {
		if n.url == leaderURL && time.Since(n.lastFailure()) > shunTime {
			c.leader.Store(n)
		}
	}
}

func sleep(ctx context.Context, duration time.Duration) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(duration):
		return nil
	}
}
