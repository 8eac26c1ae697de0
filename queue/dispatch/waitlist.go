package dispatch

import (
	"cmp"
	"container/list"
	"iter"
	"slices"

	"github.com/busq/busq/bus/subject"
	"github.com/busq/busq/queue/room"
	"github.com/busq/busq/queue/state"
)

// maxIdleWaitlists bounds the patterns that are remembered while nobody waits on them. A pattern that was forgotten
// is searched again, starting from its first queue.
const maxIdleWaitlists = 10_000

// A waitlist holds the takes or the locks of one pattern, in the order in which they came.
//
// No wake-up is lost, because a waitlist that has a consumer and might have a message for it is always dirty, queued,
// or in need of memory or a search, and every command reports the queues that it leaves with something to hand out.
type waitlist struct {
	waitlistScope
	pattern string
	literal bool
	// A repeat waitlist holds one lock whose key has been answered before.
	repeat bool
	// A wildcard has a rotation for each priority in use. needsRescan means that each must search the state again.
	rotations   [state.Priorities]*rotation
	needsRescan bool

	// waiting has a list of consumers for each node, so that a node with no free memory holds up no other node's callers.
	waiting []nodeList
	// consumerCount counts its consumers, waiting or in an entry.
	consumerCount int
	// idle is its place in waitlists.idle, while it has no consumers.
	idle *list.Element

	// Each of these is set while the waitlist is in the matching list of waitlists.
	dirty, queued, needsMemory, needsSearch bool
}

// A nodeList holds the consumers that came through one node, which is known by its memory budget.
type nodeList struct {
	memory    *room.MemoryBudget
	consumers *list.List
}

// A waitlistScope keeps a project's takes apart from its locks, since max_locked holds up only the locks.
type waitlistScope struct {
	project string
	lock    bool
}

func (s waitlistScope) queue(subject string) queueName {
	return queueName{project: s.project, subject: subject}
}

type waitlistTrie = subject.Trie[*waitlist]

// waitlists is all that is known of consumers.
type waitlists struct {
	projects map[waitlistScope]*waitlistTrie
	repeats  map[*waitlist]*Consumer
	// idle lists the wildcard waitlists that have no consumers, the longest unused first.
	idle *list.List
	// byKey has the latest lock under each idempotency key.
	byKey    map[keyName]*Consumer
	arrivals uint64
	// candidates counts the subjects in all rotations.
	candidates int

	// arrived has the consumers that have not joined a waitlist yet, and expired those whose wait is over.
	arrived, expired []*Consumer
	// A dirty waitlist is to be looked at in the next plan. One that needs memory has messages, but no memory for the
	// answer. One that needs a search has queues that nobody has looked at yet. A queued one waits for its turn in an entry.
	dirty, needMemory, needSearch []*waitlist
	queued                        fairQueue[*waitlist]
}

func (s *waitlists) waitlistFor(c *Consumer) *waitlist {
	set := waitlistScope{project: c.Stamp.Project, lock: c.Lease > 0 || c.Declared}
	trie := s.projects[set]
	if trie == nil {
		trie = new(waitlistTrie)
		s.projects[set] = trie
	}
	l, exists := trie.Get(c.Pattern)
	if !exists {
		l = &waitlist{waitlistScope: set, pattern: c.Pattern, literal: subject.IsLiteral(c.Pattern), needsRescan: true}
		trie.Set(c.Pattern, l)
	}
	return l
}

// tries yields the trie of a project's locks and the trie of its takes, where those exist.
func (s *waitlists) tries(project string) iter.Seq[*waitlistTrie] {
	return func(yield func(*waitlistTrie) bool) {
		for _, lock := range [...]bool{true, false} {
			if trie := s.projects[waitlistScope{project: project, lock: lock}]; trie != nil && !yield(trie) {
				return
			}
		}
	}
}

func (s *waitlists) repeatWaitlist(c *Consumer) *waitlist {
	scope := waitlistScope{project: c.Stamp.Project, lock: true}
	l := &waitlist{waitlistScope: scope, pattern: c.Pattern + " repeated", repeat: true}
	s.repeats[l] = c
	return l
}

// attach makes a consumer belong to a waitlist until it is answered, even while it is in an entry.
func (s *waitlists) attach(c *Consumer, l *waitlist) {
	c.waitlist = l
	l.consumerCount++
	if l.idle != nil {
		s.idle.Remove(l.idle)
		l.idle = nil
	}
}

func (s *waitlists) detach(c *Consumer) {
	l := c.waitlist
	c.waitlist = nil
	l.consumerCount--
	switch {
	case l.consumerCount > 0:
	case l.repeat:
		delete(s.repeats, l)
	case l.literal:
		s.forget(l)
	default:
		l.idle = s.idle.PushBack(l)
		if s.idle.Len() > maxIdleWaitlists {
			s.forget(s.idle.Remove(s.idle.Front()).(*waitlist))
		}
	}
}

