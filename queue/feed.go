package queue

import (
	"context"
	"sync"
	"time"

	"github.com/busq/busq/bus/subject"
	"github.com/busq/busq/log/problem"
	"github.com/busq/busq/log/role"
	"github.com/busq/busq/queue/state"
	"github.com/busq/busq/raft"
)

// A feedQuery is a state.FeedQuery with its caller.
type feedQuery struct {
	Caller
	Pattern string `forwardedAs:"Subject"`
	After   string
	Since   int64
	Max     int
}

func (q feedQuery) target() string { return q.Pattern }

// Feed returns the project's events, waiting up to wait for the first.
func (s *Service) Feed(ctx context.Context, caller Caller, feed state.FeedQuery, wait time.Duration) (state.Events, error) {
	k := caller.may(role.Manage).pattern(feed.Pattern).batch("max", feed.Max).wait(wait)
	q := feedQuery{Caller: caller, Pattern: feed.Pattern, After: feed.After, Since: feed.Since, Max: feed.Max}
	return checked(ctx, k, s.routes.feed, q, wait)
}

// serveFeed reads a bounded stretch of the feed at a time, and at its end waits for more. It needs only one barrier,
// because whatever it reads later is newer still.
func (s *Service) serveFeed(ctx context.Context, q feedQuery, wait time.Duration) (state.Events, error) {
	timer := time.NewTimer(wait)
	defer timer.Stop()
	now, err := s.node.Barrier(ctx)
	if err != nil {
		return state.Events{}, err
	}
	gap := false
	for {
		grown, stop, err := s.feedReaders.follow(q.Project, q.Pattern)
		if err != nil {
			return state.Events{}, err
		}
		feed, _, err := read(ctx, s, q, readFeed, readOptions{now: now, cost: scanning})
		gap = gap || feed.Gap
		feed.Gap = gap
		done := err != nil || len(feed.Events) > 0 || gap && !feed.More
		if !done && !feed.More {
			select {
			case <-grown:
			case <-timer.C:
				done = true
			case <-ctx.Done():
				done = true
				err = context.Cause(ctx)
			}
		}
		stop()
		if done {
			return feed, err
		}
		q.After = feed.Next
	}
}

func readFeed(v *state.View, q feedQuery) (state.Events, *problem.Refusal) {
	return v.Feed(state.FeedQuery{Pattern: q.Pattern, After: q.After, Since: q.Since, Max: q.Max})
}

// maxFeedReaders bounds the readers that wait for the feed.
const maxFeedReaders = 100_000

// feedReaders are the readers that wait for the feed to grow.
type feedReaders struct {
	mutex    sync.Mutex
	projects map[string]*subject.Trie[*feedWatch]
	count    int
}

// A feedWatch is shared by the readers of one pattern.
type feedWatch struct {
	readers int
	// grown is closed by the next matching event. It is nil until a reader asks for it again.
	grown chan struct{}
}

// follow returns a channel that is closed once a matching subject gains history. The reader calls stop when it has
// finished waiting.
func (f *feedReaders) follow(project, pattern string) (grown <-chan struct{}, stop func(), err error) {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	if f.count >= maxFeedReaders {
		return nil, nil, raft.ErrOverloaded
	}
	trie := f.projects[project]
	if trie == nil {
		trie = new(subject.Trie[*feedWatch])
		f.projects[project] = trie
	}
	watch, exists := trie.Get(pattern)
	if !exists {
		watch = new(feedWatch)
		trie.Set(pattern, watch)
	}
	if watch.grown == nil {
		watch.grown = make(chan struct{})
	}
	f.count++
	watch.readers++
	return watch.grown, func() { f.leave(project, pattern, watch) }, nil
}

func (f *feedReaders) leave(project, pattern string, watch *feedWatch) {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	f.count--
	watch.readers--
	if watch.readers > 0 {
		return
	}
	trie := f.projects[project]
	trie.Delete(pattern)
	if trie.Len() == 0 {
		delete(f.projects, project)
	}
}

// wake tells the readers of some subjects that those have gained history.
func (f *feedReaders) wake(project string, subjects []string) {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	trie := f.projects[project]
	if trie == nil {
		return
	}
	for _, name := range subjects {
		trie.Match(name, func(watch *feedWatch) {
			if watch.grown != nil {
				close(watch.grown)
				watch.grown = nil
			}
		})
	}
}
