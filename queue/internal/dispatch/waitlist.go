package dispatch

import (
	"cmp"
	"container/list"
	"iter"
	"slices"

	"github.com/busq/busq/bus/subject"
	"github.com/busq/busq/queue/internal/room"
	"github.com/busq/busq/queue/state"
)

// maxIdleLines bounds the patterns that are remembered with nobody waiting. One that is forgotten is searched
// again, and starts from its first queue.
const maxIdleLines = 10_000

// A line is the takes or the locks of one pattern, first come first.
//
// No wake-up is lost, because a line that has a consumer and might have a message for it is always stirred, queued,
// starved or searched, and every command reports the queues that it leaves with something to hand out.
type line struct {
	lineSet
	pattern string
	literal bool
	// A repeat line holds one lock whose key has been answered before.
	repeat bool
	// A wildcard has a rotation for each priority in use. unseen means that all are to be searched afresh.
	rotations [state.Priorities]*rotation
	unseen    bool

	// waiting has a list for each node's room, so that a full node holds up no other's callers.
	waiting []roomList
	// attached counts its consumers, in line or not.
	attached int
	idle     *list.Element
	// lastAverage is the size of a message in its last answer.
	lastAverage int

	stirred, queued, starved, searched bool
}

type roomList struct {
	room      *room.Room
	consumers *list.List
}

// Takes and locks stand apart, since max_locked holds up only the locks.
type lineSet struct {
	project string
	lock    bool
}

type lineTrie = subject.Trie[*line]

// lines is all that is known of consumers.
type lines struct {
	projects map[lineSet]*lineTrie
	repeats  map[*line]*Consumer
	idle     *list.List
	byKey    map[keyName]*Consumer
	arrivals uint64
	// candidates counts the subjects in all rotations.
	candidates int

	arrived, finals []*Consumer
	// A stirred line is to be looked at, a queued one waits its turn, a starved one waits for room, and a searched
	// one has queues that nobody has looked at yet.
	stirred, starved, searched []*line
	queued                     fairQueue[*line]
}

func (s *lines) lineFor(c *Consumer) *line {
	set := lineSet{c.Stamp.Project, c.Lease > 0 || c.Declared}
	trie := s.projects[set]
	if trie == nil {
		trie = new(lineTrie)
		s.projects[set] = trie
	}
	l, exists := trie.Get(c.Pattern)
	if !exists {
		l = &line{lineSet: set, pattern: c.Pattern, literal: subject.IsLiteral(c.Pattern), unseen: true}
		trie.Set(c.Pattern, l)
	}
	return l
}

// tries yields a project's takes and locks, if it has any.
func (s *lines) tries(project string) iter.Seq[*lineTrie] {
	return func(yield func(*lineTrie) bool) {
		for _, lock := range [...]bool{true, false} {
			if trie := s.projects[lineSet{project, lock}]; trie != nil && !yield(trie) {
				return
			}
		}
	}
}

func (s *lines) repeatLine(c *Consumer) *line {
	l := &line{lineSet: lineSet{c.Stamp.Project, true}, pattern: c.Pattern + " repeated", repeat: true}
	if s.repeats == nil {
		s.repeats = map[*line]*Consumer{}
	}
	s.repeats[l] = c
	return l
}

func (s *lines) attach(c *Consumer, l *line) {
	if c.line, l.attached = l, l.attached+1; l.idle != nil {
		s.idle.Remove(l.idle)
		l.idle = nil
	}
}

func (s *lines) detach(c *Consumer) {
	l := c.line
	switch c.line, l.attached = nil, l.attached-1; {
	case l.attached > 0:
	case l.repeat:
		delete(s.repeats, l)
	case l.literal:
		s.forget(l)
	default:
		if l.idle = s.idle.PushBack(l); s.idle.Len() > maxIdleLines {
			s.forget(s.idle.Remove(s.idle.Front()).(*line))
		}
	}
}

func (s *lines) forget(l *line) {
	for priority, r := range l.rotations {
		if r != nil {
			s.candidates, l.rotations[priority] = s.candidates-len(r.now)-len(r.next), nil
		}
	}
	trie := s.projects[l.lineSet]
	if trie.Delete(l.pattern); trie.Len() == 0 {
		delete(s.projects, l.lineSet)
	}
}

// join puts a consumer in its line, at the place that its arrival gives it.
func (s *lines) join(c *Consumer) {
	l := c.line
	at := slices.IndexFunc(l.waiting, func(r roomList) bool { return r.room == c.Room })
	if at < 0 {
		at, l.waiting = len(l.waiting), append(l.waiting, roomList{c.Room, list.New()})
	}
	consumers := l.waiting[at].consumers
	if last := consumers.Back(); last == nil || last.Value.(*Consumer).arrival < c.arrival {
		c.place = consumers.PushBack(c)
	} else {
		next := consumers.Front()
		for next.Value.(*Consumer).arrival < c.arrival {
			next = next.Next()
		}
		c.place = consumers.InsertBefore(c, next)
	}
	s.stir(l)
}

func (l *line) leave(c *Consumer) {
	if c.place == nil {
		return
	}
	at := slices.IndexFunc(l.waiting, func(r roomList) bool { return r.room == c.Room })
	if l.waiting[at].consumers.Remove(c.place); l.waiting[at].consumers.Len() == 0 {
		l.waiting = slices.Delete(l.waiting, at, at+1)
	}
	c.place = nil
}

// heads returns each node's first consumer, the longest-waiting first.
func (l *line) heads() []*Consumer {
	heads := make([]*Consumer, len(l.waiting))
	for i, r := range l.waiting {
		heads[i] = r.consumers.Front().Value.(*Consumer)
	}
	slices.SortFunc(heads, func(a, b *Consumer) int { return cmp.Compare(a.arrival, b.arrival) })
	return heads
}

func (s *lines) stir(l *line) {
	if !l.stirred && len(l.waiting) > 0 {
		l.stirred, s.stirred = true, append(s.stirred, l)
	}
}

func (s *lines) starve(l *line) {
	if !l.starved {
		l.starved, s.starved = true, append(s.starved, l)
	}
}

func (s *lines) search(l *line) {
	if !l.searched {
		l.searched, s.searched = true, append(s.searched, l)
	}
}

// roomFreed is called when any room has got bytes back.
func (s *lines) roomFreed() {
	for _, l := range s.starved {
		l.starved = false
		s.stir(l)
	}
	s.starved = nil
}

// notify tells the lines of a queue that it may have something for them, of at most some priority.
func (s *lines) notify(name queueName, priority int) {
	for trie := range s.tries(name.project) {
		trie.Match(name.subject, func(l *line) {
			s.remember(l, pick{name.subject, priority})
			s.stir(l)
		})
	}
}

// awaited reports whether anyone stands in line for a queue.
func (s *lines) awaited(name queueName) (awaited bool) {
	for trie := range s.tries(name.project) {
		trie.Match(name.subject, func(l *line) { awaited = awaited || len(l.waiting) > 0 })
	}
	return awaited
}

func (s *lines) noteOffers(effects *state.Effects) {
	for _, offer := range effects.Offers {
		s.notify(queueName{effects.Project, offer.Subject}, offer.Priority)
	}
	if effects.RulesPattern == "" {
		return
	}
	for trie := range s.tries(effects.Project) {
		for pattern, l := range trie.All() {
			if subject.Overlap(pattern, effects.RulesPattern) {
				l.unseen = true
				s.stir(l)
			}
		}
	}
}

// consumers returns those that have not been answered, and some that have.
func (s *lines) consumers() []*Consumer {
	all := slices.Concat(s.arrived, s.finals)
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
