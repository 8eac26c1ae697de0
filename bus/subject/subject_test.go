package subject

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

// These state the grammar and the rule for matching a second time, as an independent check.
var (
	subjectGrammar = regexp.MustCompile(`^[\w-]+(\.[\w-]+){0,15}$`)
	patternGrammar = regexp.MustCompile(`^(([\w-]+|\*)\.){0,15}([\w-]+|\*|>)$`)
	projectGrammar = regexp.MustCompile(`^[\w-]+$`)
	toRegexp       = strings.NewReplacer(".", `\.`, "*", `[^.]+`, ">", `.+`)
)

func naiveMatcher(pattern string) func(subject string) bool {
	return regexp.MustCompile("^" + toRegexp.Replace(pattern) + "$").MatchString
}

func dotted(most int, segments ...string) *rapid.Generator[string] {
	return rapid.Map(rapid.SliceOfN(rapid.SampledFrom(segments), 1, most), func(s []string) string {
		return strings.Join(s, ".")
	})
}

var (
	subjects = dotted(4, "a", "b", "bc")
	patterns = dotted(3, "a", "b", "bc", "*", ">").Filter(patternGrammar.MatchString)
)

func TestARefusalNamesItsCause(t *testing.T) {
	const stray = "may only contain letters, digits, '_' and '-'"
	for _, test := range []struct {
		check      func(string) error
		text, want string
	}{
		{Check, "Motor Start", `subject "Motor Start": a segment ` + stray},
		{Check, "a.*", "wildcards are for receivers' patterns"},
		{Check, "", "it is empty"},
		{Check, strings.Repeat("a", 201), "201 bytes long"},
		{Check, strings.Repeat("a.", 16) + "a", "more than 16 segments"},
		{CheckPattern, "a.>.b", "only be the last segment"},
		{CheckPattern, "a..b", "a dot too many"},
		{CheckPattern, "a.*x", stray},
		{CheckPattern, "a b", stray},
		{CheckProject, "a.b", stray},
	} {
		if err := test.check(test.text); err == nil || !strings.Contains(err.Error(), test.want) {
			t.Errorf("%q gave %v, want %q", test.text, err, test.want)
		}
	}
}

func FuzzCheck(f *testing.F) {
	for _, seed := range []string{
		"a", "A-1._", "*.a.>", "a.", ".", ">.>", "é", "a\n", "\xff", strings.Repeat("a", 200), strings.Repeat("a.", 15) + ">",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		for grammar, err := range map[*regexp.Regexp]error{
			subjectGrammar: Check(text), patternGrammar: CheckPattern(text), projectGrammar: CheckProject(text),
		} {
			if (err == nil) != (len(text) <= MaxLength && grammar.MatchString(text)) {
				t.Fatalf("%q gave %v, against %s", text, err, grammar)
			}
		}
		if CheckPattern(text) == nil && IsLiteral(text) != (Check(text) == nil) {
			t.Fatalf("IsLiteral(%q) is %v", text, IsLiteral(text))
		}
	})
}

func TestAPatternContainsAnotherIfItMatchesAllItsSubjects(t *testing.T) {
	// These subjects tell any two patterns apart, because they are one segment longer and no pattern names z.
	all := []string{"a", "b", "bc", "z"}
	for i := 0; strings.Count(all[i], ".") < 3; i++ {
		all = append(all, all[i]+".a", all[i]+".b", all[i]+".bc", all[i]+".z")
	}
	rapid.Check(t, func(t *rapid.T) {
		outer := patterns.Draw(t, "outer")
		inner := patterns.Draw(t, "inner")
		inOuter := naiveMatcher(outer)
		inInner := naiveMatcher(inner)
		want := true
		for _, subject := range all {
			if Matches(outer, subject) != inOuter(subject) {
				t.Fatalf("Matches(%q, %q) is %v", outer, subject, !inOuter(subject))
			}
			want = want && (inOuter(subject) || !inInner(subject))
		}
		got := []bool{
			Contains(outer, inner), Limit{"other", outer}.Allows(inner), Limit(nil).Allows(inner), Limit{}.Allows(inner),
		}
		if !slices.Equal(got, []bool{want, want, true, false}) {
			t.Fatalf("%q in %q gave %v, want %v", inner, outer, got, want)
		}
	})
}
