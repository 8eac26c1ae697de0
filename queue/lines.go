package queue

import (
	"container/list"

	"github.com/busq/busq/bus/subject"
)

// lines files waiting calls by project and pattern, in the bus's subject trie,
// first come first. Its owner locks it.
type lines struct {
	projects map[string]*subject.Trie[*list.List]
	length   int
}

// A place is one call's place in a line.
type place struct {
	project, pattern string
	line             *list.List
	element          *list.Element
}

func (l *lines) join(project, pattern string, call any) place {
	router := l.projects[project]
	if router == nil {
		if l.projects == nil {
			l.projects = map[string]*subject.Trie[*list.List]{}
		}
		router = new(subject.Trie[*list.List])
		l.projects[project] = router
	}
	line, exists := router.Get(pattern)
	if !exists {
		line = list.New()
		router.Set(pattern, line)
	}
	l.length++
	return place{project, pattern, line, line.PushBack(call)}
}

func (l *lines) leave(p place) {
	p.line.Remove(p.element)
	l.length--
	if p.line.Len() == 0 {
		router := l.projects[p.project]
		if router.Delete(p.pattern); router.Len() == 0 {
			delete(l.projects, p.project)
		}
	}
}

// matching visits the lines that wait for a subject. None is empty.
func (l *lines) matching(project, name string, visit func(*list.List)) {
	if router := l.projects[project]; router != nil {
		router.Match(name, visit)
	}
}

// all returns every call that waits in a project.
func (l *lines) all(project string) (calls []any) {
	if router := l.projects[project]; router != nil {
		for _, line := range router.All() {
			for e := line.Front(); e != nil; e = e.Next() {
				calls = append(calls, e.Value)
			}
		}
	}
	return calls
}

// signal wakes whoever waits on a channel with room for one, now or next.
func signal(woken chan struct{}) {
	select {
	case woken <- struct{}{}:
	default:
	}
}
