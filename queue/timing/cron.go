package timing

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	cron "github.com/netresearch/go-cron"
)

// maxCronBytes bounds a cron line.
const maxCronBytes = 512

const cronSyntax = "five fields (minute 0-59, hour 0-23, day 1-31 or L, month 1-12, weekday 0-7), " +
	"or @hourly, @daily, @weekly, @monthly or @yearly"

var descriptors = map[string]string{
	"@yearly": "0 0 1 1 *", "@annually": "0 0 1 1 *", "@monthly": "0 0 1 * *", "@weekly": "0 0 * * 0",
	"@daily": "0 0 * * *", "@midnight": "0 0 * * *", "@hourly": "0 * * * *",
}

// With DowOrDom, a line that restricts both the day and the weekday is due when either matches, as in cron(8).
var cronParser = cron.MustNewParser(cron.Minute | cron.Hour | cron.Dom | cron.Month | cron.Dow | cron.DomL | cron.DowOrDom)

// A field describes one of the five parts of a cron line.
type field struct {
	name        string
	first, last int
	// words has the names of the values, from first on.
	words []string
}

// The positions of the fields in a line.
const (
	minute = iota
	hour
	day
	month
	weekday
)

// lastSunday is the other number for Sunday, which lets a range end with it.
const lastSunday = 7

var fields = [...]field{
	minute:  {name: "minute", first: 0, last: 59},
	hour:    {name: "hour", first: 0, last: 23},
	day:     {name: "day", first: 1, last: 31},
	month:   {name: "month", first: 1, last: 12, words: strings.Fields("jan feb mar apr may jun jul aug sep oct nov dec")},
	weekday: {name: "weekday", first: 0, last: 6, words: strings.Fields("sun mon tue wed thu fri sat")},
}

// A cronLine is a parsed line. Its schedule knows no zone, and takes the readings of a local clock as if they were UTC.
type cronLine struct {
	schedule *cron.SpecSchedule
	// repeats is true if the minute or the hour starts with "*". Such a line runs again in an hour that comes twice.
	repeats bool
	// misleading says why a new schedule may not have this line, although it can be run. It is usually nil.
	misleading error
}

func parseCron(text string) (*cronLine, error) {
	parts := strings.Fields(cmp.Or(descriptors[text], text))
	if len(parts) != len(fields) || len(text) > maxCronBytes {
		return nil, fmt.Errorf("cron is %.60q; it must be %s, in at most %d bytes", text, cronSyntax, maxCronBytes)
	}
	line, err := parseFields(parts)
	if err != nil {
		return nil, fmt.Errorf("cron is %.60q (%.100s); it must be %s", text, err.Error(), cronSyntax)
	}
	if line.misleading != nil {
		line.misleading = fmt.Errorf("cron is %.60q, in which %w", text, line.misleading)
	}
	return line, nil
}

// parseFields gives the library each term in a form that it reads as cron(8) does. Left to itself it would take a range
// that runs backward, and refuse a step that is as long as its range, such as "*/60" or a stored "*/90".
func parseFields(parts []string) (*cronLine, error) {
	line := &cronLine{repeats: parts[minute][0] == '*' || parts[hour][0] == '*'}
	var restricted, hasStarredStep [len(fields)]bool
	var rewritten [len(fields)]string
	for position, f := range fields {
		restricted[position] = true
		var terms []string
		for text := range strings.FieldsFuncSeq(parts[position], func(r rune) bool { return r == ',' }) {
			if position == day && strings.EqualFold(text, "L") {
				terms = append(terms, text)
				continue
			}
			t, err := parseTerm(text, position)
			if err != nil {
				return nil, err
			}
			if width := f.last - f.first + 1; t.step > width {
				line.misleading = fmt.Errorf("the step %d is wider than the %s's %d values; for a longer interval use every",
					t.step, f.name, width)
			}
			restricted[position] = restricted[position] && (!t.starred || t.step > 1)
			hasStarredStep[position] = hasStarredStep[position] || t.starred && t.step > 1
			terms = append(terms, t.String())
		}
		if len(terms) == 0 {
			return nil, fmt.Errorf("the %s is empty", f.name)
		}
		rewritten[position] = strings.Join(terms, ",")
	}
	if restricted[day] && restricted[weekday] && (hasStarredStep[day] || hasStarredStep[weekday]) {
		line.misleading = errors.New("one of day and weekday has a starred step and the other is restricted; crons disagree " +
			"whether both must match, so write the step as a range, such as 1-31/2, and then either will do")
	}
	schedule, err := cronParser.Parse(strings.Join(rewritten[:], " "))
	if err != nil {
		return nil, err
	}
	line.schedule = schedule.(*cron.SpecSchedule)
	line.schedule.Location = time.UTC
	return line, nil
}

// A term is one of a field's comma-separated parts: the values from first to last, in steps.
type term struct {
	first, last, step int
	starred           bool
}

func parseTerm(text string, position int) (t term, err error) {
	f := &fields[position]
	span, stepText, hasStep := strings.Cut(text, "/")
	firstText, lastText, isRange := strings.Cut(span, "-")
	t = term{first: f.first, last: f.last, step: 1, starred: firstText == "*" || firstText == "?"}
	if hasStep {
		t.step, err = strconv.Atoi(stepText)
		if err != nil || t.step < 1 {
			return t, fmt.Errorf("the step %q is not a positive number", stepText)
		}
	}
	if t.starred {
		return t, nil
	}
	t.first, err = f.value(firstText)
	if err != nil {
		return t, err
	}
	switch {
	case isRange:
		t.last, err = f.value(lastText)
	case hasStep:
		t.last = max(t.first, f.last)
	default:
		t.last = t.first
	}
	if err != nil {
		return t, err
	}
	if position == weekday && t.last == 0 && t.first > 0 {
		t.last = lastSunday
	}
	if t.first > t.last {
		return t, fmt.Errorf("the range %q runs backward", span)
	}
	// Only the values that the step lands on must exist.
	t.last -= (t.last - t.first) % t.step
	return t, nil
}

// value reads a number or a name. The library checks that the field has such a value.
func (f *field) value(text string) (int, error) {
	if at := slices.Index(f.words, strings.ToLower(text)); at >= 0 {
		return f.first + at, nil
	}
	number, err := strconv.Atoi(text)
	if err != nil || number < 0 {
		return 0, fmt.Errorf("%q is no %s", text, f.name)
	}
	return number, nil
}

func (t term) String() string {
	switch {
	case t.starred && t.step == 1:
		return "*"
	case t.step > t.last-t.first:
		return strconv.Itoa(t.first)
	default:
		return fmt.Sprintf("%d-%d/%d", t.first, t.last, t.step)
	}
}
