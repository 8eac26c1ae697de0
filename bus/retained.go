package bus

import (
	"context"
	"time"

	"github.com/busq/busq/log/problem"
)

// updateBatch is how many values share one wake-up of each subscriber.
const updateBatch = 128

var errValuesLost = problem.Refuse(problem.CodeSubscriptionGone,
	"this node fell behind, so the subscription missed values; subscribe again to get the latest")

// A ValueSource reads the values of the queues that retain, from this node's copy of the state.
type ValueSource interface {
	// LastOrder returns an Order that is no lower than that of any value which the project has stored, and lower than
	// that of any which it will store. Each later value is given to Update if HearsValues was true before this call.
	LastOrder(ctx context.Context, project string) (uint64, error)
	// ReadValues visits the stored values under a pattern that come after a position, until visit returns false or it
	// has done a bounded amount of work. It returns the position to go on from, and whether there is more to read.
	ReadValues(ctx context.Context, project, pattern string, after ValuePosition, visit ValueVisitor) (ValuePosition, bool, error)
}

// A ValueVisitor takes one value, and returns whether it wants another.
type ValueVisitor = func(value Pushed, pushedAt time.Time) bool

// A ValuePosition is a place among a project's values, which are sorted by Subject and then by Order. The zero value is
// before all of them.
type ValuePosition struct {
	Subject string
	Order   uint64
}

func (p *ValuePosition) before(other *ValuePosition) bool {
	return p.Subject < other.Subject || p.Subject == other.Subject && p.Order < other.Order
}

// SetValueSource must be called before the first subscription with Retained is made.
func (b *Bus) SetValueSource(source ValueSource) { b.values = source }

// HearsValues reports whether a subscription on this node would hear a change to a queue's values.
func (b *Bus) HearsValues(project, subject string) bool {
	return b.anyoneHears(kindValue, project, subject)
}

// Update gives the changes to a project's retained values, in order, to the subscriptions on this node.
func (b *Bus) Update(project string, values []Pushed) {
	shared := newSharedFields(project, 0)
	bySubscription := map[*subscription][]*bufferedMessage{}
	var matched []*destination
	for i := range values {
		value := &values[i]
		m := value.message()
		if i == 0 || value.Subject != values[i-1].Subject {
			matched = b.match(matched[:0], kindValue, project, &m)
		}
		buffered := &bufferedMessage{fields: m.encode(shared), value: value.position()}
		for _, d := range matched {
			if d.local.hearsValue(value) {
				bySubscription[d.local] = append(bySubscription[d.local], buffered)
			}
		}
		if i+1 == len(values) || (i+1)%updateBatch == 0 {
			for s, messages := range bySubscription {
				s.offer(messages)
			}
			clear(bySubscription)
			b.shed()
		}
	}
}

// EndRetained ends a project's subscriptions with Retained on this node, because they may have missed values. An empty
// project means every project.
func (b *Bus) EndRetained(project string) {
	for _, s := range b.subscriptions() {
		if s.destination.Retained && (project == "" || project == s.destination.project) {
			s.end(errValuesLost)
		}
	}
}
