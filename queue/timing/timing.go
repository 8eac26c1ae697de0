// Package timing works out when a schedule is due. Times are Unix milliseconds by the wall clocks.
package timing

import (
	"errors"
	"fmt"
	"path"
	"sync"
	"time"
	_ "time/tzdata" // for machines that have no zone files

	"github.com/busq/busq/log/limits"
)

// smallStep is the longest step back of the clocks after which a cron line does not repeat its last run. cron(8) has the
// same limit.
const smallStep = 3 * time.Hour

// A Timing is a schedule's cron line and zone, or its interval. The zero value is never due.
type Timing struct {
	// every is the interval in milliseconds, or zero.
	every int64
	line  *cronLine
	zone  *time.Location
}

// Parse reads the timing of a new schedule: a cron line and its zone, or an interval. Its error names the field that is
// wrong, and says what that field accepts.
func Parse(line, zone string, every time.Duration) (Timing, error) {
	t, err := ParseStored(line, zone, every)
	if err == nil && t.line != nil && t.line.misleading != nil {
		return Timing{}, t.line.misleading
	}
	return t, err
}

// ParseStored is Parse for a schedule that exists. It also takes the misleading lines that earlier releases accepted, and
// gives them the due times that they had there.
func ParseStored(line, zone string, every time.Duration) (Timing, error) {
	location, err := loadZone(zone)
	switch {
	case err != nil:
		return Timing{}, err
	case (line == "") == (every == 0):
		return Timing{}, errors.New(`a schedule has either cron, as in "0 2 * * *", or every, as in "15m"; give exactly one`)
	case line == "" && (every < limits.MinEvery || every > time.Duration(limits.MaxDuration)):
		return Timing{}, fmt.Errorf("every must be from %s to %s", limits.MinEvery, limits.MaxDuration)
	case line == "":
		return Timing{every: every.Milliseconds()}, nil
	}
	parsed, err := parseCron(line)
	if err != nil {
		return Timing{}, err
	}
	t := Timing{line: parsed, zone: location}
	if t.Next(0) == 0 {
		return Timing{}, fmt.Errorf("cron is %.60q, which never comes; give a day that its month has", line)
	}
	return t, nil
}

// zones caches each *time.Location by its name.
var zones sync.Map

func loadZone(name string) (*time.Location, error) {
	if known, found := zones.Load(name); found {
		return known.(*time.Location), nil
	}
	zone, err := time.LoadLocation(name)
	// Every IANA name starts with a capital. Names such as Local and localtime mean different zones on different nodes.
	if err != nil || name == "Local" || name != "" && (name[0] < 'A' || name[0] > 'Z' || path.Clean(name) != name) {
		return nil, fmt.Errorf("timezone is %.60q; it must be an IANA name, as in Europe/Berlin or UTC", name)
	}
	zones.Store(name, zone)
	return zone, nil
}

// Next returns the first due time after a given time, or zero if there is none.
func (t Timing) Next(after int64) int64 {
	switch {
	case t.every != 0:
		return after + t.every
	case t.line == nil:
		return 0
	}
	local := time.UnixMilli(after).In(t.zone)
	next := t.nextNewReading(local)
	if !t.line.repeats {
		return next
	}
	// The clocks may be going through an hour for the second time now, or be about to.
	candidates := []int64{t.nextAtSameOffset(local, local)}
	if _, change := local.ZoneBounds(); !change.IsZero() {
		candidates = append(candidates, t.nextAtSameOffset(change.Add(-time.Second), change))
	}
	for _, at := range candidates {
		if at > after && (at < next || next == 0) {
			next = at
		}
	}
	return next
}

// offsetAt returns how far a time's zone is ahead of UTC at that time.
func offsetAt(local time.Time) time.Duration {
	_, seconds := local.Zone()
	return time.Duration(seconds) * time.Second
}

// nextNewReading returns the next time at which the zone's clocks first reach a reading that the line matches, or zero.
// A reading that a clock change skips is reached at the change, and one that comes twice only counts the first time.
func (t Timing) nextNewReading(after time.Time) int64 {
	reading := after.UTC().Add(offsetAt(after))
	for {
		reading = t.line.schedule.Next(reading)
		if reading.IsZero() {
			return 0
		}
		if at := t.firstReached(reading); at > after.UnixMilli() {
			return at
		}
	}
}

// firstReached returns when the zone's clocks first show a reading or a later one.
func (t Timing) firstReached(reading time.Time) int64 {
	const widestOffset = 26 * time.Hour
	// Each round looks at one period in which the zone's offset stays the same.
	from := reading.Add(-widestOffset).In(t.zone)
	for {
		_, end := from.ZoneBounds()
		if at := reading.Add(-offsetAt(from)); end.IsZero() || at.Before(end) || !end.After(from) {
			return max(at.UnixMilli(), from.UnixMilli())
		}
		from = end
	}
}

// nextAtSameOffset returns the first time after another that the line matches, by clocks that have the zone's offset at
// the time like. It returns zero if the zone has another offset by then.
func (t Timing) nextAtSameOffset(after, like time.Time) int64 {
	offset := offsetAt(like)
	reading := t.line.schedule.Next(after.UTC().Add(offset))
	at := reading.Add(-offset).In(t.zone)
	if reading.IsZero() || offsetAt(at) != offset {
		return 0
	}
	return at.UnixMilli()
}

// Resume returns the due time with which a schedule starts, or goes on after the clocks were set back. lastRun is the
// due time of its last run, or zero.
func (t Timing) Resume(now, lastRun int64) int64 {
	next := t.Next(now)
	if next != 0 && next == lastRun && lastRun-now <= smallStep.Milliseconds() {
		return t.Next(lastRun)
	}
	return next
}

// Latest returns the last due time that is no later than now. It needs some due time that is no later than now.
func (t Timing) Latest(due, now int64) int64 {
	if t.every != 0 {
		return now - (now-due)%t.every
	}
	// Looking ever further back keeps the work small after a long outage.
	for back := time.Minute.Milliseconds(); ; back *= 2 {
		from := max(now-back, due)
		latest := due
		for next := t.Next(from); next != 0 && next <= now; next = t.Next(next) {
			latest = next
		}
		if latest > due || from == due {
			return latest
		}
	}
}
