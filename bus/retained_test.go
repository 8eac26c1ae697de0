package bus

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/busq/busq/bus/subject"
)

// A valueStore stands in for a node's state. It holds one value for each subject, whose payload is its Order.
type valueStore struct {
	mu        sync.Mutex
	orders    map[string]uint64
	lastOrder uint64
	// unsent has the changes that are stored, and that the bus has not been told of.
	unsent []Pushed
	// readTime is how long each call of ReadValues takes, and reads counts those calls.
	readTime time.Duration
	reads    int
}

func (v *valueStore) set(name string) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.orders == nil {
		v.orders = map[string]uint64{}
	}
	v.lastOrder++
	v.orders[name] = v.lastOrder
	v.unsent = append(v.unsent, v.value(name))
}

func (v *valueStore) remove(name string) {
	v.mu.Lock()
	defer v.mu.Unlock()
	delete(v.orders, name)
	v.unsent = append(v.unsent, Pushed{Subject: name, Retained: true, Removed: "deleted", Order: v.lastOrder + 1})
}

func (v *valueStore) value(name string) Pushed {
	return Pushed{Subject: name, Payload: fmt.Append(nil, v.orders[name]), Retained: true, Order: v.orders[name]}
}

func (v *valueStore) LastOrder(context.Context, string) (uint64, error) {
	v.mu.Lock()
	defer v.mu.Unlock()
	return v.lastOrder, nil
}

func (v *valueStore) ReadValues(
	_ context.Context, _, pattern string, after ValuePosition, visit ValueVisitor,
) (ValuePosition, bool, error) {
	time.Sleep(v.readTime)
	v.mu.Lock()
	defer v.mu.Unlock()
	v.reads++
	for _, name := range slices.Sorted(maps.Keys(v.orders)) {
		value := v.value(name)
		if !subject.Matches(pattern, name) || !after.before(value.position()) {
			continue
		}
		after = *value.position()
		if wantsMore := visit(value, time.Now()); !wantsMore {
			return after, true, nil
		}
	}
	return after, false, nil
}

// sendChanges tells the bus of the changes to the node's values.
func (n *node) sendChanges() {
	n.Update("plant", n.stored.unsent)
	n.stored.unsent = nil
}

// storeValues stores the values "<prefix>.00000" and so on, and returns their payloads.
func (n *node) storeValues(prefix string, count int) []string {
	for i := range count {
		n.stored.set(fmt.Sprintf("%s.%05d", prefix, i))
	}
	n.sendChanges()
	return numbers(int(n.stored.lastOrder)-count+1, int(n.stored.lastOrder)+1)
}

func retaining(patterns ...string) Options {
	return Options{Patterns: patterns, Queued: true, Retained: true}
}

// heardAll polls until nothing more arrives. It returns the payloads, and the number of messages that were dropped.
func (r *reader) heardAll() (payloads []string, dropped int) {
	r.t.Helper()
	for {
		batch := r.next()
		if len(batch.Messages) == 0 && batch.Dropped == 0 {
			return payloads, dropped
		}
		dropped += int(batch.Dropped)
		for _, m := range batch.Messages {
			payloads = append(payloads, string(fieldsOf(r.t, m)["payload"]))
		}
	}
}

func TestASubscriptionGetsMoreValuesThanItsBufferHolds(t *testing.T) {
	onCluster(t, func(t *testing.T, c cluster) {
		want := c[1].storeValues("a", maxBufferedMessages+2500)
		r := c[1].listen(t, plant, retaining("a.>", "a.00007")).through(c[2])
		c[0].say("a.news", `"live"`)
		got, dropped := r.heardAll()
		same(t, dropped, 0)
		same(t, len(got), len(want)+1)
		same(t, got[len(want)], `"live"`)
		same(t, slices.Equal(slices.Sorted(slices.Values(got[:len(want)])), slices.Sorted(slices.Values(want))), true)
	})
}

func TestLiveMessagesThatOverflowBehindTheValuesAreCounted(t *testing.T) {
	onCluster(t, func(t *testing.T, c cluster) {
		values := c[0].storeValues("a", 2*eagerValues)
		r := c[0].listen(t, plant, retaining("a.>"))
		c[0].sayAll("a.news", numbers(0, maxBufferedMessages+7))
		got, dropped := r.heardAll()
		same(t, dropped, 7)
		same(t, slices.Equal(got, append(values, numbers(7, maxBufferedMessages+7)...)), true)
	})
}

func TestAGainedPatternBringsOnlyTheValuesThatAreNew(t *testing.T) {
	onCluster(t, func(t *testing.T, c cluster) {
		known := c[1].storeValues("a", 2)
		gained := c[1].storeValues("b", 2)
		r := c[1].listen(t, plant, retaining("a.>"))
		same(t, r.heard(), known)
		same(t, c[2].Resubscribe(t.Context(), plant, r.id, []string{">"}), nil)
		same(t, r.heard(), gained)

		c[1].stored.remove("b.00000")
		c[1].sendChanges()
		notice := fieldsOf(t, r.next().Messages[0])
		same(t, fmt.Sprintf("%s %s %s", notice["subject"], notice["payload"], notice["removed"]), `"b.00000" null "deleted"`)
	})
}

