package client

import (
	"cmp"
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
// under way and sends nothing, a watcher asks it for /healthz. If that goes unanswered too, calls that can be
// repeated move to another node. The other calls would fail if they were cut, so they wait for half the stall timeout.
const (
	watchInterval = 100 * time.Millisecond
	// A node is probed after callSilence with no answer, or after longPollSilence if all its calls are long-polls.
	callSilence     = 250 * time.Millisecond
	longPollSilence = 3 * time.Second
	// minProbeWait is how long a probe may take before calls go to another node. A node whose probes are slow gets longer.
	minProbeWait = time.Second
	// roundTripsPerProbeWait is how many of its round trips a slow node gets.
	roundTripsPerProbeWait = 3
	// maxUploadStalls bounds, in stall timeouts, how long a body that fills the link may excuse unanswered probes.
	maxUploadStalls = 3
	// avoidFor is how long a failed node is avoided, even if the others still call it the leader.
	avoidFor = 3 * time.Second
)

var (
	errSilent  = errors.New("the node has gone silent")
	errStalled = errors.New("the call has stalled")
)

// A node is one URL that the client may call, and what the client knows of its health.
type node struct {
	client *Client
	url    string
	base   url.URL
	// pool is nil if every call must go through the client's Transport.
	pool *connectionPool

	mu       sync.Mutex
	attempts map[*attempt]struct{}
	// watched is set while a goroutine runs watch.
	watched bool
	// heardAt is when the node last sent anything, and failedAt is when a call to it last failed.
	heardAt  time.Time
	failedAt time.Time
	// suspectedAt is when the first probe since heardAt left, or zero; probedAt is when the latest did.
	suspectedAt, probedAt time.Time
	// roundTrip is how long a probe takes while the node is running.
	roundTrip time.Duration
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

func (n *node) leave(a *attempt) {
	n.mu.Lock()
	defer n.mu.Unlock()
	delete(n.attempts, a)
}

func (n *node) heard() {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.heardAt = time.Now()
	n.suspectedAt = time.Time{}
}

func (n *node) close() {
	if n.pool != nil {
		n.pool.close()
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	for a := range n.attempts {
		a.cancel(ErrClosed)
	}
}

func (n *node) watch() {
	for sleep(n.client.open, watchInterval) == nil {
		idle, silent := n.inspect()
		if idle {
			return
		}
		if silent {
			n.client.avoid(n)
		}
	}
}

// inspect cancels the attempts that have stopped, and probes the node if it is quiet. idle means that there are no
// attempts, so the watcher must return. silent means that a probe has gone unanswered for too long.
func (n *node) inspect() (idle, silent bool) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.watched = len(n.attempts) > 0
	if !n.watched {
		n.suspectedAt = time.Time{}
		return true, false
	}
	stall := n.client.stallTimeout
	suspect := !n.suspectedAt.IsZero()
	probeWait := max(minProbeWait, min(roundTripsPerProbeWait*n.roundTrip, stall/2))
	var unanswered time.Duration
	if suspect {
		unanswered = time.Since(n.suspectedAt)
	}
	for a := range n.attempts {
		limit := stall / 2
		if !a.reading.Load() {
			limit += min(a.upload, maxUploadStalls*stall)
			if a.movable {
				const enoughDoublings = 8
				limit = min(limit, probeWait<<min(a.unknownOutcomes, enoughDoublings))
			}
		}
		if a.overdue(stall) {
			a.cancel(errStalled)
		} else if min(a.idle(), unanswered) > limit {
			a.cancel(errSilent)
		}
		silence := min(a.idle(), time.Since(n.heardAt))
		suspect = suspect || silence > longPollSilence || a.wait == 0 && silence > callSilence
	}
	// Probes overlap, since one may be delayed by a slow link and another lost on a stale connection.
	if suspect && (n.suspectedAt.IsZero() || time.Since(n.probedAt) > probeWait) {
		n.probedAt = time.Now()
		n.suspectedAt = cmp.Or(n.suspectedAt, n.probedAt)
		n.client.watchers.Go(n.probe)
	}
	return false, unanswered > probeWait
}

func (n *node) probe() {
	took, answered := n.timeHealthCheck()
	if answered && roundTripsPerProbeWait*took > minProbeWait {
		// The node may be far away, or may have been paused. Only a probe that leaves after its answer can tell which.
		var again time.Duration
		again, answered = n.timeHealthCheck()
		took = min(took, again)
	}
	if answered {
		n.mu.Lock()
		defer n.mu.Unlock()
		n.roundTrip = took
	}
}

func (n *node) timeHealthCheck() (took time.Duration, answered bool) {
	ctx, cancel := context.WithTimeout(n.client.open, n.client.stallTimeout/2)
	defer cancel()
	startedAt := time.Now()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, n.url+"/healthz", nil)
	if err != nil {
		return 0, false
	}
	response, err := n.client.transport.RoundTrip(request)
	if err != nil {
		return 0, false
	}
	defer response.Body.Close()
	_, _ = io.CopyN(io.Discard, response.Body, connectionBufferBytes) // only so that the connection is kept
	n.heard()
	return time.Since(startedAt), true
}

func (n *node) lastFailure() time.Time {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.failedAt
}

// A nodeChoice holds the node that one kind of call goes to now.
type nodeChoice = atomic.Pointer[node]

// avoid notes a node's failure and moves the queue's and the bus's calls from it to the node whose last failure is the oldest.
func (c *Client) avoid(failed *node) {
	failed.mu.Lock()
	failed.failedAt = time.Now()
	failed.mu.Unlock()
	next := slices.MinFunc(c.nodes, func(a, b *node) int { return a.lastFailure().Compare(b.lastFailure()) })
	c.leader.CompareAndSwap(failed, next)
	c.busNode.CompareAndSwap(failed, next)
}

// follow sends later queue calls to the URL in a Busq-Leader header, but only if the client was given that URL, so that
// the token goes nowhere else.
func (c *Client) follow(leaderURL string) {
	leaderURL = strings.TrimRight(leaderURL, "/")
	if leaderURL == "" || leaderURL == c.leader.Load().url {
		return
	}
	for _, n := range c.nodes {
		if n.url == leaderURL && time.Since(n.lastFailure()) > avoidFor {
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
