// Package timing works out when a schedule is due. Times are Unix milliseconds by the wall clocks.
package timing

import (
	"cmp"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"sync"
	"time"
	_ "time/tzdata" // for machines that have no zone files

	"github.com/robfig/cron/v3"

	"github.com/busq/busq/log/limits"
)

// maxCronBytes bounds a cron line.
const maxCronBytes = 512

// A Timing is a schedule's, parsed. One goroutine may use it at a time.
type Timing struct {
	every int64
	cron  *cron.SpecSchedule
	zone  *time.Location
}

var descriptors = map[string]string{
	"@yearly": "0 0 1 1 *", "@annually": "0 0 1 1 *", "@monthly": "0 0 1 * *", "@weekly": "0 0 * * 0",
	"@daily": "0 0 * * *", "@midnight": "0 0 * * *", "@hourly": "0 * * * *",
}

// Parse takes a cron line and its zone, or an interval. Its error names the field that is wrong, and what it accepts.
func Parse(line, zone string, every time.Duration) (t Timing, err error) {
	if t.zone, err = loadZone(zone); err != nil {
		return t, err
	}
	switch t.every = every.Milliseconds(); {
	case (line == "") == (every == 0):
		err = errors.New(`a schedule has either cron, as in "0 2 * * *", or every, as in "15m"; give exactly one`)
	case line != "":
		if t.cron, err = parseCron(line); err == nil && t.Next(0) == 0 {
			err = fmt.Errorf("cron is %.60q, which never comes; give a day that its month has", line)
		}
	case every < limits.MinEvery || every > time.Duration(limits.MaxDuration):
		err = fmt.Errorf("every must be from %s to %s", limits.MinEvery, limits.MaxDuration)
	}
	return t, err
}

func parseCron(line string) (*cron.SpecSchedule, error) {
	const accepts = "five fields (minute 0-59, hour 0-23, day 1-31, month 1-12, weekday 0-7), or @hourly, @daily, @weekly, @monthly or @yearly"
	fields := strings.Fields(cmp.Or(descriptors[line], line))
	if len(fields) != 5 || len(line) > maxCronBytes || strings.Contains(line, "=") { // which would name a zone
		return nil, fmt.Errorf("cron is %.60q; it must be %s, in at most %d bytes", line, accepts, maxCronBytes)
	}
	// The library lacks 7 for Sunday, so such weekdays are read as if they were hours.
	var weekdays uint64
	if asHours, err := parseFields("0", fields[4], "*", "*", "*"); err == nil && asHours.Hour>>7 == 1 {
		weekdays, fields[4] = asHours.Hour&^(1<<7)|1, "0"
	}
	parsed, err := parseFields(fields...)
	if err != nil {
		return nil, fmt.Errorf("cron is %.60q (%.100s); it must be %s", line, err.Error(), accepts)
	}
	parsed.Dow |= weekdays
	return parsed, nil
}

func parseFields(fields ...string) (*cron.SpecSchedule, error) {
	parsed, err := cron.NewParser(cron.Minute | cron.Hour | cron.Dom | cron.Month | cron.Dow).Parse(strings.Join(fields, " "))
	if err != nil {
		return nil, err
	}
	spec := parsed.(*cron.SpecSchedule)
	if spec.Location = time.UTC; slices.Contains([]uint64{spec.Minute, spec.Hour, spec.Dom, spec.Month, spec.Dow}, 0) {
		return nil, errors.New("a field is empty") // the library would search for ever
	}
	return spec, nil
}

var zones sync.Map // by name

func loadZone(name string) (*time.Location, error) {
	if known, found := zones.Load(name); found {
		return known.(*time.Location), nil
	}
	zone, err := time.LoadLocation(name)
	// Every IANA name starts with a capital. Local, localtime and their like differ from node to node.
	if err != nil || name == "Local" || name != "" && (name[0] < 'A' || name[0] > 'Z' || path.Clean(name) != name) {
		return nil, fmt.Errorf("timezone is %.60q; it must be an IANA name, as in Europe/Berlin or UTC", name)
	}
	zones.Store(name, zone)
	return zone, nil
}

// Next returns the first due time after another, or zero if there is none.
func (t Timing) Next(after int64) int64 {
	if t.cron == nil {
		return after + t.every
	}
	// The library is given the zone's clock faces as if they were UTC, since it would pass over a time that a clock
	// change skips and repeat one that comes twice.
	_, offset := time.UnixMilli(after).In(t.zone).Zone()
	for face := time.UnixMilli(after).UTC().Add(time.Duration(offset) * time.Second); ; {
		if face = t.cron.Next(face); face.IsZero() {
			return 0
		}
		if at := t.firstShowing(face); at > after {
			return at
		}
	}
}

// firstShowing returns when the zone's clocks first show a face or a later one.
func (t Timing) firstShowing(face time.Time) int64 {
	const widestOffset = 26 * time.Hour
	for within := face.Add(-widestOffset).In(t.zone); ; {
		_, offset := within.Zone()
		_, end := within.ZoneBounds()
		if at := face.Add(-time.Duration(offset) * time.Second); end.IsZero() || at.Before(end) || !end.After(within) {
			return max(at.UnixMilli(), within.UnixMilli())
		}
		within = end
	}
}

// Latest returns the last due time that is no later than now, given one that is.
func (t Timing) Latest(due, now int64) int64 {
	if t.cron == nil {
		return now - (now-due)%t.every
	}
	// Looking ever further back keeps the work small after a long outage.
	for back := time.Minute.Milliseconds(); ; back *= 2 {
		from, latest := max(now-back, due), due
		for next := t.Next(from); next != 0 && next <= now; next = t.Next(next) {
			latest = next
		}
		if latest > due || from == due {
			return latest
		}
	}
}
