package heavy

// The loads with very many queues, subscribers or waiting calls.

import (
	"cmp"
	"context"
	"fmt"
	"net/url"
	"time"

	"github.com/busq/busq/api/wire"
	"github.com/busq/busq/bench/harness"
	"github.com/busq/busq/bench/harness/rest"
	"github.com/busq/busq/bench/load"
)

const (
	wideCount = 100_000
	// scanners is how many callers repeat a call whose cost must not grow with what it does not match.
	scanners = 8
	scanTime = 3 * time.Second
)

// subscribers pushes batches whose copies reach thousands of subscriptions, which nobody polls.
func subscribers(ctx context.Context, s *session) (step, error) {
	const (
		batch = 100
		pause = 200 * time.Millisecond
	)
	s.leftovers = make([]string, s.scaled(5000))
	err := each(ctx, smallCallers, len(s.leftovers), func(ctx context.Context, i int) error {
		var subscribed wire.Subscribed
		err := s.call(ctx, rest.Post("/v1/subscriptions", []byte(`{"patterns":["heavy.line.>"]}`)), &subscribed)
		s.leftovers[i] = "/v1/subscriptions/" + subscribed.ID
		return err
	})
	return func(ctx context.Context) (err error) {
		for left := s.lasting(scanTime); left > 0 && err == nil; left -= pause {
			s.noteFailure(s.fill(ctx, batch, spread("heavy.line.%d", batch)))
			err = harness.Sleep(ctx, pause)
		}
		return err
	}, err
}

func (s *session) fillDevices(ctx context.Context) error {
	count := s.scaled(wideCount)
	return s.fill(ctx, count, spread("heavy.dev.%d.cmd", count))
}

// scan has a few callers repeat a call, and reports its median.
func (s *session) scan(name string, call step) step {
	return func(ctx context.Context) error {
		latency := s.repeatedly(ctx, scanners, s.lasting(scanTime), func(ctx context.Context, _ int) error { return call(ctx) })
		s.report(Figure{Name: name, Unit: "ms", Value: latency.P50})
		return ctx.Err()
	}
}

func (s *session) emptyLocks(pattern string) step {
	return s.scan("an empty lock", func(ctx context.Context) error { return s.lockExactly(ctx, 0, pattern, "") })
}

// unmatchedLocks locks under a pattern that matches none of very many queues.
func unmatchedLocks(ctx context.Context, s *session) (step, error) {
	return s.emptyLocks("heavy.dev.*.status"), s.fillDevices(ctx)
}

// blockedLocks gives each ordered queue two messages, and locks the first.
func blockedLocks(ctx context.Context, s *session) (step, error) {
	const (
		pattern = "heavy.orders.*"
		policy  = "/v1/policies/heavy.orders.*"
	)
	queues := s.scaled(wideCount / 2)
	s.leftovers = []string{policy}
	if err := s.call(ctx, rest.Put(policy, []byte(`{"ordered":true}`)), nil); err != nil {
		return nil, err
	}
	err := s.fill(ctx, 2*queues, spread("heavy.orders.%d", queues))
	for left := queues; left > 0 && err == nil; {
		var count int
		count, err = s.lock(ctx, pattern, "max=1000")
		if err == nil && count == 0 {
			err = fmt.Errorf("%d of %d ordered queues handed out nothing", left, queues)
		}
		left -= count
	}
	return s.emptyLocks(pattern), err
}

// paging lists very many queues, page by page.
func paging(ctx context.Context, s *session) (step, error) {
	return func(ctx context.Context) error {
		s.timed("every page", func() error {
			listed, err := s.countQueues(ctx, "heavy.dev.>")
			return expectCount(err, "queues were listed", listed, s.scaled(wideCount))
		})
		return ctx.Err()
	}, s.fillDevices(ctx)
}

func (s *session) countQueues(ctx context.Context, pattern string) (int, error) {
	return s.countPages(ctx, "/v1/queues?max=1000&pattern="+url.QueryEscape(pattern))
}

