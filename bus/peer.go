package bus

import (
	"context"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// A frame of routes is closed once it has this many routes and patterns.
	maxRoutesPerFrame = 4096
	retryPause        = 20 * time.Millisecond
)

// A peer is another node, for the life of one link to it.
//
// Routes repair themselves because none outlives its link: each end forgets the
// other's when the link goes down, and tells all of its own when one comes up.
// After that it keeps the set of subscriptions that have changed, and tells their
// present state, one call at a time. So changes share frames, and a link with no
// room delays them but cannot lose them.
type peer struct {
	name    string
	ctx     context.Context // ends with the link
	stop    context.CancelFunc
	wake    chan struct{}
	sentAll atomic.Bool // it has had all of this node's routes

	// These are under the Bus's lock.
	routes      map[uint64]*route
	receivedAll bool // this node has had all of its routes

	mu      sync.Mutex
	changed map[uint64]struct{}
	synced  chan struct{} // closed when the peer knows what is now in changed
}

// routeSync is a change on its way to the peers.
type routeSync []peerSync

type peerSync struct {
	peer   *peer
	synced chan struct{}
}

// await returns when each peer knows or cannot be reached, or ctx ends.
func (n routeSync) await(ctx context.Context) {
	for _, t := range n {
		select {
		case <-t.synced:
		case <-t.peer.ctx.Done():
		case <-ctx.Done():
		}
	}
}

// syncRoute notes that one of this node's routes has changed. It needs mu.
func (b *Bus) syncRoute(r *route) (pending routeSync) {
	for _, p := range b.peers {
		p.mu.Lock()
		p.changed[r.serial] = struct{}{}
		pending = append(pending, peerSync{p, p.synced})
		p.mu.Unlock()
		select {
		case p.wake <- struct{}{}:
		default:
		}
	}
	return pending
}

func (b *Bus) peerUp(name string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.ctx.Err() != nil {
		return
	}
	p := &peer{name: name, wake: make(chan struct{}, 1), routes: map[uint64]*route{}, changed: map[uint64]struct{}{}, synced: make(chan struct{})}
	p.ctx, p.stop = context.WithCancel(b.ctx)
	for serial := range b.bySerial {
		p.changed[serial] = struct{}{}
	}
	b.peers[name] = p
	b.running.Go(func() { b.syncRoutesLoop(p) })
}

func (b *Bus) peerDown(name string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	p := b.peers[name]
	if p == nil {
		return
	}
	p.stop()
	delete(b.peers, name)
	// Newest first, so that routes leave their lists from the cheap end.
	for _, r := range slices.Backward(slices.SortedFunc(maps.Values(p.routes), byOrdinal)) {
		b.removeRoute(r, errReceiverCutOff)
	}
}

func (b *Bus) syncRoutesLoop(p *peer) {
	for {
		p.mu.Lock()
		changed, synced := p.changed, p.synced
		p.changed, p.synced = map[uint64]struct{}{}, make(chan struct{})
		p.mu.Unlock()

		serials := slices.Sorted(maps.Keys(changed))
		for len(serials) > 0 || !p.sentAll.Load() {
			f := b.routesFrameFor(serials)
			if _, err := b.link.Call(p.ctx, p.name, encodeFrame(f)); err == nil {
				serials = serials[len(f.routes):]
				p.sentAll.CompareAndSwap(false, f.complete)
				continue
			}
			select {
			case <-time.After(retryPause):
			case <-p.ctx.Done():
				return
			}
		}
		close(synced)
		select {
		case <-p.wake:
		case <-p.ctx.Done():
			return
		}
	}
}

// routesFrameFor returns the state of as many of these subscriptions as fit a frame.
func (b *Bus) routesFrameFor(serials []uint64) *routesFrame {
	b.mu.RLock()
	defer b.mu.RUnlock()
	f := new(routesFrame)
	for size := 0; size < maxRoutesPerFrame && len(f.routes) < len(serials); size++ {
		state := routeState{subscriptionInfo: subscriptionInfo{serial: serials[len(f.routes)]}, ended: true}
		if s := b.bySerial[state.serial]; s != nil {
			state = routeState{subscriptionInfo: s.route.subscriptionInfo, availability: s.availability()}
		}
		f.routes = append(f.routes, state)
		size += len(state.Patterns)
	}
	f.complete = len(f.routes) == len(serials)
	return f
}

// applyRoutes applies what a peer says of its subscriptions.
func (b *Bus) applyRoutes(ctx context.Context, name string, f *routesFrame) {
	b.mu.Lock()
	defer b.mu.Unlock()
	p := b.peers[name]
	if p == nil || ctx.Err() != nil { // the frame came over a link that has since gone down
		return
	}
	p.receivedAll = p.receivedAll || f.complete
	for _, state := range f.routes {
		r := p.routes[state.serial]
		if state.ended {
			if r != nil {
				delete(p.routes, state.serial)
				b.removeRoute(r, errReceiverEnded)
			}
			continue
		}
		if r == nil {
			r = &route{subscriptionInfo: state.subscriptionInfo, peer: p}
			r.Patterns, p.routes[state.serial] = nil, r
		}
		r.availability.Store(uint32(state.availability))
		b.router.setPatterns(r, state.Patterns)
	}
}
