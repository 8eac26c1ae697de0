package state

import (
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/busq/busq/bus/subject"
)

// The segments sort on both sides of the dot and are prefixes of each other.
func dotted(segments ...string) *rapid.Generator[string] {
	return rapid.Map(rapid.SliceOfN(rapid.SampledFrom(segments), 1, 3), func(s []string) string { return strings.Join(s, ".") })
}

// searchInSlices searches as the dispatcher does, a little at a time, until the search reaches the end.
func searchInSlices(v *View, pattern, after string, priority int) (found []string) {
	for {
		subjects, next := v.Search(pattern, after, priority, 2, 2)
		found = append(found, subjects...)
		if next == "" {
			return found
		}
		after = next
	}
}

func TestPatternScansFindWhatAPlainFilterDoes(t *testing.T) {
	names := dotted("a", "a-", "a-b", "a0", "b", "-")
	rapid.Check(t, func(t *rapid.T) {
		r := newRig(t)
		push := new(Push)
		stored := slices.Compact(slices.Sorted(slices.Values(rapid.SliceOfN(names, 20, 80).Draw(t, "queues"))))
		for _, name := range stored {
			push.Messages = append(push.Messages, Draft{Subject: name})
		}
		r.do(push)
		for range 10 {
			pattern := dotted("*", "a", "a-", "b").Draw(t, "pattern") + rapid.SampledFrom([]string{"", ".>"}).Draw(t, "tail")
			after := names.Draw(t, "after")
			want := slices.DeleteFunc(slices.Clone(stored), func(name string) bool { return !subject.Matches(pattern, name) })
			split, _ := slices.BinarySearch(want, after+"\x00")
			r.read(func(v *View) {
				var listed []string
				for _, q := range listAll(v, pattern, after, 1000).Queues {
					listed = append(listed, q.Subject)
				}
				if !slices.Equal(listed, want[split:]) {
					t.Fatalf("listed %v, want %v", listed, want[split:])
				}
				if found := searchInSlices(v, pattern, after, 0); !slices.Equal(found, want[split:]) {
					t.Fatalf("found %v, want %v", found, want[split:])
				}
			})
		}
	})
}
