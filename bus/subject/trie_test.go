package subject

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestATrieAgreesWithAMapAndANaiveMatcher(t *testing.T) {
	// With the wildcards after every name, the most specific pattern sorts first.
	specific := strings.NewReplacer("*", "|", ">", "~")
	rapid.Check(t, func(t *rapid.T) {
		var trie Trie[string]
		model := map[string]string{}
		t.Repeat(map[string]func(*rapid.T){
			"set": func(t *rapid.T) {
				pattern := patterns.Draw(t, "pattern")
				trie.Set(pattern, pattern)
				model[pattern] = pattern
			},
			"delete": func(t *rapid.T) {
				pattern := patterns.Draw(t, "pattern")
				if value, found := trie.Get(pattern); value != model[pattern] || found != (value != "") {
					t.Fatalf("Get(%q) gave %q, %v", pattern, value, found)
				}
				trie.Delete(pattern)
				delete(model, pattern)
			},
			"match": func(t *rapid.T) {
				subject := subjects.Draw(t, "subject")
				var got, want []string
				trie.Match(subject, func(pattern string) { got = append(got, pattern) })
				for pattern := range model {
					if naiveMatcher(pattern)(subject) {
						want = append(want, pattern)
					}
				}
				slices.SortFunc(want, func(a, b string) int { return strings.Compare(specific.Replace(a), specific.Replace(b)) })
				if !slices.Equal(got, want) {
					t.Fatalf("%q matched %v, want %v", subject, got, want)
				}
			},
			"": func(t *rapid.T) {
				if got := maps.Collect(trie.All()); !maps.Equal(got, model) || trie.Len() != len(model) {
					t.Fatalf("the trie holds %d: %v, want %v", trie.Len(), got, model)
				}
			},
		})
		for pattern := range model {
			trie.Delete(pattern)
		}
		if len(trie.root.children) > 0 {
			t.Fatalf("an emptied trie keeps %v", trie.root.children)
		}
	})
}
