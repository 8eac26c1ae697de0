package timing

import (
	"strings"
	"testing"
	"time"
)

func millis(t *testing.T, text string) int64 {
	t.Helper()
	at, err := time.Parse(time.RFC3339, text)
	if err != nil {
		t.Fatal(err)
	}
	return at.UnixMilli()
}

func TestDueTimes(t *testing.T) {
	for _, c := range []struct {
		name, cron, zone string
		times            []string
	}{
		{name: "half an hour off", cron: "30 2 * * *", zone: "Asia/Kolkata", times: []string{
			"2027-01-01T00:00:00Z", "2027-01-01T21:00:00Z", "2027-01-02T21:00:00Z",
		}},
		{name: "skipped", cron: "30 2 * * *", zone: "Europe/Berlin", times: []string{
			"2027-03-27T12:00:00Z", "2027-03-28T03:00:00+02:00", "2027-03-29T02:30:00+02:00",
		}},
		{name: "several skipped", cron: "*/20 * * * *", zone: "Europe/Berlin", times: []string{
			"2027-03-28T01:40:00+01:00", "2027-03-28T03:00:00+02:00", "2027-03-28T03:20:00+02:00",
		}},
		{name: "twice", cron: "30 2 * * *", zone: "Europe/Berlin", times: []string{
			"2027-10-30T12:00:00Z", "2027-10-31T02:30:00+02:00", "2027-11-01T02:30:00+01:00",
		}},
		{name: "made in the second pass", cron: "30 2 * * *", zone: "Europe/Berlin", times: []string{
			"2027-10-31T02:10:00+01:00", "2027-11-01T02:30:00+01:00",
		}},
		{name: "a skipped midnight", cron: "@daily", zone: "America/Havana", times: []string{
			"2027-03-13T12:00:00Z", "2027-03-14T01:00:00-04:00", "2027-03-15T00:00:00-04:00",
		}},
		{name: "a skipped day", cron: "0 12 * * *", zone: "Pacific/Apia", times: []string{
			"2011-12-29T12:00:00-10:00", "2011-12-31T00:00:00+14:00", "2011-12-31T12:00:00+14:00",
		}},
		{name: "a leap day", cron: "0 0 29 2 *", zone: "", times: []string{
			"2027-01-01T00:00:00Z", "2028-02-29T00:00:00Z", "2032-02-29T00:00:00Z",
		}},
		{name: "a day or a weekday", cron: "0 9 13 * fri", zone: "UTC", times: []string{
			"2027-01-08T09:00:00Z", "2027-01-13T09:00:00Z", "2027-01-15T09:00:00Z",
		}},
		{name: "Sunday as 7", cron: "0 0 * * 6-7", zone: "UTC", times: []string{
			"2027-01-01T00:00:00Z", "2027-01-02T00:00:00Z", "2027-01-03T00:00:00Z", "2027-01-09T00:00:00Z",
		}},
		{name: "the whole week", cron: "0 0 * * 1-7", zone: "UTC", times: []string{
			"2027-01-02T00:00:00Z", "2027-01-03T00:00:00Z", "2027-01-04T00:00:00Z",
		}},
		{name: "within a second", cron: "* * * * *", zone: "UTC", times: []string{
			"2027-01-01T00:00:59.999Z", "2027-01-01T00:01:00Z", "2027-01-01T00:02:00Z",
		}},
		{name: "Sunday by name", cron: "0 9 * * sat-sun", zone: "UTC", times: []string{
			"2027-01-01T00:00:00Z", "2027-01-02T09:00:00Z", "2027-01-03T09:00:00Z", "2027-01-09T09:00:00Z",
		}},
		{name: "a name and 7", cron: "0 0 * * mon-7", zone: "UTC", times: []string{
			"2027-01-02T00:00:00Z", "2027-01-03T00:00:00Z", "2027-01-04T00:00:00Z",
		}},
		{name: "a step from Monday stops at Saturday", cron: "0 0 * * 1/2", zone: "UTC", times: []string{
			"2027-01-01T00:00:00Z", "2027-01-04T00:00:00Z",
		}},
		{name: "the last day", cron: "0 18 L * *", zone: "UTC", times: []string{
			"2028-01-31T18:00:00Z", "2028-02-29T18:00:00Z", "2028-03-31T18:00:00Z",
		}},
		{name: "the last day in a list", cron: "0 0 15,L * *", zone: "UTC", times: []string{
			"2027-02-01T00:00:00Z", "2027-02-15T00:00:00Z", "2027-02-28T00:00:00Z",
		}},
		{name: "a step as wide as its field", cron: "*/60 * * * *", zone: "UTC", times: []string{
			"2027-01-01T00:00:00Z", "2027-01-01T01:00:00Z",
		}},
		{name: "a starred minute in a repeated hour", cron: "*/30 * * * *", zone: "Europe/Berlin", times: []string{
			"2027-10-31T02:00:00+02:00", "2027-10-31T02:30:00+02:00", "2027-10-31T02:00:00+01:00", "2027-10-31T02:30:00+01:00",
			"2027-10-31T03:00:00+01:00",
		}},
		{name: "a starred hour in a repeated hour", cron: "@hourly", zone: "Europe/Berlin", times: []string{
			"2027-10-31T02:00:00+02:00", "2027-10-31T02:00:00+01:00", "2027-10-31T03:00:00+01:00",
		}},
		{name: "only the repeated hour", cron: "*/59 2 * * *", zone: "Europe/Berlin", times: []string{
			"2027-10-31T02:59:00+02:00", "2027-10-31T02:00:00+01:00", "2027-10-31T02:59:00+01:00", "2027-11-01T02:00:00+01:00",
		}},
		{name: "a repeated half hour", cron: "*/20 * * * *", zone: "Australia/Lord_Howe", times: []string{
			"2027-04-04T01:40:00+11:00", "2027-04-04T01:40:00+10:30", "2027-04-04T02:00:00+10:30",
		}},
	} {
		timing, err := Parse(c.cron, c.zone, 0)
		if err != nil {
			t.Errorf("%s: %v", c.name, err)
			continue
		}
		for i, want := range c.times[1:] {
			if got := timing.Next(millis(t, c.times[i])); got != millis(t, want) {
				t.Errorf("%s: after %s comes %s, want %s", c.name, c.times[i], time.UnixMilli(got).UTC(), want)
			}
		}
	}
}