func (s *waitlists) forget(l *waitlist) {
	for priority, r := range l.rotations {
		if r != nil {
			s.candidates -= len(r.current) + len(r.next)
			l.rotations[priority] = nil
		}
	}
	trie := s.projects[l.waitlistScope]
	trie.Delete(l.pattern)
	if trie.Len() == 0 {
		delete(s.projects, l.waitlistScope)
	}
}

// join puts a consumer in its waitlist, at the place that its arrival gives it.
func (s *waitlists) join(c *Consumer) {
	l := c.waitlist
	at := slices.IndexFunc(l.waiting, func(r nodeList) bool { return r.memory == c.Memory })
	if at < 0 {
		at = len(l.waiting)
		l.waiting = append(l.waiting, nodeList{memory: c.Memory, consumers: list.New()})
	}
	consumers := l.waiting[at].consumers
	if last := consumers.Back(); last == nil || last.Value.(*Consumer).arrival < c.arrival {
		c.element = consumers.PushBack(c)
	} else {
		next := consumers.Front()
		for next.Value.(*Consumer).arrival < c.arrival {
			next = next.Next()
		}
		c.element = consumers.InsertBefore(c, next)
	}
	s.markDirty(l)
}

// leave undoes join. The consumer stays attached.
func (l *waitlist) leave(c *Consumer) {
	if c.element == nil {
		return
	}
	at := slices.IndexFunc(l.waiting, func(r nodeList) bool { return r.memory == c.Memory })
	l.waiting[at].consumers.Remove(c.element)
	if l.waiting[at].consumers.Len() == 0 {
		l.waiting = slices.Delete(l.waiting, at, at+1)
	}
	c.element = nil
}

// heads returns each node's first consumer, the longest-waiting first.
func (l *waitlist) heads() []*Consumer {
	heads := make([]*Consumer, len(l.waiting))
	for i, r := range l.waiting {
		heads[i] = r.consumers.Front().Value.(*Consumer)
	}
	slices.SortFunc(heads, func(a, b *Consumer) int { return cmp.Compare(a.arrival, b.arrival) })
	return heads
}

func (s *waitlists) markDirty(l *waitlist) {
	if !l.dirty && len(l.waiting) > 0 {
		l.dirty = true
		s.dirty = append(s.dirty, l)
	}
}

func (s *waitlists) waitForMemory(l *waitlist) {
	if !l.needsMemory {
		l.needsMemory = true
		s.needMemory = append(s.needMemory, l)
	}
}

func (s *waitlists) requestSearch(l *waitlist) {
	if !l.needsSearch {
		l.needsSearch = true
		s.needSearch = append(s.needSearch, l)
	}
}

// memoryFreed is called when any node's memory budget has got bytes back.
func (s *waitlists) memoryFreed() {
	for _, l := range s.needMemory {
		l.needsMemory = false
		s.markDirty(l)
	}
	s.needMemory = nil
}

// noteAvailable tells the waitlists of a queue that it may have messages for them, of at most the given priority.
func (s *waitlists) noteAvailable(name queueName, priority int) {
	for trie := range s.tries(name.project) {
		trie.Match(name.subject, func(l *waitlist) {
			s.addToNextRound(l, pick{subject: name.subject, priority: priority})
			s.markDirty(l)
		})
	}
}

// awaited reports whether anyone waits for a queue.
func (s *waitlists) awaited(name queueName) (awaited bool) {
	for trie := range s.tries(name.project) {
		trie.Match(name.subject, func(l *waitlist) { awaited = awaited || len(l.waiting) > 0 })
	}
	return awaited
}

// noteOffers wakes the waitlists that a command may have given something to hand out.
func (s *waitlists) noteOffers(effects *state.Effects) {
	for _, offer := range effects.Offers {
		s.noteAvailable(queueName{project: effects.Project, subject: offer.Subject}, offer.Priority)
	}
	if effects.RulesPattern == "" {
		return
	}
	for trie := range s.tries(effects.Project) {
		for pattern, l := range trie.All() {
			if subject.Overlap(pattern, effects.RulesPattern) {
				l.needsRescan = true
				s.markDirty(l)
			}
		}
	}
}

// consumers returns every consumer that has not been answered, and perhaps some that have.
func (s *waitlists) consumers() []*Consumer {
	all := slices.Concat(s.arrived, s.expired)
	for _, c := range s.repeats {
		all = append(all, c)
	}
	for _, trie := range s.projects {
		for _, l := range trie.All() {
			for _, r := range l.waiting {
				for e := r.consumers.Front(); e != nil; e = e.Next() {
					all = append(all, e.Value.(*Consumer))
				}
			}
		}
	}
	return all
}
