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

// maxIdleWaitlists bounds the patterns that are remembered with nobody waiting. One that is forgotten is searched
// again, and starts from its first queue.
const maxIdleWaitlists = 10_000

// A waitlist is the takes or the locks of one pattern, first come first.
//
// No wake-up is lost, because a waitlist that has a consumer and might have a message for it is always dirty, queued,
// or in need of room or a search, and every command reports the queues that it leaves with something to hand out.
type waitlist struct {
	waitlistScope
	pattern string
	literal bool
	// A repeat waitlist holds one lock whose key has been answered before.
	repeat bool
	// A wildcard has a rotation for each priority in use. needsRescan means that all are to be searched afresh.
	rotations   [state.Priorities]*rotation
	needsRescan bool

	// waiting has a list for each node's room, so that a full node holds up no other's callers.
	waiting []roomList
	// consumerCount counts its consumers, waiting or in an entry.
	consumerCount int
	idle          *list.Element
	// lastAverage is the size of a message in its last answer.
	lastAverage int

	dirty, queued, needsRoom, needsSearch bool
}

type roomList struct {
	room      *room.MemoryBudget
	consumers *list.List
}

// Takes and locks stand apart, since max_locked holds up only the locks.
type waitlistScope struct {
	project string
	lock    bool
}

type waitlistTrie = subject.Trie[*waitlist]

// waitlists is all that is known of consumers.
type waitlists struct {
	projects map[waitlistScope]*waitlistTrie
	repeats  map[*waitlist]*Consumer
	idle     *list.List
	byKey    map[keyName]*Consumer
	arrivals uint64
	// candidates counts the subjects in all rotations.
	candidates int

	arrived, expired []*Consumer
	// A dirty waitlist is to be looked at, and a queued one waits its turn. One that needs a search
	// has queues that nobody has looked at yet.
	dirty, needRoom, needSearch []*waitlist
	queued                      fairQueue[*waitlist]
}

func (s *waitlists) waitlistFor(c *Consumer) *waitlist {
	set := waitlistScope{c.Stamp.Project, c.Lease > 0 || c.Declared}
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

// tries yields a project's takes and locks, if it has any.
func (s *waitlists) tries(project string) iter.Seq[*waitlistTrie] {
	return func(yield func(*waitlistTrie) bool) {
		for _, lock := range [...]bool{true, false} {
			if trie := s.projects[waitlistScope{project, lock}]; trie != nil && !yield(trie) {
				return
			}
		}
	}
}

func (s *waitlists) repeatWaitlist(c *Consumer) *waitlist {
	l := &waitlist{waitlistScope: waitlistScope{c.Stamp.Project, true}, pattern: c.Pattern + " repeated", repeat: true}
	if s.repeats == nil {
		s.repeats = map[*waitlist]*Consumer{}
	}
	s.repeats[l] = c
	return l
}

func (s *waitlists) attach(c *Consumer, l *waitlist) {
	if c.waitlist, l.consumerCount = l, l.consumerCount+1; l.idle != nil {
		s.idle.Remove(l.idle)
		l.idle = nil
	}
}

func (s *waitlists) detach(c *Consumer) {
	l := c.waitlist
	switch c.waitlist, l.consumerCount = nil, l.consumerCount-1; {
	case l.consumerCount > 0:
	case l.repeat:
		delete(s.repeats, l)
	case l.literal:
		s.forget(l)
	default:
		if l.idle = s.idle.PushBack(l); s.idle.Len() > maxIdleWaitlists {
			s.forget(s.idle.Remove(s.idle.Front()).(*waitlist))
		}
	}
}

func (s *waitlists) forget(l *waitlist) {
	for priority, r := range l.rotations {
		if r != nil {
			s.candidates, l.rotations[priority] = s.candidates-len(r.current)-len(r.next), nil
		}
	}
	trie := s.projects[l.waitlistScope]
	if trie.Delete(l.pattern); trie.Len() == 0 {
		delete(s.projects, l.waitlistScope)
	}
}

// join puts a consumer in its waitlist, at the place that its arrival gives it.
func (s *waitlists) join(c *Consumer) {
	l := c.waitlist
	at := slices.IndexFunc(l.waiting, func(r roomList) bool { return r.room == c.Memory })
	if at < 0 {
		at, l.waiting = len(l.waiting), append(l.waiting, roomList{c.Memory, list.New()})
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

func (l *waitlist) leave(c *Consumer) {
	if c.element == nil {
		return
	}
	at := slices.IndexFunc(l.waiting, func(r roomList) bool { return r.room == c.Memory })
	if l.waiting[at].consumers.Remove(c.element); l.waiting[at].consumers.Len() == 0 {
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
		l.dirty, s.dirty = true, append(s.dirty, l)
	}
}

func (s *waitlists) waitForRoom(l *waitlist) {
	if !l.needsRoom {
		l.needsRoom, s.needRoom = true, append(s.needRoom, l)
	}
}

func (s *waitlists) requestSearch(l *waitlist) {
	if !l.needsSearch {
		l.needsSearch, s.needSearch = true, append(s.needSearch, l)
	}
}

// roomFreed is called when any room has got bytes back.
func (s *waitlists) roomFreed() {
	for _, l := range s.needRoom {
		l.needsRoom = false
		s.markDirty(l)
	}
	s.needRoom = nil
}

// noteAvailable tells the waitlists of a queue that it may have something for them, of at most some priority.
func (s *waitlists) noteAvailable(name queueName, priority int) {
	for trie := range s.tries(name.project) {
		trie.Match(name.subject, func(l *waitlist) {
			s.addToNextRound(l, pick{name.subject, priority})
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

func (s *waitlists) noteOffers(effects *state.Effects) {
	for _, offer := range effects.Offers {
		s.noteAvailable(queueName{effects.Project, offer.Subject}, offer.Priority)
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

// consumers returns those that have not been answered, and some that have.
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