// countPages counts the queues or the messages on all the pages of a list.
func (s *session) countPages(ctx context.Context, path string) (count int, _ error) {
	for after := ""; ; {
		var page struct {
			Queues   []struct{} `json:"queues"`
			Messages []struct{} `json:"messages"`
			Next     string     `json:"next"`
		}
		err := s.call(ctx, rest.Get(path+after), &page)
		count += len(page.Queues) + len(page.Messages)
		if err != nil || page.Next == "" {
			return count, err
		}
		after = "&after=" + url.QueryEscape(page.Next)
	}
}

// quietEvents reads the events of a pattern that has none, beside very many events of other queues.
func quietEvents(ctx context.Context, s *session) (step, error) {
	return s.scan("a call", func(ctx context.Context) error {
		return s.call(ctx, rest.Get("/v1/events?pattern=heavy.quiet.*"), nil)
	}), s.fillDevices(ctx)
}

// policyChanges keeps changing a policy that matches none of the waiting locks. Then each waiting lock gets its message.
func policyChanges(ctx context.Context, s *session) (step, error) {
	const (
		policy   = "/v1/policies/heavy.other"
		subjects = "heavy.waiting.%d"
		pause    = 50 * time.Millisecond
	)
	// The locks arrive over about a second, to stay within the listener's backlog.
	const arrivalGap = 500 * time.Microsecond
	s.leftovers = []string{policy}
	waiters := s.scaled(2000)
	s.background.Go(func() {
		s.atOnce(waiters, func(i int) error {
			err := harness.Sleep(ctx, time.Duration(i)*arrivalGap)
			for count := 0; count == 0 && err == nil; {
				count, err = s.lock(ctx, fmt.Sprintf(subjects, i), "wait=25s")
			}
			return err
		})
	})
	return func(ctx context.Context) (err error) {
		end := time.Now().Add(s.lasting(scanTime))
		for attempts := 1; err == nil && time.Now().Before(end); attempts++ {
			s.noteFailure(s.call(ctx, rest.Put(policy, fmt.Appendf(nil, `{"max_attempts":%d}`, attempts)), nil))
			err = harness.Sleep(ctx, pause)
		}
		err = cmp.Or(err, s.fill(ctx, waiters, spread(subjects, waiters)))
		if err == nil {
			s.timed("all served", func() error { s.background.Wait(); return nil })
		}
		return err
	}, harness.Sleep(ctx, 2*time.Duration(waiters)*arrivalGap)
}

// boundReplacements pushes again and again, with an entity and replace, to a subject that has the most bindings that one
// push may copy to.
func boundReplacements(ctx context.Context, s *session) (step, error) {
	const source = "heavy.source"
	bindings := s.scaled(9999)
	s.leftovers = make([]string, bindings)
	err := each(ctx, smallCallers, bindings, func(ctx context.Context, i int) error {
		s.leftovers[i] = fmt.Sprint("/v1/bindings/heavy.bound.", i)
		return s.call(ctx, rest.Put(s.leftovers[i], wire.BindingSpec{From: []string{source}}), nil)
	})
	if err != nil {
		return nil, err
	}
	stored := bindings + 1
	push := func(ctx context.Context) error {
		return s.push(ctx, "/v1/queues/"+source+"/messages?entity=e&if_waiting=replace", "", []byte("1"), stored)
	}
	return func(ctx context.Context) error {
		var times []float64
		end := time.Now().Add(s.lasting(2 * scanTime))
		for len(times) == 0 || time.Now().Before(end) {
			took, err := timeOf(func() error { return push(ctx) })
			if err != nil {
				return err
			}
			s.removed.Add(int64(stored))
			times = append(times, took)
		}
		s.report(Figure{Name: "a push", Unit: "ms", Value: load.Median(times)})
		return nil
	}, push(ctx)
}
