package queue

import "sync"

// maxTurns bounds the patterns whose turn is remembered. One that is forgotten
// starts again from its first queue.
const maxTurns = 50_000

// turns remembers, for each pattern, the queue that was served last.
type turns struct {
	mutex     sync.Mutex
	byPattern map[queueName]*turn
}

type turn struct {
	mutex sync.Mutex
	last  string
}

// next lets one caller at a time choose the queues that follow the last one
// served, so that concurrent callers get different ones.
func (t *turns) next(project, pattern string, choose func(after string) []string) []string {
	current := t.of(queueName{project, pattern})
	current.mutex.Lock()
	defer current.mutex.Unlock()
	subjects := choose(current.last)
	if len(subjects) > 0 {
		current.last = subjects[len(subjects)-1]
	}
	return subjects
}

func (t *turns) of(pattern queueName) *turn {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	if current := t.byPattern[pattern]; current != nil {
		return current
	}
	if t.byPattern == nil {
		t.byPattern = map[queueName]*turn{}
	}
	for other := range t.byPattern {
		if len(t.byPattern) < maxTurns {
			break
		}
		delete(t.byPattern, other)
	}
	current := new(turn)
	t.byPattern[pattern] = current
	return current
}
