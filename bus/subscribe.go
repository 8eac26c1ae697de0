package bus

import (
	"cmp"
	"context"
	"slices"
	"time"
)

// Subscribe makes a subscription on this node, and returns its id once every reachable node knows of it. The
// subscription ends when life does, at the latest.
func (b *Bus) Subscribe(ctx, life context.Context, caller Caller, options Options) (string, error) {
	patterns := distinct(options.Patterns)
	s := b.newSubscription(caller, options)
	var first *backfill
	if options.Retained {
		first = s.addBackfill(patterns, nil)
	}
	pending, err := s.begin(life, patterns)
	if err != nil {
		return "", err
	}
	pending.await(ctx)
	err = context.Cause(ctx)
	if err == nil && first != nil {
		err = s.startBackfill(ctx, first)
	}
	if err != nil {
		s.end(errSubscriptionGone) // nobody will learn its id
		return "", err
	}
	return s.destination.id, nil
}

func distinct(patterns []string) []string {
	return slices.Compact(slices.Sorted(slices.Values(patterns)))
}

// newSubscription returns a subscription that has no patterns yet. It turns off the options that the caller or this
// node may not use, so that no other node sends it such messages.
func (b *Bus) newSubscription(caller Caller, options Options) *subscription {
	s := &subscription{bus: b, buffer: buffer{usage: &b.usage}, held: buffer{usage: &b.usage}}
	options.Patterns = nil
	options.Broadcasts = options.Broadcasts && caller.Broadcasts && b.broadcasts
	if options.Queued {
		s.copyLimit = copyLimitOf(caller)
		options.Queued = s.copyLimit == nil || len(s.copyLimit) > 0
	}
	s.destination.local = s
	s.destination.subscriptionInfo = subscriptionInfo{
		Options: options,
		owner:   caller.owner(),
		id:      b.newAddress(subscriptionPrefix),
		by:      caller.Name,
	}
	s.destination.availability.Store(uint32(busy))
	return s
}

// begin counts a new subscription against the quotas, and lets it hear its patterns.
func (s *subscription) begin(life context.Context, patterns []string) (pendingSync, error) {
	b := s.bus
	d := &s.destination
	s.mu.Lock()
	defer s.mu.Unlock()
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.ctx.Err() != nil {
		return nil, errClosed
	}
	if err := b.quotas.subscriptions.acquire(d.owner, 1); err != nil {
		return nil, err
	}
	if err := b.quotas.patterns.acquire(d.owner, len(patterns)); err != nil {
		b.quotas.subscriptions.release(d.owner, 1)
		return nil, err
	}
	b.lastSerial++
	d.serial = b.lastSerial
	b.byID[d.id] = s
	b.bySerial[d.serial] = s
	b.router.setPatterns(d, patterns)

	s.closedAt = time.Now()
	s.timerDue = s.closedAt.Add(idleLifetime)
	s.timer = time.AfterFunc(idleLifetime, s.onTimer)
	s.stopWatchingToken = context.AfterFunc(life, func() { s.end(errTokenEnded) })
	return b.tellPeers(d), nil
}

// Resubscribe replaces a subscription's patterns, and returns once every reachable node knows. A subscription with
// Retained then gets the stored values of the subjects that it has gained.
func (b *Bus) Resubscribe(ctx context.Context, caller Caller, id string, patterns []string) error {
	_, err := b.relay(ctx, &relayedCall{verb: verbResubscribe, caller: caller, address: id, patterns: patterns})
	return err
}

func (s *subscription) resubscribe(ctx context.Context, patterns []string) error {
	pending, gained, err := s.setPatterns(patterns)
	if err != nil {
		return err
	}
	if gained != nil {
		// The patterns have changed, so the subscription needs their values even if this caller leaves.
		if err := s.startBackfill(s.bus.ctx, gained); err != nil {
			s.end(errValuesLost)
			return errValuesLost
		}
	}
	pending.await(ctx)
	return nil
}

// setPatterns returns a backfill to start, if the subscription has Retained and has gained patterns.
func (s *subscription) setPatterns(patterns []string) (pendingSync, *backfill, error) {
	b := s.bus
	d := &s.destination
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.ended != nil {
		return nil, nil, errSubscriptionGone
	}
	var gained []string
	if d.Retained {
		gained = slices.DeleteFunc(slices.Clone(patterns), func(pattern string) bool {
			_, had := slices.BinarySearch(d.Patterns, pattern)
			return had
		})
	}
	if len(gained) > 0 && s.unfinishedBackfills() >= maxBackfills {
		return nil, nil, errTooManyBackfills
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if err := b.quotas.patterns.acquire(d.owner, len(patterns)-len(d.Patterns)); err != nil {
		return nil, nil, err
	}
	var fill *backfill
	if len(gained) > 0 {
		fill = s.addBackfill(gained, d.Patterns)
	}
	b.router.setPatterns(d, patterns)
	return b.tellPeers(d), fill, nil
}

// Unsubscribe ends a subscription, and returns once every reachable node knows.
func (b *Bus) Unsubscribe(ctx context.Context, caller Caller, id string) error {
	_, err := b.relay(ctx, &relayedCall{verb: verbUnsubscribe, caller: caller, address: id})
	return err
}

// A Listener describes a subscription in a list.
type Listener struct {
	Options
	// ID is empty unless the subscription is the caller's own.
	ID       string
	Node, By string
	Present  bool
}

// List returns the project's subscriptions on every reachable node, sorted by node and then by age. It leaves out a
// subscription that has a pattern which the caller may not receive from.
func (b *Bus) List(caller Caller) []Listener {
	type entry struct {
		listener Listener
		serial   uint64
	}
	var entries []entry
	forbidden := func(pattern string) bool { return !caller.Receive.Allows(pattern) }
	add := func(node string, d *destination) {
		if d.project != caller.Project || slices.ContainsFunc(d.Patterns, forbidden) {
			return
		}
		listener := Listener{Options: d.Options, Node: node, By: d.by, Present: availability(d.availability.Load()) != absent}
		if d.tokenID == caller.TokenID {
			listener.ID = d.id
		}
		entries = append(entries, entry{listener: listener, serial: d.serial})
	}
	b.mu.RLock()
	for _, s := range b.byID {
		add(b.node, &s.destination)
	}
	for _, p := range b.peers {
		for _, d := range p.destinations {
			add(p.name, d)
		}
	}
	b.mu.RUnlock()

	slices.SortFunc(entries, func(a, b entry) int {
		return cmp.Or(cmp.Compare(a.listener.Node, b.listener.Node), cmp.Compare(a.serial, b.serial))
	})
	listeners := make([]Listener, len(entries))
	for i, e := range entries {
		listeners[i] = e.listener
	}
	return listeners
}
