package state

import (
	"bytes"
	"iter"
	"slices"
	"strings"

	"github.com/busq/busq/bus/subject"
	"github.com/busq/busq/log"
)

// matching yields the entries of a table keyed by subject that a pattern matches, after a subject.
func (v *View) matching(table byte, pattern, after string) iter.Seq2[string, []byte] {
	return func(yield func(string, []byte) bool) {
		for name, at := range v.search(newKey(v.name, table), pattern, after) {
			if at != nil && !yield(name, at.Value()) {
				return
			}
		}
	}
}

// search goes through an index that is keyed by subject, starting after a given subject. It yields each subject that
// it meets, with the iterator if the pattern matches, and with nil otherwise. It skips whole branches that cannot match.
func (v *View) search(prefix key, pattern, after string) iter.Seq2[string, *log.Iter] {
	return func(yield func(string, *log.Iter) bool) {
		literal := pattern
		if wildcard := strings.IndexAny(pattern, "*>"); wildcard >= 0 {
			literal = pattern[:wildcard]
		}
		at := func(name string) key { return slices.Clip(prefix).text(name) }
		lower := at(literal)
		upper := at(literal).tag(0xff)
		if start := at(after).tag(0); bytes.Compare(start, lower) > 0 {
			lower = start
		}
		if bytes.Compare(lower, upper) >= 0 {
			return
		}
		it := v.stored.Range(lower, upper)
		defer it.Close()
		for ok := it.First(); ok; {
			name := string(it.Key()[len(prefix):])
			var match *log.Iter
			if subject.Matches(pattern, name) {
				match = it
			}
			if !yield(name, match) {
				return
			}
			if match != nil {
				ok = it.Next()
			} else {
				ok = it.SeekGE(at(nextCandidate(pattern, name)))
			}
		}
	}
}

// pastDot sorts just after '.', so "a/" is the first text past all of "a.".
const pastDot = "/"

// nextCandidate takes a subject that a pattern does not match, and returns text
// that sorts after it and no later than the next subject that could match.
func nextCandidate(pattern, name string) string {
	start := 0 // This is where the segment of name that is being compared begins.
	for wanted := range strings.SplitSeq(pattern, ".") {
		if start > len(name) {
			break // The name is too short, but its children may match.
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
		return name[:start-1] + pastDot // The name is too long, and so are its siblings.
	}
	return name + "\x00"
}
