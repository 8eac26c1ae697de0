package queue

import (
	"container/list"
	"context"
	"sync"
	"time"

	"github.com/busq/busq/queue/state"
	"github.com/busq/busq/raft"
)

// followers are the readers that wait for the feed to grow.
type followers struct {
	mutex sync.Mutex
	lines lines
}

func (f *followers) follow(project, pattern string) (woken chan struct{}, stop func(), err error) {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	if f.lines.length >= maxWaiting {
		return nil, nil, raft.ErrOverloaded
	}
	woken = make(chan struct{}, 1)
	place := f.lines.join(project, pattern, woken)
	return woken, func() {
		f.mutex.Lock()
		defer f.mutex.Unlock()
		f.lines.leave(place)
	}, nil
}

func (f *followers) wake(project string, subjects []string) {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	for _, name := range subjects {
		f.lines.matching(project, name, func(line *list.List) {
			for e := line.Front(); e != nil; e = e.Next() {
				signal(e.Value.(chan struct{}))
			}
		})
	}
}

// serveFeed needs one barrier only: whatever it reads later is newer still.
func (s *Service) serveFeed(ctx context.Context, q query, wait time.Duration) (feed state.Events, err error) {
	woken, stop, err := s.followers.follow(q.Project, q.Subject)
	if err != nil {
		return feed, err
	}
	defer stop()
	timer := time.NewTimer(wait)
	defer timer.Stop()
	now, err := s.node.Barrier(ctx)
	for err == nil {
		var refusal *state.Refusal
		gap := feed.Gap
		s.view(q.Project, now, func(v *state.View) {
			feed, refusal = v.Feed(state.FeedQuery{Pattern: q.Subject, After: q.After, Since: q.Since, Max: q.Max})
		})
		feed.Gap = feed.Gap || gap
		if refusal != nil || len(feed.Events) > 0 || feed.Gap && !feed.More {
			return feed, refused(refusal)
		}
		if q.After = feed.Next; !feed.More {
			select {
			case <-woken:
			case <-timer.C:
				return feed, nil
			case <-ctx.Done():
			}
		}
		err = context.Cause(ctx)
	}
	return feed, err
}
