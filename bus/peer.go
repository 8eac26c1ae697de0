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
	// maxEntriesPerFrame is the number of subscriptions and patterns, together, at which a subscriptionsFrame is full.
	maxEntriesPerFrame = 4096
	// retryPause is the wait before a subscriptionsFrame that failed is sent again.
	retryPause = 20 * time.Millisecond
)

// A peer is another node, for the life of one link to it.
//
// A node's knowledge of a peer's subscriptions repairs itself, because none of it outlives the link. Each end forgets the
// other's subscriptions when the link goes down, and reports all of its own when a link comes up. After that it keeps the
// set of its subscriptions that have changed, and reports their present state, one call at a time. So changes share
// frames, and a link with no room delays them but cannot lose them.
type peer struct {
	name string
	// ctx ends with the link.
	ctx  context.Context
	stop context.CancelFunc
	// wake tells syncLoop that a subscription has changed.
	wake chan struct{}
	// sentAll is true once the peer has been told of all this node's subscriptions.
	sentAll atomic.Bool

	// The Bus's lock guards these. destinations has the peer's subscriptions by serial, and receivedAll is true once the
	// peer has reported all of them.
	destinations map[uint64]*destination
	receivedAll  bool

	mu sync.Mutex
	// changed has the serials of the subscriptions to report next. synced is closed when the peer has had that report.
	changed map[uint64]struct{}
	synced  chan struct{}
}

// A pendingSync is a change to a subscription that is on its way to the peers.
type pendingSync []peerSync

type peerSync struct {
	peer   *peer
	synced chan struct{}
}

// await returns when each peer knows of the change or cannot be reached, or when ctx ends.
func (pending pendingSync) await(ctx context.Context) {
	for _, one := range pending {
		select {
		case <-one.synced:
		case <-one.peer.ctx.Done():
		case <-ctx.Done():
		}
	}
}

// tellPeers has a change to one of this node's subscriptions reported to every peer. The caller holds b.mu.
func (b *Bus) tellPeers(d *destination) (pending pendingSync) {
	for _, p := range b.peers {
		p.mu.Lock()
		p.changed[d.serial] = struct{}{}
		pending = append(pending, peerSync{peer: p, synced: p.synced})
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
	p := &peer{
		name:         name,
		wake:         make(chan struct{}, 1),
		destinations: map[uint64]*destination{},
		changed:      map[uint64]struct{}{},
		synced:       make(chan struct{}),
	}
	p.ctx, p.stop = context.WithCancel(b.ctx)
	for serial := range b.bySerial {
		p.changed[serial] = struct{}{}
	}
	b.peers[name] = p
	b.running.Go(func() { b.syncLoop(p) })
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
	// The newest go first, because removing from the end of the router's lists is cheap.
	for _, d := range slices.Backward(slices.SortedFunc(maps.Values(p.destinations), byOrdinal)) {
		b.removeDestination(d, errReceiverCutOff)
	}
}

// syncLoop reports this node's subscriptions to a peer, until the link goes down.
func (b *Bus) syncLoop(p *peer) {
	for {
		serials, synced := p.takeChanged()
		for len(serials) > 0 || !p.sentAll.Load() {
			f := b.describeSubscriptions(serials)
			if _, err := b.link.Call(p.ctx, p.name, encodeFrame(f)); err == nil {
				serials = serials[len(f.subscriptions):]
				if f.complete {
					p.sentAll.Store(true)
				}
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

// takeChanged returns the serials to report, and the channel to close once that is done.
func (p *peer) takeChanged() (serials []uint64, synced chan struct{}) {
	p.mu.Lock()
	changed := p.changed
	synced = p.synced
	p.changed = map[uint64]struct{}{}
	p.synced = make(chan struct{})
	p.mu.Unlock()
	return slices.Sorted(maps.Keys(changed)), synced
}

// describeSubscriptions returns a frame with the state of as many of these subscriptions as fit.
func (b *Bus) describeSubscriptions(serials []uint64) *subscriptionsFrame {
	b.mu.RLock()
	defer b.mu.RUnlock()
	f := new(subscriptionsFrame)
	entries := 0
	for _, serial := range serials {
		if entries >= maxEntriesPerFrame {
			return f
		}
		state := subscriptionState{subscriptionInfo: subscriptionInfo{serial: serial}, ended: true}
		if s := b.bySerial[serial]; s != nil {
			state = subscriptionState{subscriptionInfo: s.destination.subscriptionInfo, availability: s.availability()}
		}
		f.subscriptions = append(f.subscriptions, state)
		entries += 1 + len(state.Patterns)
	}
	f.complete = true
	return f
}

// acceptSubscriptions records what a peer reports of its subscriptions.
func (b *Bus) acceptSubscriptions(ctx context.Context, name string, f *subscriptionsFrame) {
	b.mu.Lock()
	defer b.mu.Unlock()
	p := b.peers[name]
	if p == nil || ctx.Err() != nil {
		return // the frame came over a link that has since gone down
	}
	p.receivedAll = p.receivedAll || f.complete
	for _, state := range f.subscriptions {
		d := p.destinations[state.serial]
		if state.ended {
			if d != nil {
				delete(p.destinations, state.serial)
				b.removeDestination(d, errReceiverEnded)
			}
			continue
		}
		if d == nil {
			d = &destination{subscriptionInfo: state.subscriptionInfo, peer: p}
			d.Patterns = nil // the router does not list it under any yet
			p.destinations[state.serial] = d
		}
		d.availability.Store(uint32(state.availability))
		b.router.setPatterns(d, state.Patterns)
	}
}
