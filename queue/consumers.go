package queue

import (
	"cmp"
	"container/list"
	"context"
	"slices"
	"strings"
	"sync"

	"github.com/busq/busq/bus/subject"
	"github.com/busq/busq/log"
	"github.com/busq/busq/log/problem"
	"github.com/busq/busq/log/role"
	"github.com/busq/busq/queue/state"
)

const (
	// consumerLifeMillis is how long a consumer is listed after its last call.
	consumerLifeMillis = 3_600_000
	// maxIdleConsumers bounds the consumers that have no call open. Past it, the one seen longest ago is forgotten.
	maxIdleConsumers = 50_000
	// rememberedLocks bounds the locked messages that are remembered for one consumer.
	rememberedLocks = 8
)

// A Consumer is a token and a pattern that took or locked in the last hour.
type Consumer struct {
	By, Pattern string
	// Waiting counts its calls that are open, and LastSeen is in cluster time.
	Waiting  int
	LastSeen int64
	// LockedUntil is the last end of a lease that the consumer is known to hold, or zero.
	LockedUntil int64 `format:"3"`
	// Name is what the consumer calls itself, or empty.
	Name string `format:"3"`
	// locks are the first and the last message of each of its latest locks. Whether it is still at work on them is looked
	// up when consumers are listed, so that deleting or extending a lock costs nothing here.
	locks [rememberedLocks]givenLock
}

// A givenLock is one attempt at a message. The zero givenLock is none.
type givenLock struct {
	message uint64
	attempt uint32
}

func (c *Consumer) remember(m *state.Message) {
	copy(c.locks[1:], c.locks[:])
	c.locks[0] = givenLock{message: state.Sequence(m.ID), attempt: uint32(m.Attempts)}
}

// Consumers is a page of consumers, by pattern and then name.
type Consumers struct {
	Consumers []Consumer
	// Next is the following page's after, or empty.
	Next string
}

// cursor returns the consumer's place in the list. A token's name may hold spaces, so it comes last.
func (c *Consumer) cursor() string {
	if c.Name == "" {
		return c.Pattern + " " + c.By
	}
	return c.Pattern + "/" + c.Name + " " + c.By
}

// A consumerTable is the consumers that this node has served in one term as leader.
type consumerTable struct {
	mutex    sync.Mutex
	projects map[string]map[consumerName]*listedConsumer
	// idle lists each *listedConsumer that has no call open, the one seen longest ago first.
	idle list.List
}

type consumerName struct{ by, pattern, name string }

type listedConsumer struct {
	Consumer
	project string
	idle    *list.Element
}

func (c *Consumer) name() consumerName {
	return consumerName{by: c.By, pattern: c.Pattern, name: c.Name}
}

func newConsumerTable() *consumerTable {
	return &consumerTable{projects: map[string]map[consumerName]*listedConsumer{}}
}

func (t *consumerTable) enter(call *HandOutCall) *listedConsumer {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	name := consumerName{by: call.Name, pattern: call.Pattern, name: call.Consumer}
	c := t.projects[call.Project][name]
	if c == nil {
		if t.projects[call.Project] == nil {
			t.projects[call.Project] = map[consumerName]*listedConsumer{}
		}
		// The call's strings may be slices of a large request.
		consumer := Consumer{By: call.Name, Pattern: strings.Clone(call.Pattern), Name: strings.Clone(call.Consumer)}
		c = &listedConsumer{Consumer: consumer, project: call.Project}
		t.projects[call.Project][c.name()] = c
	}
	c.Waiting++
	if c.idle != nil {
		t.idle.Remove(c.idle)
		c.idle = nil
	}
	return c
}

// leave ends a consumer's call, which was given the messages in locked.
func (t *consumerTable) leave(c *listedConsumer, locked []state.Message, now int64) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	if len(locked) > 0 {
		c.remember(&locked[0])
	}
	if len(locked) > 1 {
		c.remember(&locked[len(locked)-1])
	}
	c.Waiting--
	c.LastSeen = now
	if c.Waiting == 0 {
		c.idle = t.idle.PushBack(c)
	}
	t.forget(now)
}

func (t *consumerTable) forget(now int64) {
	for t.idle.Len() > 0 {
		c := t.idle.Front().Value.(*listedConsumer)
		if t.idle.Len() <= maxIdleConsumers && now-c.LastSeen <= consumerLifeMillis {
			return
		}
		t.idle.Remove(c.idle)
		delete(t.projects[c.project], c.name())
		if len(t.projects[c.project]) == 0 {
			delete(t.projects, c.project)
		}
	}
}

// of returns a project's consumers, in no order.
func (t *consumerTable) of(project string, now int64) []Consumer {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	t.forget(now)
	all := make([]Consumer, 0, len(t.projects[project]))
	for _, c := range t.projects[project] {
		if c.Waiting > 0 {
			c.LastSeen = now
		}
		all = append(all, c.Consumer)
	}
	return all
}

type consumersQuery struct {
	Caller
	Pattern string `forwardedAs:"Subject"`
	After   string
	Max     int
}

// Consumers returns a page of the consumers whose patterns overlap the given one. After an election the list starts empty.
func (s *Service) Consumers(ctx context.Context, caller Caller, pattern, after string, limit int) (Consumers, error) {
	q := consumersQuery{Caller: caller, Pattern: pattern, After: after, Max: limit}
	return checked(ctx, caller.may(role.Count).pattern(pattern).batch("max", limit), s.routes.consumers, q, 0)
}

func compareConsumers(a, b Consumer) int {
	return cmp.Or(cmp.Compare(a.Pattern, b.Pattern), cmp.Compare(a.By, b.By), cmp.Compare(a.Name, b.Name))
}

func (s *Service) readConsumers(v *state.View, q consumersQuery) (Consumers, *problem.Refusal) {
	var last Consumer
	last.Pattern, last.By, _ = strings.Cut(q.After, " ")
	last.Pattern, last.Name, _ = strings.Cut(last.Pattern, "/")
	found := slices.DeleteFunc(s.consumers.Load().of(q.Project, s.node.Now()), func(c Consumer) bool {
		return !subject.Overlap(c.Pattern, q.Pattern) || compareConsumers(c, last) <= 0
	})
	slices.SortFunc(found, compareConsumers)
	var page Consumers
	if len(found) > q.Max {
		found = found[:q.Max]
		page.Next = found[q.Max-1].cursor()
	}
	page.Consumers = slices.Clone(found) // The answer must not keep the whole table's copy in memory.
	for i := range page.Consumers {
		c := &page.Consumers[i]
		for _, lock := range c.locks {
			if lock.message != 0 {
				c.LockedUntil = max(c.LockedUntil, v.LeaseEnd(lock.message, lock.attempt))
			}
		}
	}
	return page, nil
}

// Unconsumed counts, by project, the queues that have ready messages and no consumer. A follower returns nil.
func (s *Service) Unconsumed() (counts map[string]int) {
	if !s.node.Leading() {
		return nil
	}
	var current string
	var patterns *subject.Trie[struct{}]
	s.scanAllProjects(func(stored log.Reader) {
		counts = s.machine.Unconsumed(stored, func(project, name string) (consumed bool) {
			if project != current {
				current = project
				patterns = new(subject.Trie[struct{}])
				for _, c := range s.consumers.Load().of(project, s.node.Now()) {
					patterns.Set(c.Pattern, struct{}{})
				}
			}
			patterns.Match(name, func(struct{}) { consumed = true })
			return consumed
		})
	})
	return counts
}
