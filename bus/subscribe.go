package bus

import (
	"cmp"
	"context"
	"slices"
	"time"
)

// Subscribe makes a subscription on this node, which ends with life if not
// before. It returns the id once every reachable node knows.
func (b *Bus) Subscribe(ctx, life context.Context, caller Caller, options Options) (string, error) {
	options.Retained = false
	s, err := b.subscribe(ctx, life, caller, options)
	if err != nil {
		return "", err
	}
	return s.route.id, nil
}

func (b *Bus) subscribe(ctx, life context.Context, caller Caller, options Options) (*subscription, error) {
	patterns := distinct(options.Patterns)
	options.Patterns, options.Broadcasts = nil, options.Broadcasts && caller.Broadcasts && b.router.crossesProjects
	s := &subscription{bus: b, buffer: buffer{usage: &b.usage}}
	s.route.local = s
	s.route.subscriptionInfo = subscriptionInfo{Options: options, id: b.newAddress(subscriptionPrefix), project: caller.Project, tokenID: caller.TokenID, by: caller.Name}
	s.route.availability.Store(uint32(busy))
	pending, err := s.begin(life, patterns)
	if err != nil {
		return nil, err
	}
	if pending.await(ctx); ctx.Err() != nil {
		s.end(errSubscriptionGone) // nobody will learn its id
		return nil, context.Cause(ctx)
	}
	return s, nil
}

func distinct(patterns []string) []string {
	return slices.Compact(slices.Sorted(slices.Values(patterns)))
}

func (s *subscription) begin(life context.Context, patterns []string) (routeSync, error) {
	b, r := s.bus, &s.route
	s.mu.Lock()
	defer s.mu.Unlock()
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.ctx.Err() != nil {
		return nil, errClosed
	}
	if err := b.quotas.subscriptions.acquire(r.tokenID, 1); err != nil {
		return nil, err
	}
	if err := b.quotas.patterns.acquire(r.tokenID, len(patterns)); err != nil {
		b.quotas.subscriptions.release(r.tokenID, 1)
		return nil, err
	}
	b.lastSerial++
	r.serial = b.lastSerial
	b.byID[r.id], b.bySerial[r.serial] = s, s
	b.router.setPatterns(r, patterns)

	s.closedAt = time.Now()
	s.due, s.timer = s.closedAt.Add(idleLifetime), time.AfterFunc(idleLifetime, s.onTimer)
	s.unbind = context.AfterFunc(life, func() { s.end(errTokenEnded) })
	return b.syncRoute(r), nil
}

// Resubscribe replaces a subscription's patterns, and returns once every
// reachable node knows.
func (b *Bus) Resubscribe(ctx context.Context, caller Caller, id string, patterns []string) error {
	_, err := b.relay(ctx, &relayedCall{verb: verbResubscribe, caller: caller, address: id, patterns: patterns})
	return err
}

func (s *subscription) setPatterns(patterns []string) (routeSync, error) {
	b, r := s.bus, &s.route
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.byID[r.id] == nil {
		return nil, errSubscriptionGone
	}
	if err := b.quotas.patterns.acquire(r.tokenID, len(patterns)-len(r.Patterns)); err != nil {
		return nil, err
	}
	b.router.setPatterns(r, patterns)
	return b.syncRoute(r), nil
}

// Unsubscribe ends a subscription, and returns once every reachable node knows.
func (b *Bus) Unsubscribe(ctx context.Context, caller Caller, id string) error {
	_, err := b.relay(ctx, &relayedCall{verb: verbUnsubscribe, caller: caller, address: id})
	return err
}

// A Listener is a subscription, as a list shows it.
type Listener struct {
	Options
	// ID is empty unless the subscription is the caller's own.
	ID       string
	Node, By string
	Present  bool
}

// List returns the project's subscriptions on every reachable node, by node and
// then by age. It leaves out those that reach beyond what the caller may receive.
func (b *Bus) List(caller Caller) []Listener {
	type entry struct {
		Listener
		serial uint64
	}
	var entries []entry
	note := func(node string, r *route) {
		if r.project != caller.Project || slices.ContainsFunc(r.Patterns, func(p string) bool { return !caller.Receive.Allows(p) }) {
			return
		}
		l := Listener{Options: r.Options, Node: node, By: r.by, Present: availability(r.availability.Load()) != absent}
		if r.tokenID == caller.TokenID {
			l.ID = r.id
		}
		entries = append(entries, entry{l, r.serial})
	}
	b.mu.RLock()
	for _, s := range b.byID {
		note(b.node, &s.route)
	}
	for _, p := range b.peers {
		for _, r := range p.routes {
			note(p.name, r)
		}
	}
	b.mu.RUnlock()

	slices.SortFunc(entries, func(a, b entry) int { return cmp.Or(cmp.Compare(a.Node, b.Node), cmp.Compare(a.serial, b.serial)) })
	listeners := make([]Listener, len(entries))
	for i, e := range entries {
		listeners[i] = e.Listener
	}
	return listeners
}
