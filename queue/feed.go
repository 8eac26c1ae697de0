package queue

import (
	"context"
	"sync"
	"time"

	"github.com/busq/busq/bus/subject"
	"github.com/busq/busq/log/problem"
	"github.com/busq/busq/queue/state"
	"github.com/busq/busq/raft"
)

// maxFeedReaders bounds the readers that wait for the feed.
const maxFeedReaders = 100_000

// feedReaders are the readers that wait for the feed to grow.
type feedReaders struct {
	mutex    sync.Mutex
	projects map[string]*subject.Trie[*watch]
	count    int
}

// A watch is shared by the readers of one pattern.
type watch struct {
	readers int
	grown   chan struct{} // nil unless someone has asked for it since it last grew
}

// follow returns a channel that is closed once a matching subject gains history, and a function to call after that.
func (f *feedReaders) follow(project, pattern string) (grown <-chan struct{}, stop func(), err error) {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	if f.count >= maxFeedReaders {
		return nil, nil, raft.ErrOverloaded
	}
	trie := f.projects[project]
	if trie == nil {
		trie = new(subject.Trie[*watch])
		f.projects[project] = trie
	}
	w, exists := trie.Get(pattern)
	if !exists {
		w = new(watch)
		trie.Set(pattern, w)
	}
	if w.grown == nil {
		w.grown = make(chan struct{})
	}
	f.count, w.readers = f.count+1, w.readers+1
	return w.grown, func() {
		f.mutex.Lock()
		defer f.mutex.Unlock()
		if f.count, w.readers = f.count-1, w.readers-1; w.readers > 0 {
			return
		}
		if trie.Delete(pattern); trie.Len() == 0 {
			delete(f.projects, project)
		}
	}, nil
}

func (f *feedReaders) wake(project string, subjects []string) {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	trie := f.projects[project]
	if trie == nil {
		return
	}
	for _, name := range subjects {
		trie.Match(name, func(w *watch) {
			if w.grown != nil {
				close(w.grown)
				w.grown = nil
			}
		})
	}
}

// serveFeed reads a bounded stretch at a time, and at the feed's end waits for more. It needs one barrier only:
// whatever it reads later is newer still.
func (s *Service) serveFeed(ctx context.Context, q query, wait time.Duration) (feed state.Events, err error) {
	timer := time.NewTimer(wait)
	defer timer.Stop()
	now, err := s.node.Barrier(ctx)
	for done := false; err == nil && !done; q.After = feed.Next {
		grown, stop, refusal := s.feedReaders.follow(q.Project, q.Subject)
		if refusal != nil {
			return feed, refusal
		}
		gap := feed.Gap
		feed, _, err = read(ctx, s, q, now, readFeed, scanning)
		feed.Gap = feed.Gap || gap
		if done = err != nil || len(feed.Events) > 0 || feed.Gap && !feed.More; !done && !feed.More {
			select {
			case <-grown:
			case <-timer.C:
				done = true
			case <-ctx.Done():
				err = context.Cause(ctx)
			}
		}
		stop()
	}
	return feed, err
}

func readFeed(v *state.View, q query) (state.Events, *problem.Refusal) {
	return v.Feed(state.FeedQuery{Pattern: q.Subject, After: q.After, Since: q.Since, Max: q.Max})
}
