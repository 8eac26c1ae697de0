package mqtt

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/busq/busq/bus/subject"
)

// MQTT's wildcards.
const (
	anyLevel  = "+"
	anyLevels = "#"
)

// A filter is the levels of an MQTT topic filter. A topic's levels are a filter that matches only that topic.
type filter []string

func (f filter) String() string { return strings.Join(f, "/") }

func parseFilter(text string) (filter, error) {
	if err := checkSendable(text); err != nil {
		return nil, err
	}
	f := filter(strings.Split(text, "/"))
	if f[0] == "$share" {
		return nil, errors.New("a shared subscription would lose a topic's order; leave out $share and its group")
	}
	for i, level := range f {
		switch {
		case level == anyLevels && i < len(f)-1:
			return nil, errors.New("'#' may only be the last level")
		case !isWildcard(level) && strings.ContainsAny(level, anyLevel+anyLevels):
			return nil, errors.New("'+' and '#' must each be a whole level")
		}
	}
	if err := subject.CheckPattern(f.pattern()); err != nil {
		return nil, fmt.Errorf("its topics would not fit in subjects: %w", err)
	}
	return f, nil
}

func isWildcard(level string) bool { return level == anyLevel || level == anyLevels }

// pattern returns the pattern of the subjects of the filter's topics. It leaves out one subject: the filter plant/# also
// matches the topic plant, but the pattern plant.> does not match the subject plant.
func (f filter) pattern() string {
	segments := make([]string, len(f))
	for i, level := range f {
		switch level {
		case anyLevel:
			segments[i] = "*"
		case anyLevels:
			segments[i] = ">"
		default:
			segments[i] = escapeLevel(level)
		}
	}
	return strings.Join(segments, ".")
}

// overlaps reports whether some topic matches both filters.
func (f filter) overlaps(other filter) bool {
	// A wildcard in the first level does not match a broker's own topics, which start with '$'.
	if strings.HasPrefix(f[0], "$") != strings.HasPrefix(other[0], "$") {
		return false
	}
	for i := 0; ; i++ {
		switch {
		case i < len(f) && f[i] == anyLevels, i < len(other) && other[i] == anyLevels:
			return true
		case i == len(f) || i == len(other):
			return len(f) == len(other)
		case f[i] != other[i] && f[i] != anyLevel && other[i] != anyLevel:
			return false
		}
	}
}

// cover returns the narrowest filter that matches every topic of two filters that overlap.
func (f filter) cover(other filter) filter {
	var both filter
	for i := range max(len(f), len(other)) {
		switch {
		case i == len(f) || i == len(other) || f[i] == anyLevels || other[i] == anyLevels:
			return append(both, anyLevels)
		case f[i] == other[i]:
			both = append(both, f[i])
		default:
			both = append(both, anyLevel)
		}
	}
	return both
}

type filters []filter

func (all filters) match(topic string) bool {
	return slices.ContainsFunc(all, filter(strings.Split(topic, "/")).overlaps)
}

// disjoint returns filters that match at least the same topics, and of which no two overlap. A broker may send a message
// once for each subscription that matches it, and nothing in the copies tells them from repeated publications.
func (all filters) disjoint() filters {
	var result filters
	for _, f := range all {
		for {
			i := slices.IndexFunc(result, f.overlaps)
			if i < 0 {
				break
			}
			f = f.cover(result[i])
			result = slices.Delete(result, i, i+1)
		}
		result = append(result, f)
	}
	return result
}

// texts returns the filters as MQTT writes them, sorted.
func (all filters) texts() []string {
	texts := make([]string, len(all))
	for i, f := range all {
		texts[i] = f.String()
	}
	slices.Sort(texts)
	return texts
}
