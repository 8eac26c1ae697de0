package bus

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"pgregory.net/rapid"

	"github.com/busq/busq/bus/subject"
)

func TestASubscriptionBelongsToItsToken(t *testing.T) {
	onCluster(t, func(t *testing.T, c cluster) {
		r := c[1].listen(t, plant, on("a"))
		stranger := plant
		stranger.TokenID = "stranger"
		for _, n := range c {
			_, err := n.Poll(t.Context(), stranger, r.id, Poll{Max: 1})
			for _, err := range []error{
				err, n.Resubscribe(t.Context(), stranger, r.id, nil), n.Unsubscribe(t.Context(), stranger, r.id),
				n.Unsubscribe(t.Context(), plant, "nonsense"),
				n.Unsubscribe(t.Context(), plant, c[2].newAddress(subscriptionPrefix)),
			} {
				same(t, codeOf(err), "subscription_gone")
			}
		}
		same(t, c[0].say("a", "1"), 1)
	})
}

func TestASubscriptionEndsWithItsToken(t *testing.T) {
	onCluster(t, func(t *testing.T, c cluster) {
		life, revoke := context.WithCancel(t.Context())
		id, err := c[1].Subscribe(t.Context(), life, plant, on("a"))
		same(t, err, nil)
		time.AfterFunc(time.Second, revoke)
		_, err = c[2].Poll(t.Context(), plant, id, Poll{Max: 1, Wait: time.Minute})
		same(t, codeOf(err), "unauthorized")
		synctest.Wait()
		same(t, c[0].say("a", "1"), 0)
	})
}

func TestASubscriptionEndsWhenNobodyPollsIt(t *testing.T) {
	onCluster(t, func(t *testing.T, c cluster) {
		c[0].listen(t, plant, on("a"))
		r := c[1].listen(t, plant, on("a"))
		r.poll(Poll{Max: 1, Wait: time.Minute})
		pass(idleLifetime - time.Millisecond)
		same(t, c[2].say("a", "1"), 1)
		pass(time.Millisecond)
		same(t, c[2].say("a", "1"), 0)
		_, err := r.try(t.Context(), 0)
		same(t, codeOf(err), "subscription_gone")
	})
}

func TestWithNoPatternsASubscriptionDrains(t *testing.T) {
	onCluster(t, func(t *testing.T, c cluster) {
		r := c[1].listen(t, plant, on("a"))
		c[0].say("a", "1")
		same(t, c[2].Resubscribe(t.Context(), plant, r.id, []string{}), nil)
		same(t, c[0].say("a", "2"), 0)
		same(t, r.heard(), []string{"1"})
	})
}

func TestASubscriptionIsAbsentOnlyIfACutPollDoesNotReturn(t *testing.T) {
	onCluster(t, func(t *testing.T, c cluster) {
		r := c[1].listen(t, plant, on("a")).through(c[2])
		presentAfter := func(d time.Duration) bool {
			pass(d)
			return c[0].List(plant)[0].Present
		}
		r.wait()()
		same(t, presentAfter(absentAfter-time.Millisecond), true)
		same(t, presentAfter(time.Millisecond), false)
		r.next()
		same(t, c[0].List(plant)[0].Present, true)
		same(t, presentAfter(5*absentAfter), true)

		cutLate := r.wait()
		r.poll(Poll{Max: 1})
		cutLate()
		same(t, presentAfter(5*absentAfter), true)

		c[2].Cut(plant, r.id)
		same(t, presentAfter(absentAfter), false)
	})
}

func TestSubscriptionsAreHeardAgainAfterAPartition(t *testing.T) {
	onCluster(t, func(t *testing.T, c cluster) {
		kept := c[1].listen(t, plant, on("kept"))
		deleted := c[1].listen(t, plant, on("deleted"))
		disconnect(c[0], c[1])
		same(t, []int{c[0].say("kept", "1"), c[2].say("kept", "2"), c[0].Stats().Peers}, []int{0, 1, 1})
		_, err := kept.through(c[0]).try(t.Context(), 0)
		same(t, codeOf(err), "unavailable")
		deleted.unsubscribe()
		for range 3 { // these need more than one frame
			c[1].listen(t, plant, on(numbers(0, maxEntriesPerFrame)...))
		}

		connect(c[0], c[1])
		same(t, []int{c[0].say("kept", "3"), c[0].say("deleted", "4"), c[0].say("7", "5")}, []int{1, 0, 3})
		same(t, c[0].Stats().Peers, 2)
		same(t, kept.heard(), []string{"2", "3"})

		c.restart(1)
		_, err = kept.try(t.Context(), 0)
		same(t, codeOf(err), "subscription_gone")
		same(t, c[0].say("kept", "6"), 0)
	})
}

func TestAListShowsOneProjectWithinTheCallersReach(t *testing.T) {
	onCluster(t, func(t *testing.T, c cluster) {
		colleague := Caller{Project: "plant", TokenID: "t3", Name: "panel", Receive: subject.Limit{"a.>"}}
		c[2].listen(t, plant, on("a.b", "b"))
		own := c[1].listen(t, colleague, Options{Name: "hmi", Patterns: []string{"a.*"}})
		c[0].listen(t, office, on("a.b"))
		shown := Listener{Options: Options{Name: "hmi", Patterns: []string{"a.*"}}, Node: "n2", By: "panel", Present: true}
		all := c[0].List(plant)
		same(t, []any{len(all), all[0], all[1].Node}, []any{2, shown, "n3"})
		shown.ID = own.id
		same(t, c[0].List(colleague), []Listener{shown})
	})
}

