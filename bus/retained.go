package bus

import (
	"context"
	"slices"
	"time"

	"github.com/busq/busq/log/limits"
	"github.com/busq/busq/log/problem"
)

// MaxValues is the most retained values that a subscription can start with.
const MaxValues = maxBufferedMessages

var errValuesLost = problem.Refuse(problem.CodeSubscriptionGone, "this node fell behind, so the subscription missed values; subscribe again to get the latest")

// Values are what a subscription starts with.
type Values struct {
	// Patterns are the subscription's.
	Patterns []string
	// Through is no lower than the Order of any value that was read, and lower than that of any later one. Left counts
	// the values that were not added.
	Through uint64
	Left    int64

	project  string
	messages []*bufferedMessage
	bytes    int
}

// Add is false if there is no room for the value.
func (v *Values) Add(value Pushed, pushedAt time.Time) bool {
	fields := append(new(value.message("")).encode(sharedFieldsAt(v.project, pushedAt, 0)), `,"retained":true`...)
	// One that is omitted had to be read all the same.
	if v.bytes += max(len(fields), min(len(value.Payload), limits.MaxPayloadBytes)); v.bytes > maxBufferedBytes {
		return false
	}
	v.messages = append(v.messages, &bufferedMessage{fields: fields})
	return true
}

// SubscribeRetained is Subscribe for one that starts with the values that read gives, and then hears Update's.
// It hears those before read is called, so none falls between the two.
func (b *Bus) SubscribeRetained(ctx, life context.Context, caller Caller, options Options, read func(*Values) error) (string, error) {
	options.Retained = true
	s, err := b.subscribe(ctx, life, caller, options)
	if err != nil {
		return "", err
	}
	values := &Values{Patterns: distinct(options.Patterns), project: caller.Project}
	if err := read(values); err != nil {
		s.end(errSubscriptionGone)
		return "", err
	}
	s.startWith(values)
	b.shed()
	return s.route.id, nil
}

// startWith puts values before what the subscription has heard, and drops from that what they outdate.
func (s *subscription) startWith(values *Values) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.ended != nil {
		return
	}
	heard := slices.DeleteFunc(slices.Clone(s.buffer.messages), func(p *bufferedMessage) bool { return p.order != 0 && p.order <= values.Through })
	lost := s.buffer.removed
	s.buffer.trim(func(*bufferedMessage) bool { return true })
	s.buffer.removed, s.valuesThrough = lost+uint64(values.Left), values.Through
	s.buffer.add(values.messages...)
	s.buffer.add(heard...)
	s.bus.delivered.Add(uint64(len(values.messages)))
	s.bus.dropped.Add(uint64(values.Left))
	s.evict(func(*bufferedMessage) bool { return s.buffer.exceeds(maxBufferedMessages, maxBufferedBytes) })
}

// HearsValues reports whether a subscription on this node would hear a queue's values.
func (b *Bus) HearsValues(project, subject string) bool {
	return b.anyoneHears(updated, project, subject)
}

// Update gives a project's new retained values, in order, to the subscriptions on this node.
func (b *Bus) Update(project string, values []Pushed) {
	bySubscription, shared := map[*subscription][]*bufferedMessage{}, newSharedFields(project, 0)
	var matched []*route
	for i := range values {
		m := values[i].message("")
		if i == 0 || values[i].Subject != values[i-1].Subject {
			matched = b.match(matched[:0], updated, project, &m)
		}
		p := &bufferedMessage{fields: m.encode(shared), order: values[i].Order}
		for _, r := range matched {
			bySubscription[r.local] = append(bySubscription[r.local], p)
		}
		if i+1 == len(values) || i%updateBatch == updateBatch-1 {
			for s, messages := range bySubscription {
				s.offer(messages)
			}
			clear(bySubscription)
			b.shed()
		}
	}
}

// updateBatch is how many values share one wake-up of each subscriber.
const updateBatch = 128

// EndRetained ends the subscriptions on this node that may have missed values: one project's, or with none, all.
func (b *Bus) EndRetained(project string) {
	for _, s := range b.subscriptions() {
		if s.route.Retained && (project == "" || project == s.route.project) {
			s.end(errValuesLost)
		}
	}
}
