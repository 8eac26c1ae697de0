package bus

import (
	"cmp"
	"slices"
	"sync/atomic"

	"github.com/busq/busq/bus/subject"
	"github.com/busq/busq/log/problem"
)

// Options say what a subscription hears.
type Options struct {
	Name, Group                  string
	Patterns                     []string
	Broadcasts, Queued, Requests bool
	// Retained is set by SubscribeRetained.
	Retained bool
}

// A subscriptionInfo is all that other nodes know of a subscription. Only its Patterns
// change, under the Bus's lock.
type subscriptionInfo struct {
	Options
	serial               uint64 // names it on its home node
	id                   string
	project, tokenID, by string
}

// A route leads to one subscription, on this node or another.
type route struct {
	subscriptionInfo
	local *subscription // exactly one of these two is set
	peer  *peer

	ordinal      uint64 // orders this node's routes
	availability atomic.Uint32
	lastTurn     atomic.Uint64 // when this node last chose it from its group
	pendingCount atomic.Int32  // len(asked), for those who do not hold the correlator's lock

	// These belong to the correlator.
	pending map[*waiter]struct{}
	ended   *problem.Refusal
}

// A router finds the routes that match a subject. Each project has a trie, and
// routes that hear broadcasts are also in one that all projects share, so a
// message walks two tries at most, however many projects there are.
type router struct {
	crossesProjects bool
	projects        map[string]*routeTrie
	broadcasts      routeTrie
	lastOrdinal     uint64
}

// A routeTrie files routes under each of their patterns, sorted by ordinal.
type routeTrie = subject.Trie[[]*route]

func byOrdinal(a, b *route) int { return cmp.Compare(a.ordinal, b.ordinal) }

// setPatterns files a route under these patterns alone. They must be distinct.
func (t *router) setPatterns(r *route, patterns []string) {
	if slices.Equal(r.Patterns, patterns) {
		return
	}
	if r.ordinal == 0 {
		t.lastOrdinal++
		r.ordinal = t.lastOrdinal
	}
	if t.projects == nil {
		t.projects = map[string]*routeTrie{}
	}
	own := t.projects[r.project]
	if own == nil {
		own = new(routeTrie)
		t.projects[r.project] = own
	}
	reindex(own, r, patterns)
	if r.Broadcasts {
		reindex(&t.broadcasts, r, patterns)
	}
	if own.Len() == 0 {
		delete(t.projects, r.project)
	}
	r.Patterns = patterns
}

func reindex(trie *routeTrie, r *route, patterns []string) {
	for _, pattern := range r.Patterns {
		routes, _ := trie.Get(pattern)
		if at, found := slices.BinarySearchFunc(routes, r, byOrdinal); found && len(routes) > 1 {
			trie.Set(pattern, slices.Delete(routes, at, at+1))
		} else if found {
			trie.Delete(pattern)
		}
	}
	for _, pattern := range patterns {
		routes, _ := trie.Get(pattern)
		at, _ := slices.BinarySearchFunc(routes, r, byOrdinal)
		trie.Set(pattern, slices.Insert(routes, at, r))
	}
}

// A kind of message is heard by some subscriptions and not by others.
type kind uint8

const (
	sent kind = iota
	pushed
	requested
	// A push to a queue that retains is also an update, which is how subscriptions to its values hear it.
	pushedToRetain
	updated
)

func (r *route) hears(k kind) bool {
	switch k {
	case pushed:
		return r.Queued
	case pushedToRetain:
		return r.Queued && !r.Retained
	case updated:
		return r.Retained && r.local != nil
	case requested:
		return r.Requests && availability(r.availability.Load()) != absent
	default:
		return true
	}
}

// match appends each route that hears a message, once, with the members of a
// group next to each other.
func (t *router) match(found []*route, k kind, project string, m *Message) []*route {
	collect := func(trie *routeTrie, own bool) {
		trie.Match(m.Subject, func(routes []*route) {
			for _, r := range routes {
				if (r.project == project) == own && r.hears(k) {
					found = append(found, r)
				}
			}
		})
	}
	if own := t.projects[project]; own != nil {
		collect(own, true)
	}
	if m.Broadcast && t.crossesProjects {
		collect(&t.broadcasts, false)
	}
	slices.SortFunc(found, func(a, b *route) int {
		if a.Group == "" && b.Group == "" {
			return byOrdinal(a, b)
		}
		return cmp.Or(cmp.Compare(a.Group, b.Group), cmp.Compare(a.project, b.project), byOrdinal(a, b))
	})
	return slices.Compact(found)
}