func TestChangesOfPatternsWaitForTheirValuesToBeRead(t *testing.T) {
	onCluster(t, func(t *testing.T, c cluster) {
		c[0].storeValues("a", maxBufferedMessages)
		r := c[0].listen(t, plant, retaining("a.>"))
		for i := range maxBackfills - 1 {
			same(t, c[0].Resubscribe(t.Context(), plant, r.id, numbers(i, i+1)), nil)
		}
		same(t, codeOf(c[0].Resubscribe(t.Context(), plant, r.id, []string{"b"})), "overloaded")
		r.heardAll()
		same(t, c[0].Resubscribe(t.Context(), plant, r.id, []string{"b"}), nil)
	})
}

func TestScreensThatOpenTogetherShareTheReadingOfValues(t *testing.T) {
	onCluster(t, func(t *testing.T, c cluster) {
		const screens, pages = 200, 3
		n := c[0]
		n.storeValues("a", pages*maxPageValues-1)
		// Each read outlasts the time for which a subscription lives without a poll.
		n.stored.readTime = idleLifetime + time.Second
		var opening sync.WaitGroup
		for range screens {
			opening.Go(func() {
				r := &reader{via: n, caller: plant}
				id, err := n.Subscribe(t.Context(), t.Context(), plant, retaining("a.>"))
				r.id = id
				for err == nil && r.cursor < pages*maxPageValues-1 {
					_, err = r.try(t.Context(), 0)
				}
				if err != nil {
					t.Error(err)
				}
			})
		}
		opening.Wait()
		if n.stored.reads > 2*pages {
			t.Errorf("%d screens read %d pages", screens, n.stored.reads)
		}
	})
}

// The bus hears of changes late, subscriptions come and change their patterns, and they read more values than the
// first page. Each must still end with exactly what is stored, and never hear a value twice or an older after a newer.
func TestSubscribersEndWithTheStoredValuesWhateverTheTiming(t *testing.T) {
	t.Parallel()
	names := rapid.SampledFrom([]string{"a.x", "a.y", "b.x", "z.x", "z.y"})
	patterns := rapid.SampledFrom([]string{"a.>", "*.x", "z.y", "m.>", ">"})
	type screen struct {
		*reader
		patterns       []string
		shown, highest map[string]uint64
	}
	rapid.Check(t, func(r *rapid.T) {
		rapid.SyncTest(r, func(r *rapid.T) {
			n := newNode("n1")
			defer n.Close()
			n.storeValues("m", rapid.SampledFrom([]int{0, 0, eagerValues + 1}).Draw(r, "filler"))
			var screens []*screen
			read := func(s *screen, most int) int {
				batch := s.poll(Poll{After: s.cursor, Max: most, MaxBytes: maxBufferedBytes})
				s.cursor = batch.Cursor
				for _, m := range batch.Messages {
					var name string
					var order uint64
					_, _ = fmt.Sscanf(string(m.Fields), `"subject":%q,"payload":%d`, &name,
						&order) // a removal leaves order at zero
					if order != 0 && order <= s.highest[name] {
						r.Fatalf("%s was %d after %d", name, order, s.highest[name])
					}
					s.shown[name] = order
					s.highest[name] = max(s.highest[name], order)
				}
				return len(batch.Messages)
			}
			for step := range rapid.IntRange(1, 30).Draw(r, "steps") {
				switch action := rapid.IntRange(0, 7).Draw(r, "action"); {
				case action < 3:
					n.stored.set(names.Draw(r, "name"))
				case action == 3:
					n.stored.remove(names.Draw(r, "name"))
				case action == 4:
					n.sendChanges()
				case len(screens) < 2:
					s := &screen{
						patterns: []string{patterns.Draw(r, "pattern")}, shown: map[string]uint64{}, highest: map[string]uint64{},
					}
					s.reader = n.listen(t, plant, retaining(s.patterns...))
					screens = append(screens, s)
				case action == 5:
					s := screens[step%2]
					s.patterns = append(s.patterns, patterns.Draw(r, "pattern"))
					same(t, n.Resubscribe(context.Background(), plant, s.id, s.patterns), nil)
				default:
					read(screens[step%2], rapid.SampledFrom([]int{1, 1000}).Draw(r, "max"))
				}
			}
			n.sendChanges()
			for _, s := range screens {
				for arrived := 1; arrived > 0; {
					arrived = read(s, 1000)
				}
				want := maps.Clone(n.stored.orders)
				maps.DeleteFunc(want, func(name string, _ uint64) bool { return !matchesAny(s.patterns, name) })
				maps.DeleteFunc(s.shown, func(_ string, order uint64) bool { return order == 0 })
				if !maps.Equal(s.shown, want) {
					r.Fatalf("%v shows %v, want %v", s.patterns, s.shown, want)
				}
			}
		})
	})
}
