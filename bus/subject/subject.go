// Package subject is the grammar of subjects and patterns, and the trie that
// matches one against the other. It uses no clock, goroutine or network.
//
// Only the Check functions accept arbitrary text. The other functions expect text that
// has passed those checks.
package subject

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

// Limits on a subject or a pattern.
const (
	MaxLength   = 200
	MaxSegments = 16
)

// The wildcards.
const (
	anyOne  = "*"
	anyRest = ">"
)

var errBadCharacter = errors.New("a segment may only contain letters, digits, '_' and '-'")

// Check returns an error that says why text is not a subject, or nil if it is one.
func Check(text string) error { return describe("subject", text, check(text, false)) }

// CheckPattern returns an error that says why text is not a pattern, or nil if it is one.
func CheckPattern(text string) error { return describe("pattern", text, check(text, true)) }

// CheckProject returns an error unless text is a project's name, which is a subject of one segment.
func CheckProject(text string) error {
	if strings.ContainsAny(text, ".*>") {
		return describe("project", text, errBadCharacter)
	}
	return describe("project", text, check(text, false))
}

func describe(what, text string, fault error) error {
	if fault == nil {
		return nil
	}
	return fmt.Errorf("%s %.*q: %w", what, MaxLength, text, fault)
}

func check(text string, wildcards bool) error {
	switch {
	case text == "":
		return errors.New("it is empty")
	case len(text) > MaxLength:
		return fmt.Errorf("it is %d bytes long and the most is %d", len(text), MaxLength)
	case strings.Count(text, ".") >= MaxSegments:
		return fmt.Errorf("it has more than %d segments", MaxSegments)
	}
	afterAnyRest := false
	for segment := range strings.SplitSeq(text, ".") {
		wild := segment == anyOne || segment == anyRest
		switch {
		case afterAnyRest:
			return errors.New("'>' may only be the last segment")
		case segment == "":
			return errors.New("a segment is empty; look for a dot too many")
		case wild && !wildcards:
			return fmt.Errorf("%w; wildcards are for receivers' patterns", errBadCharacter)
		case !wild && strings.ContainsFunc(segment, badCharacter):
			return errBadCharacter
		}
		afterAnyRest = segment == anyRest
	}
	return nil
}

func badCharacter(r rune) bool {
	return (r < 'a' || r > 'z') && (r < 'A' || r > 'Z') && (r < '0' || r > '9') && r != '_' && r != '-'
}

// IsLiteral reports whether a pattern has no wildcard, and so is a subject.
func IsLiteral(pattern string) bool { return !strings.ContainsAny(pattern, anyOne+anyRest) }

// Matches reports whether a pattern matches a subject.
func Matches(pattern, subject string) bool { return Contains(pattern, subject) }

// Contains reports whether outer matches every subject that inner does.
func Contains(outer, inner string) bool {
	for outer != "" && inner != "" {
		var wide, narrow string
		wide, outer, _ = strings.Cut(outer, ".")
		narrow, inner, _ = strings.Cut(inner, ".")
		if wide == anyRest {
			return true
		}
		if wide != narrow && (wide != anyOne || narrow == anyRest) {
			return false
		}
	}
	return outer == inner
}

// A Limit confines a token to some patterns. A nil Limit allows everything, and an
// empty one allows nothing.
type Limit []string

// Allows reports whether a subject or a pattern lies wholly inside one of the
// limit's patterns.
func (l Limit) Allows(pattern string) bool {
	return l == nil || slices.ContainsFunc(l, func(outer string) bool { return Contains(outer, pattern) })
}

// Overlap reports whether some subject matches both patterns.
func Overlap(a, b string) bool {
	for a != "" && b != "" {
		var x, y string
		x, a, _ = strings.Cut(a, ".")
		y, b, _ = strings.Cut(b, ".")
		if x == anyRest || y == anyRest {
			return true
		}
		if x != y && x != anyOne && y != anyOne {
			return false
		}
	}
	return a == b
}

// Intersect returns the pattern of the subjects that match both patterns, or "" if there are none.
func Intersect(a, b string) string {
	if !Overlap(a, b) {
		return ""
	}
	x := strings.Split(a, ".")
	y := strings.Split(b, ".")
	for i := range x {
		switch {
		case x[i] == anyRest:
			return strings.Join(append(x[:i], y[i:]...), ".")
		case y[i] == anyRest:
			return strings.Join(x, ".")
		case x[i] == anyOne:
			x[i] = y[i]
		}
	}
	return strings.Join(x, ".")
}
