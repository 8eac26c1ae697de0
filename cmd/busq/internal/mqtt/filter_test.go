package mqtt

import (
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestFiltersMatchAsMQTTSays(t *testing.T) {
	for pair, want := range map[string]bool{
		"a/# a": true, "a/# a/b/c": true, "a/+ a/": true, "+/+ /a": true, "$SYS/# $SYS/a": true, "# /": true,
		"a/+ a": false, "a/+ a/b/c": false, "# $SYS/a": false, "+/a $SYS/a": false, "a A": false, "a/+/# a": false,
	} {
		text, topic, _ := strings.Cut(pair, " ")
		f, err := parseFilter(text)
		if got := (filters{f}).match(topic); got != want || err != nil {
			t.Errorf("%s: got %v, %v", pair, got, err)
		}
	}
}

func TestDisjointFiltersMatchEachWantedTopicOnce(t *testing.T) {
	names := []string{"a", "b", "", "$c"}
	anyFilter := rapid.Custom(func(t *rapid.T) filter {
		levels := rapid.SliceOfN(rapid.SampledFrom(append([]string{anyLevel}, names...)), 0, 3).Draw(t, "levels")
		if len(levels) == 0 || rapid.Bool().Draw(t, "open") {
			return append(levels, anyLevels)
		}
		return levels
	})
	rapid.Check(t, func(t *rapid.T) {
		given := filters(rapid.SliceOfN(anyFilter, 1, 4).Draw(t, "filters"))
		for _, topic := range rapid.SliceOfN(rapid.SliceOfN(rapid.SampledFrom(names), 1, 4), 30, 30).Draw(t, "topics") {
			matches := 0
			for _, f := range given.disjoint() {
				if f.overlaps(topic) {
					matches++
				}
			}
			if matches > 1 || matches == 0 && given.match(strings.Join(topic, "/")) {
				t.Fatalf("%q matches %d of %q", topic, matches, given.disjoint().texts())
			}
		}
	})
}

func TestBadRoutesAreRefused(t *testing.T) {
	for cause, config := range map[string]Config{
		"it is empty":         {In: []string{""}},
		"last level":          {In: []string{"#/a"}},
		"a whole level":       {In: []string{"a+"}},
		"control characters":  {In: []string{"a\n"}},
		"shared subscription": {In: []string{"$share/g/a"}},
		"would not fit":       {In: []string{strings.Repeat("a/", 16) + "#"}},
		"hear itself":         {In: []string{"a/+"}, Out: []string{"a.>"}},
		"overlap":             {Out: []string{"a.*", "*.b"}},
		"a dot too many":      {Out: []string{"a."}},
	} {
		if _, err := newRoutes(config); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("%+v: got %v, want %q", config, err, cause)
		}
	}
}