func TestAfterAnOutageOnlyTheLatestRuns(t *testing.T) {
	due := millis(t, "2027-01-01T02:00:00Z")
	now := millis(t, "2037-06-10T01:59:30Z")
	for cron, want := range map[string]string{
		"* * * * *": "2037-06-10T01:59:00Z", "0 2 * * *": "2037-06-09T02:00:00Z",
		"0 2 1 1 *": "2037-01-01T02:00:00Z", "": "2037-06-10T01:45:00Z",
	} {
		timing, _ := Parse(cron, "UTC", map[string]time.Duration{"": 15 * time.Minute}[cron])
		if got := timing.Latest(due, now); got != millis(t, want) || timing.Latest(due, due+5) != due {
			t.Errorf("%q: got %s, want %s", cron, time.UnixMilli(got).UTC(), want)
		}
	}
}

func TestStoredLinesKeepTheirDueTimes(t *testing.T) {
	for line, want := range map[string]string{
		"*/90 * * * *": "2027-01-01T01:00:00Z", "0 0 */5 * sun": "2027-01-03T00:00:00Z", "0 0 */2 * wed": "2027-01-03T00:00:00Z",
	} {
		timing, err := ParseStored(line, "UTC", 0)
		if got := timing.Next(millis(t, "2027-01-01T00:00:00Z")); err != nil || got != millis(t, want) {
			t.Errorf("%q: got %s and %v, want %s", line, time.UnixMilli(got).UTC(), err, want)
		}
	}
}

func TestOnlyASmallStepBackSkipsTheLastRun(t *testing.T) {
	timing, _ := Parse("0 2 * * *", "UTC", 0)
	lastRun := millis(t, "2027-06-01T02:00:00Z")
	for now, want := range map[string]string{
		"2027-06-01T01:59:55Z": "2027-06-02T02:00:00Z",
		"2027-05-31T12:00:00Z": "2027-06-01T02:00:00Z",
		"2026-06-01T12:00:00Z": "2026-06-02T02:00:00Z",
	} {
		if got := timing.Resume(millis(t, now), lastRun); got != millis(t, want) {
			t.Errorf("at %s: got %s, want %s", now, time.UnixMilli(got).UTC(), want)
		}
	}
}

func TestBadTimingsAreNamed(t *testing.T) {
	for _, cron := range []string{
		"61 * * * *", "* * * *", "* * * * * *", "0 0 30 2 *", "@reboot", "@daily * * * *", "*/0 * * * *",
		"0 24 * * *", "0 5-1 * * *", ", * * * *", "0 0 * * 8", "0 0 * * 7-9",
		"0 0 * * fri-mon", "L * * * *", "0 0 L-3 * *", "TZ=UTC * * * *",
		"*/90 * * * *", "0 */25 * * *", "0 0 * * */8", "0 0 */2 * sun", "0 0 1 * */2", "0 0 L * */2",
	} {
		if _, err := Parse(cron, "", 0); err == nil || !strings.HasPrefix(err.Error(), "cron is") {
			t.Errorf("%q: %v", cron, err)
		}
	}
	for _, zone := range []string{"Mars/Olympus", "Local", "localtime", "../etc/passwd", "Europe//Berlin", "+01:00"} {
		if _, err := Parse("@daily", zone, 0); err == nil || !strings.HasPrefix(err.Error(), "timezone is") {
			t.Errorf("%q: %v", zone, err)
		}
	}
	for cron, every := range map[string]time.Duration{"": time.Millisecond, "@daily": time.Hour} {
		if _, err := Parse(cron, "", every); err == nil || !strings.Contains(err.Error(), "every") {
			t.Errorf("%q and %s: %v", cron, every, err)
		}
	}
}

// A line that made the library panic or spin would stop every leader in turn.
func FuzzCron(f *testing.F) {
	for _, seed := range []string{
		"*/5 1-3,7 1/9223372036854775807 jan-mar 5-7", "0 0 15 * ?", "TZ=x * * * *",
		"59-0 23-22 31-1 12-1 6-0", "0 0 * * 5-1", "0 0 * 12-1 *", "0 0 9-2 * *", "0 0 L * sat-sun",
	} {
		f.Add(seed, uint32(1_800_000_000))
	}
	f.Fuzz(func(t *testing.T, cron string, seconds uint32) {
		if timing, err := Parse(cron, "Australia/Lord_Howe", 0); err == nil {
			after := int64(seconds) * 1000
			if next := timing.Next(after); next != 0 && next <= after {
				t.Fatalf("after %d comes %d", after, next)
			}
		}
	})
}
