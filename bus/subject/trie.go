package subject

import (
	"iter"
	"maps"
	"slices"
	"strings"
)

// A Trie stores one value under each pattern, and finds the values whose patterns match a subject. The cost of that does
// not grow with the patterns that do not match. The zero value is empty. Readers may share a Trie while nobody writes.
type Trie[V any] struct {
	root   node[V]
	length int
}

type node[V any] struct {
	// The wildcards are children like any other, because no other segment can contain their characters.
	children map[string]*node[V]
	pattern  string // empty unless a value is stored here
	value    V
}

// Len returns the number of patterns.
func (t *Trie[V]) Len() int { return t.length }

// Get returns the value stored under exactly this pattern.
func (t *Trie[V]) Get(pattern string) (value V, found bool) {
	at := &t.root
	for segment := range strings.SplitSeq(pattern, ".") {
		at = at.children[segment]
		if at == nil {
			return value, false
		}
	}
	return at.value, at.pattern != ""
}

// Set stores a value, in place of any other under that pattern.
func (t *Trie[V]) Set(pattern string, value V) {
	at := &t.root
	for segment := range strings.SplitSeq(pattern, ".") {
		if at.children == nil {
			at.children = map[string]*node[V]{}
		}
		if at.children[segment] == nil {
			at.children[segment] = new(node[V])
		}
		at = at.children[segment]
	}
	if at.pattern == "" {
		t.length++
	}
	at.pattern = pattern
	at.value = value
}

// Delete removes a pattern, and the nodes that only it needed.
func (t *Trie[V]) Delete(pattern string) {
	if removed := t.root.remove(pattern); removed {
		t.length--
	}
}

func (n *node[V]) remove(path string) (removed bool) {
	if path == "" {
		removed = n.pattern != ""
		*n = node[V]{children: n.children}
		return removed
	}
	segment, rest, _ := strings.Cut(path, ".")
	child := n.children[segment]
	if child == nil {
		return false
	}
	removed = child.remove(rest)
	if child.pattern == "" && len(child.children) == 0 {
		delete(n.children, segment)
	}
	return removed
}

// Match visits the values whose patterns match a subject, the most specific
// first: from the left, a name beats '*', which beats '>'.
func (t *Trie[V]) Match(subject string, visit func(V)) { t.root.match(subject, visit) }

func (n *node[V]) match(path string, visit func(V)) {
	switch {
	case n == nil:
	case path != "":
		segment, rest, _ := strings.Cut(path, ".")
		n.children[segment].match(rest, visit)
		n.children[anyOne].match(rest, visit)
		n.children[anyRest].match("", visit)
	case n.pattern != "":
		visit(n.value)
	}
}

// All yields every pattern and its value, in an order that depends only on the patterns.
func (t *Trie[V]) All() iter.Seq2[string, V] {
	return func(yield func(string, V) bool) { t.root.walk(yield) }
}

func (n *node[V]) walk(yield func(string, V) bool) bool {
	if n.pattern != "" && !yield(n.pattern, n.value) {
		return false
	}
	for _, segment := range slices.Sorted(maps.Keys(n.children)) {
		if !n.children[segment].walk(yield) {
			return false
		}
	}
	return true
}
