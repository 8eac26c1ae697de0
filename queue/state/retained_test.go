package state

import (
	"fmt"
	"slices"
	"testing"
	"time"
)

// readValues returns all the values under a pattern, which it reads in pages of a given length.
func readValues(v *View, pattern string, pageLength int) (values []*Announcement) {
	var position ValuePosition
	for more := true; more; {
		position, more = v.Values(pattern, position, func(value *Announcement, _ int64) bool {
			values = append(values, value)
			return len(values)%pageLength != 0
		})
	}
	return values
}

func valueDraft(subject, entity string) Draft {
	return Draft{Subject: subject, Entity: entity, Content: Content{Payload: []byte("1")}}
}

func TestValuesAreReadOnceEachAcrossPagesAndPolicies(t *testing.T) {
	r := newRig(t)
	for pattern, retain := range map[string]bool{"a.>": true, "*.x": true, "a.off": false} {
		r.do(&SetPolicy{Policy: Policy{Pattern: pattern, Retain: new(retain)}})
	}
	want := []string{"a.x", "b.x"}
	pushed := []Draft{valueDraft("a.x", ""), valueDraft("b.x", ""), valueDraft("a.off", ""), valueDraft("b.y", "")}
	for i := range 2*maxValueQueues + 1 {
		pushed = append(pushed, valueDraft(fmt.Sprint("a.", i), ""), valueDraft("a.deep", fmt.Sprint(i)))
		want = append(want, fmt.Sprint("a.", i), "a.deep")
	}
	for batch := range slices.Chunk(pushed, 1000) {
		r.do(&Push{Messages: batch})
	}
	slices.Sort(want)
	for _, pageLength := range []int{700, len(want) + 1} {
		var got []string
		r.read(func(v *View) {
			for _, value := range readValues(v, ">", pageLength) {
				got = append(got, value.Subject)
			}
		})
		if !slices.Equal(got, want) {
			t.Errorf("pages of %d gave %d values, want %d", pageLength, len(got), len(want))
		}
	}
}

func TestSubscribersHearOfAValueThatGoesUnreplaced(t *testing.T) {
	push := func(r *rig, entity string) *Result { return r.do(&Push{Messages: []Draft{valueDraft("a", entity)}}) }
	lock := func(r *rig) []Receipt {
		return r.receipts(r.do(&HandOut{Subjects: []string{"a"}, Max: 1, Lease: time.Minute}).Messages)
	}
	for name, test := range map[string]struct {
		before, then func(r *rig)
		want         string
	}{
		"it expires": {
			then: func(r *rig) {
				r.do(&Push{Messages: []Draft{{Subject: "a", Entity: "e", Expiry: time.Second}}})
				r.advance(time.Second)
				r.tick()
			},
			want: "[a/e expired]",
		},
		"it is taken": {
			then: func(r *rig) {
				push(r, "")
				r.do(&HandOut{Subjects: []string{"a"}, Max: 1})
			},
			want: "[a/ taken]",
		},
		"it is deleted": {
			then: func(r *rig) { r.do(&Remove{Subject: "a", ID: push(r, "e").IDs[0]}) },
			want: "[a/e deleted]",
		},
		"its queue is purged": {
			then: func(r *rig) {
				push(r, "e")
				push(r, "f")
				r.do(&Purge{Subject: "a", States: AnyState})
			},
			want: "[a/e purged a/f purged]",
		},
		"it is replaced": {
			then: func(r *rig) {
				push(r, "e")
				push(r, "e")
			},
			want: "[]",
		},
		"it is deleted after it was replaced": {
			then: func(r *rig) {
				push(r, "e")
				receipts := lock(r)
				push(r, "e")
				r.do(&Push{Delete: receipts, Messages: []Draft{valueDraft("b", "")}})
			},
			want: "[]",
		},
		"one call deletes and replaces it": {
			then: func(r *rig) {
				push(r, "e")
				r.do(&Push{Delete: lock(r), Messages: []Draft{valueDraft("a", "e")}})
			},
			want: "[]",
		},
		"only the newest of those from before the policy is a value": {
			before: func(r *rig) {
				push(r, "")
				push(r, "")
			},
			then: func(r *rig) {
				r.do(&HandOut{Subjects: []string{"a"}, Max: 1})
				r.do(&Purge{Subject: "a", States: AnyState})
			},
			want: "[a/ purged]",
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			r.machine.HearsValues = func(string, string) bool { return true }
			if test.before != nil {
				test.before(r)
			}
			r.do(&SetPolicy{Policy: Policy{Pattern: "a", Retain: new(true)}})
			test.then(r)
			var heard []string
			for _, effects := range r.effects {
				for _, value := range effects.Values {
					if entity, _ := value.Rank(0); value.Removed != "" {
						heard = append(heard, value.Subject+"/"+entity, value.Removed)
					}
				}
			}
			if got := fmt.Sprint(heard); got != test.want {
				t.Errorf("subscribers heard %s, want %s", got, test.want)
			}
		})
	}
}