func TestAProjectLeavesHalfOfANodeToTheOthers(t *testing.T) {
	all := newQuotas()
	for _, q := range []*quota{all.subscriptions, all.patterns, all.requests} {
		for token := range 5 {
			same(t, q.acquire(owner{project: "plant", tokenID: fmt.Sprint(token)}, q.perNode/10), nil)
		}
		err := q.acquire(owner{project: "plant", tokenID: "another"}, 1)
		same(t, codeOf(err), "overloaded")
		same(t, strings.Contains(err.Error(), fmt.Sprintf("a project may have %d %s", q.perNode/2, q.noun)), true)
		same(t, q.acquire(office.owner(), q.perToken), nil)
		q.release(owner{project: "plant", tokenID: "0"}, 1)
		same(t, q.acquire(owner{project: "plant", tokenID: "another"}, 1), nil)
	}
}

func TestLimitsRefuseAndAreGivenBack(t *testing.T) {
	onCluster(t, func(t *testing.T, c cluster) {
		n := c[0]
		n.quotas.subscriptions.perToken = 2
		n.quotas.subscriptions.perNode = 3
		n.quotas.patterns.perToken = 4
		n.quotas.patterns.perNode = 6
		refused := func(err error, detail string) {
			t.Helper()
			if codeOf(err) != "overloaded" || !strings.Contains(err.Error(), detail) {
				t.Fatalf("got %v, want %q", err, detail)
			}
		}
		subscribe := func(caller Caller, patterns ...string) error {
			_, err := n.Subscribe(t.Context(), t.Context(), caller, on(patterns...))
			return err
		}
		r := n.listen(t, plant, on("a", "b", "c"))
		refused(subscribe(plant, "d", "e"), "a token may have 4 patterns")
		n.listen(t, plant, on("d"))
		refused(subscribe(plant, "e"), "a token may have 2 subscriptions")
		refused(c[1].Resubscribe(t.Context(), plant, r.id, numbers(0, 4)), "a token may have 4 patterns")
		refused(subscribe(office, "a", "b", "c"), "at most 6 patterns")
		n.listen(t, office, on("a"))
		refused(subscribe(office, "b"), "at most 3 subscriptions")
		r.unsubscribe()
		same(t, subscribe(office, "b", "c"), nil)

		n.quotas.requests.perToken = 1
		receiver := c[1].listen(t, plant, responder(""))
		first := n.ask()
		refused(n.ask()().err, "a token may have 1 pending requests")
		receiver.answer(Reply{Payload: []byte("1")})
		same(t, first().err, nil)
	})
}

// naiveMatch matches a subject as the manual says, with no trie.
func naiveMatch(pattern, name string) bool {
	want := strings.Split(pattern, ".")
	got := strings.Split(name, ".")
	if want[len(want)-1] == ">" && len(got) >= len(want) {
		want = want[:len(want)-1]
		got = got[:len(want)]
	}
	return slices.EqualFunc(want, got, func(w, g string) bool { return w == g || w == "*" })
}

func TestRoutingAgreesWithANaiveMatcherAsSubscriptionsComeAndGo(t *testing.T) {
	t.Parallel()
	dotted := func(segments ...string) *rapid.Generator[string] {
		return rapid.Map(rapid.SliceOfN(rapid.SampledFrom(segments), 1, 3), func(s []string) string {
			return strings.Join(s, ".")
		})
	}
	pattern := dotted("a", "b", "bc", "*", ">").Filter(func(p string) bool { return subject.CheckPattern(p) == nil })
	patterns := rapid.SliceOfN(pattern, 0, 3)
	nodes := rapid.IntRange(0, 2)
	callers := rapid.SampledFrom([]Caller{plant, office})
	type model struct {
		*reader
		Options
		home int
	}
	rapid.Check(t, func(r *rapid.T) {
		rapid.SyncTest(r, func(r *rapid.T) {
			c := newCluster(3)
			defer c.close()
			var live []*model
			for step := range rapid.IntRange(1, 40).Draw(r, "steps") {
				at := nodes.Draw(r, "node")
				switch action := rapid.IntRange(0, 9).Draw(r, "action"); {
				case action < 4 || len(live) == 0:
					options := Options{Patterns: patterns.Draw(r, "patterns"), Broadcasts: rapid.Bool().Draw(r, "broadcasts")}
					live = append(live, &model{
						reader: c[at].listen(t, callers.Draw(r, "caller"), options), Options: options, home: at,
					})
				case action == 4:
					live[0].through(c[at]).unsubscribe()
					live = live[1:]
				case action == 5:
					m := live[step%len(live)]
					m.Patterns = patterns.Draw(r, "patterns")
					same(t, c[at].Resubscribe(context.Background(), m.caller, m.id, m.Patterns), nil)
				case action == 6:
					c.restart(at)
					live = slices.DeleteFunc(live, func(m *model) bool { return m.home == at })
				}
				sent := Message{
					Subject:   dotted("a", "b", "bc").Draw(r, "subject"),
					Payload:   fmt.Append(nil, step),
					Broadcast: rapid.Bool().Draw(r, "broadcast"),
				}
				receivers := c[nodes.Draw(r, "sender")].Bus.Send(context.Background(), "plant", []Message{sent})[0]
				for _, m := range live {
					var want []string
					inScope := m.caller.Project == "plant" || sent.Broadcast && m.Broadcasts
					if inScope && slices.ContainsFunc(m.Patterns, func(p string) bool { return naiveMatch(p, sent.Subject) }) {
						want = []string{string(sent.Payload)}
						receivers--
					}
					if heard := m.through(c[at]).heard(); !slices.Equal(heard, want) {
						r.Fatalf("%v heard %v of %q, want %v", m.Patterns, heard, sent.Subject, want)
					}
				}
				if receivers != 0 {
					r.Fatalf("the count of receivers is off by %d", receivers)
				}
			}
		})
	})
}
