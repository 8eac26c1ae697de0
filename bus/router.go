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
	Name, Group string
	Patterns    []string
	// Broadcasts adds other projects' messages of scope "all", Queued the copies of pushes, and Requests the requests.
	Broadcasts, Queued, Requests bool
	// Retained makes the subscription start with the stored values of the queues that retain.
	Retained bool
}

// A subscriptionInfo is all that other nodes know of a subscription. Only its Patterns change, under the Bus's lock.
type subscriptionInfo struct {
	Options
	owner
	// serial identifies the subscription in frames. It is unique on its home node.
	serial uint64
	id     string
	// by is the name of the token that made the subscription.
	by string
}

// A destination is the router's record of one subscription, on this node or another.
type destination struct {
	subscriptionInfo
	// Exactly one of local and peer is set.
	local *subscription
	peer  *peer

	// ordinal sorts this node's destinations in the order in which it learnt of them.
	ordinal      uint64
	availability atomic.Uint32
	// lastTurn is the value of Bus.turns when this node last chose the destination from its group.
	lastTurn atomic.Uint64
	// pendingCount is len(pending), for readers that do not hold the correlator's lock.
	pendingCount atomic.Int32

	// The correlator's lock guards these two. pending has the requests that the subscription has yet to answer, and
	// ended says why it can answer no more.
	pending map[*waiter]struct{}
	ended   *problem.Refusal
}

// A router finds the destinations that match a subject. Each project has a trie, and destinations that hear broadcasts
// are also in a trie that all projects share. So a message walks two tries at most, however many projects there are.
type router struct {
	projects    map[string]*destinationTrie
	broadcasts  destinationTrie
	lastOrdinal uint64
}

// A destinationTrie lists destinations under each of their patterns, sorted by ordinal.
type destinationTrie = subject.Trie[[]*destination]

func byOrdinal(a, b *destination) int { return cmp.Compare(a.ordinal, b.ordinal) }

// setPatterns replaces the patterns under which a destination is listed. They must be distinct.
func (r *router) setPatterns(d *destination, patterns []string) {
	if slices.Equal(d.Patterns, patterns) {
		return
	}
	if d.ordinal == 0 {
		r.lastOrdinal++
		d.ordinal = r.lastOrdinal
	}
	if r.projects == nil {
		r.projects = map[string]*destinationTrie{}
	}
	own := r.projects[d.project]
	if own == nil {
		own = new(destinationTrie)
		r.projects[d.project] = own
	}
	reindex(own, d, patterns)
	if d.Broadcasts {
		reindex(&r.broadcasts, d, patterns)
	}
	if own.Len() == 0 {
		delete(r.projects, d.project)
	}
	d.Patterns = patterns
}

// reindex moves a destination, in one trie, from its present patterns to the given ones.
func reindex(trie *destinationTrie, d *destination, patterns []string) {
	for _, pattern := range d.Patterns {
		listed, _ := trie.Get(pattern)
		at, found := slices.BinarySearchFunc(listed, d, byOrdinal)
		if found && len(listed) > 1 {
			trie.Set(pattern, slices.Delete(listed, at, at+1))
		} else if found {
			trie.Delete(pattern)
		}
	}
	for _, pattern := range patterns {
		listed, _ := trie.Get(pattern)
		at, _ := slices.BinarySearchFunc(listed, d, byOrdinal)
		trie.Set(pattern, slices.Insert(listed, at, d))
	}
}

// A messageKind decides which subscriptions hear a message.
type messageKind uint8

const (
	kindSend messageKind = iota
	kindRequest
	// kindPush is the copy of a push, which the leader announces.
	kindPush
	// kindRetainedPush is the leader's copy of a push to a queue that retains. Subscriptions with Retained do not hear
	// it, because they get the same push as a kindValue.
	kindRetainedPush
	// kindValue is a change to a retained value, which each node gives to its own subscriptions as it applies the log.
	kindValue
)

func (d *destination) hears(kind messageKind) bool {
	switch kind {
	case kindPush:
		return d.Queued
	case kindRetainedPush:
		return d.Queued && !d.Retained
	case kindValue:
		return d.local != nil && (d.Retained || d.local.copyLimit != nil)
	case kindRequest:
		return d.Requests && availability(d.availability.Load()) != absent
	default:
		return true
	}
}

// match appends each destination that hears a message, once. The members of a group end up next to each other.
func (r *router) match(found []*destination, kind messageKind, project, name string, otherProjects bool) []*destination {
	collect := func(trie *destinationTrie, sameProject bool) {
		trie.Match(name, func(listed []*destination) {
			for _, d := range listed {
				if (d.project == project) == sameProject && d.hears(kind) {
					found = append(found, d)
				}
			}
		})
	}
	if own := r.projects[project]; own != nil {
		collect(own, true)
	}
	if otherProjects {
		collect(&r.broadcasts, false)
	}
	slices.SortFunc(found, func(a, b *destination) int {
		if a.Group == "" && b.Group == "" {
			return byOrdinal(a, b)
		}
		return cmp.Or(cmp.Compare(a.Group, b.Group), cmp.Compare(a.project, b.project), byOrdinal(a, b))
	})
	return slices.Compact(found)
}

func (b *Bus) match(found []*destination, kind messageKind, project string, m *Message) []*destination {
	b.mu.RLock()
	defer b.mu.RUnlock()
	return b.router.match(found, kind, project, m.Subject, m.Broadcast && b.broadcasts)
}

// anyoneHears reports whether some subscription of a project hears a kind of message under a subject.
func (b *Bus) anyoneHears(kind messageKind, project, name string) bool {
	b.mu.RLock()
	defer b.mu.RUnlock()
	hears := false
	if own := b.router.projects[project]; own != nil {
		own.Match(name, func(listed []*destination) {
			hears = hears || slices.ContainsFunc(listed, func(d *destination) bool { return d.hears(kind) })
		})
	}
	return hears
}
