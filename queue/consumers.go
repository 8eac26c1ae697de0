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
	"github.com/busq/busq/queue/state"
)

const (
	// consumerLifeMillis is how long a consumer is listed after its last call.
	consumerLifeMillis = 3_600_000
	// maxIdleConsumers bounds those with no call open. Past it, the one seen longest ago is forgotten.
	maxIdleConsumers = 50_000
)

// A Consumer is a token and a pattern that took or locked in the last hour.
type Consumer struct {
	By, Pattern string
	// Waiting counts its calls that are open, and LastSeen is in cluster time.
	Waiting  int
	LastSeen int64
}

// Consumers is a page of consumers, by pattern and then name.
type Consumers struct {
	Consumers []Consumer
	// Next is the following page's after, or empty.
	Next string
}

func (c *Consumer) cursor() string { return c.Pattern + " " + c.By }

// A consumerTable is the consumers that this node has served in one term as leader.
type consumerTable struct {
	mutex    sync.Mutex
	projects map[string]map[consumerName]*listedConsumer
	idle     list.List // of *listedConsumer, the one seen longest ago first
}

type consumerName struct{ by, pattern string }

type listedConsumer struct {
	Consumer
	project string
	idle    *list.Element
}

func newConsumerTable() *consumerTable {
	return &consumerTable{projects: map[string]map[consumerName]*listedConsumer{}}
}

func (r *consumerTable) enter(call *HandOutCall) *listedConsumer {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	name := consumerName{call.Name, call.Pattern}
	c := r.projects[call.Project][name]
	if c == nil {
		if r.projects[call.Project] == nil {
			r.projects[call.Project] = map[consumerName]*listedConsumer{}
		}
		// The call's strings may be slices of a large request.
		c = &listedConsumer{Consumer: Consumer{By: call.Name, Pattern: strings.Clone(call.Pattern)}, project: call.Project}
		r.projects[call.Project][consumerName{c.By, c.Pattern}] = c
	}
	if c.Waiting++; c.idle != nil {
		r.idle.Remove(c.idle)
		c.idle = nil
	}
	return c
}

func (r *consumerTable) leave(c *listedConsumer, now int64) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if c.Waiting, c.LastSeen = c.Waiting-1, now; c.Waiting == 0 {
		c.idle = r.idle.PushBack(c)
	}
	r.forget(now)
}

func (r *consumerTable) forget(now int64) {
	for r.idle.Len() > 0 {
		c := r.idle.Front().Value.(*listedConsumer)
		if r.idle.Len() <= maxIdleConsumers && now-c.LastSeen <= consumerLifeMillis {
			return
		}
		r.idle.Remove(c.idle)
		if delete(r.projects[c.project], consumerName{c.By, c.Pattern}); len(r.projects[c.project]) == 0 {
			delete(r.projects, c.project)
		}
	}
}

// of returns a project's consumers, in no order.
func (r *consumerTable) of(project string, now int64) []Consumer {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	r.forget(now)
	all := make([]Consumer, 0, len(r.projects[project]))
	for _, c := range r.projects[project] {
		if c.Waiting > 0 {
			c.LastSeen = now
		}
		all = append(all, c.Consumer)
	}
	return all
}

// Consumers returns a page of the consumers whose patterns overlap one. After an election the list starts empty.
func (s *Service) Consumers(ctx context.Context, caller Caller, pattern, after string, limit int) (Consumers, error) {
	q := query{Caller: caller, Subject: pattern, After: after, Max: limit}
	return checked(ctx, caller.as(mayCount).pattern(pattern).batch("max", limit), s.routes.consumers, q, 0)
}

func (s *Service) readConsumers(_ *state.View, q query) (page Consumers, _ *problem.Refusal) {
	compare := func(a, b Consumer) int { return cmp.Or(cmp.Compare(a.Pattern, b.Pattern), cmp.Compare(a.By, b.By)) }
	var last Consumer
	last.Pattern, last.By, _ = strings.Cut(q.After, " ")
	page.Consumers = slices.DeleteFunc(s.consumers.Load().of(q.Project, s.node.Now()), func(c Consumer) bool {
		return !subject.Overlap(c.Pattern, q.Subject) || compare(c, last) <= 0
	})
	if slices.SortFunc(page.Consumers, compare); len(page.Consumers) > q.Max {
		page = Consumers{slices.Clone(page.Consumers[:q.Max]), page.Consumers[q.Max-1].cursor()}
	}
	return page, nil
}

// Unconsumed counts, by project, the queues that have ready messages and no consumer. Only the leader knows any.
func (s *Service) Unconsumed() (counts map[string]int) {
	if !s.node.Leading() {
		return nil
	}
	var current string
	var patterns *subject.Trie[struct{}]
	s.node.View(func(stored log.Reader) {
		counts = s.machine.Unconsumed(stored, func(project, name string) (consumed bool) {
			if project != current {
				current, patterns = project, new(subject.Trie[struct{}])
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
