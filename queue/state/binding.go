package state

import (
	"cmp"
	"slices"
	"sync"

	"github.com/busq/busq/bus/subject"
	"github.com/busq/busq/log"
	"github.com/busq/busq/log/pack"
	"github.com/busq/busq/log/problem"
)

// MaxBindings bounds the bindings of one project, and maxBoundPatterns the total number of their patterns.
const (
	MaxBindings      = 10_000
	maxBoundPatterns = 50_000
)

// A Binding stores a copy, in the queue Subject, of each message that is pushed to a subject that matches From.
type Binding struct {
	Subject string
	From    []string
	// Skip leaves out a copy that the queue cannot take. Without it, the whole push is refused.
	Skip bool
	// By is the name of the token that made the binding.
	By string
	// AsOf is the position at which the binding got its patterns: it has copied every later push, and no earlier one under
	// these patterns. It is empty if that was before format 3.
	AsOf string `format:"3"`
}

// Fields lists the stored fields.
func (b *Binding) Fields(c *pack.Codec) {
	pack.String(c, &b.Subject)
	pack.List(c, &b.From, pack.String)
	pack.Bool(c, &b.Skip)
	pack.String(c, &b.By)
	if c.Since(3, b.AsOf != "") {
		pack.String(c, &b.AsOf)
	}
}

// within reports whether a token with these send and receive patterns could have made the binding.
func (b *Binding) within(send, receive subject.Limit) bool {
	return send.Allows(b.Subject) && !slices.ContainsFunc(b.From, func(pattern string) bool { return !receive.Allows(pattern) })
}

// A bindingRouter finds a project's bindings by pattern. Only the machine's goroutine changes it, but any may call match.
type bindingRouter struct {
	mutex           sync.RWMutex
	trie            subject.Trie[[]*Binding]
	count, patterns int
}

func (r *bindingRouter) add(b *Binding) {
	for _, pattern := range b.From {
		bindings, _ := r.trie.Get(pattern)
		r.trie.Set(pattern, append(bindings, b))
	}
	r.count++
	r.patterns += len(b.From)
}

func (r *bindingRouter) remove(b *Binding) {
	for _, pattern := range b.From {
		bindings, _ := r.trie.Get(pattern)
		bindings = slices.DeleteFunc(bindings, func(other *Binding) bool { return other.Subject == b.Subject })
		if len(bindings) == 0 {
			r.trie.Delete(pattern)
		} else {
			r.trie.Set(pattern, bindings)
		}
	}
	r.count--
	r.patterns -= len(b.From)
}

// match appends the bindings that copy a push to the given subject. It lists each once, sorted by the name of its queue.
// The router may be nil.
func (r *bindingRouter) match(found []*Binding, name string) []*Binding {
	if r == nil {
		return found
	}
	r.mutex.RLock()
	defer r.mutex.RUnlock()
	r.trie.Match(name, func(bindings []*Binding) { found = append(found, bindings...) })
	slices.SortFunc(found, func(a, b *Binding) int { return cmp.Compare(a.Subject, b.Subject) })
	return slices.DeleteFunc(slices.Compact(found), func(b *Binding) bool { return b.Subject == name })
}

// bindingsOf returns a project's router, or nil if the project has no bindings.
func (m *Machine) bindingsOf(project string) *bindingRouter {
	found, _ := m.bindings.Load(project)
	router, _ := found.(*bindingRouter)
	return router
}

func (m *Machine) loadBindings(stored log.Reader, project string) {
	router := new(bindingRouter)
	for _, value := range m.Read(stored, project, 0).matching(tableBinding, ">", "") {
		b := new(Binding)
		mustDecode(value, b)
		router.add(b)
	}
	m.bindings.Store(project, router)
}

// SetBinding makes, replaces or removes the binding of a queue.
type SetBinding struct {
	Binding Binding
	Remove  bool
	// Send and Receive are the caller's rights. It may replace or remove only a binding that it could have made.
	Send, Receive subject.Limit
}

func (*SetBinding) kind() commandKind { return kindSetBinding }

// Fields lists the fields in the log.
func (t *SetBinding) Fields(c *pack.Codec) {
	if c.Since(2, true) {
		t.Binding.Fields(c)
		pack.Bool(c, &t.Remove)
		limitField(c, &t.Send)
		limitField(c, &t.Receive)
	}
}

func (t *SetBinding) apply(s *step) {
	router := cmp.Or(s.bindingsOf(s.Project), new(bindingRouter))
	at := newKey(s.Project, tableBinding).text(t.Binding.Subject)
	var old Binding
	found := load(s.tx, at, &old)
	if found && !old.within(t.Send, t.Receive) {
		s.refuse(problem.CodeForbidden, "the binding of %q takes from a pattern that this token may not receive from", old.Subject)
		return
	}
	tooMany := !found && router.count >= MaxBindings || router.patterns-len(old.From)+len(t.Binding.From) > maxBoundPatterns
	if tooMany && !t.Remove {
		s.refuse(problem.CodeInvalidRequest,
			"a project has at most %d bindings, with %d patterns in all; delete one, or use wildcards",
			MaxBindings, maxBoundPatterns)
		return
	}
	router.mutex.Lock()
	defer router.mutex.Unlock()
	if found {
		router.remove(&old)
		s.tx.Delete(at)
	}
	if !t.Remove {
		binding := t.Binding
		binding.By = s.By
		binding.AsOf = old.AsOf
		if s.format3InForce() && !slices.Equal(binding.From, old.From) {
			binding.AsOf = s.project.positionOfStored()
		}
		router.add(&binding)
		s.put(s.tx, at, &binding)
	}
	s.project.hasBindings = router.count > 0
	if s.project.hasBindings {
		s.bindings.Store(s.Project, router)
	} else {
		s.bindings.Delete(s.Project)
	}
}

// Bindings is a page of bindings, sorted by subject.
type Bindings struct {
	Bindings []Binding
	// Next is the value of after that gives the following page. It is empty on the last page.
	Next string
}

// maxBindingPageBytes ends a page of long bindings early.
const maxBindingPageBytes = 1 << 20

// Bindings returns up to limit bindings whose subjects sort after a given one. It lists only those that a token with
// these send and receive patterns could have made.
func (v *View) Bindings(after string, limit int, send, receive subject.Limit) (page Bindings) {
	bytes := 0
	for _, value := range v.matching(tableBinding, ">", after) {
		var b Binding
		mustDecode(value, &b)
		if !b.within(send, receive) {
			continue
		}
		if len(page.Bindings) == limit || bytes > maxBindingPageBytes {
			page.Next = page.Bindings[len(page.Bindings)-1].Subject
			break
		}
		page.Bindings = append(page.Bindings, b)
		bytes += len(value)
	}
	return page
}
