package state

import (
	"bytes"
	"iter"
	"strings"

	"github.com/busq/busq/bus/subject"
)

// matching yields the entries of a table keyed by subject that a pattern
// matches, from after one subject through another; either may be empty for no
// bound. It seeks past whole branches that cannot match.
func (v *View) matching(table byte, pattern, after, through string) iter.Seq2[string, []byte] {
	return func(yield func(string, []byte) bool) {
		literal := pattern
		if wildcard := strings.IndexAny(pattern, "*>"); wildcard >= 0 {
			literal = pattern[:wildcard]
		}
		at := func(name string) key { return newKey(v.name, table).text(name) }
		lower, upper := at(literal), at(literal).end()
		if start := at(after).tag(0); bytes.Compare(start, lower) > 0 {
			lower = start
		}
		if stop := at(through).tag(0); through != "" && bytes.Compare(stop, upper) < 0 {
			upper = stop
		}
		if bytes.Compare(lower, upper) >= 0 {
			return
		}
		it := v.stored.Range(lower, upper)
		defer it.Close()
		prefixLength := len(at(""))
		for ok := it.First(); ok; {
			name := string(it.Key()[prefixLength:])
			if !subject.Matches(pattern, name) {
				ok = it.SeekGE(at(nextCandidate(pattern, name)))
			} else if ok = yield(name, it.Value()); ok {
				ok = it.Next()
			}
		}
	}
}

// pastDot sorts just after '.', so "a/" is the first text past all of "a.".
const pastDot = "/"

// nextCandidate takes a subject that a pattern does not match, and returns text
// that sorts after it and no later than the next subject that could match.
func nextCandidate(pattern, name string) string {
	start := 0 // of the segment of name being compared
	for wanted := range strings.SplitSeq(pattern, ".") {
		if start > len(name) {
			break // too short, though its children may match
		}
		segment, _, _ := strings.Cut(name[start:], ".")
		if wanted != "*" && wanted != ">" && wanted != segment {
			switch target := name[:start] + wanted; {
			case name < target:
				return target
			case name < target+".": // '-' sorts before '.'
				return target + "."
			case start == 0:
				return "\xff"
			default:
				return name[:start-1] + pastDot
			}
		}
		start += len(segment) + 1
	}
	if start <= len(name) {
		return name[:start-1] + pastDot // too long, as are its siblings
	}
	return name + "\x00"
}
