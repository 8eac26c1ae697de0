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
		{"half an hour off", "30 2 * * *", "Asia/Kolkata", []string{"2027-01-01T00:00:00Z", "2027-01-01T21:00:00Z", "2027-01-02T21:00:00Z"}},
		{"skipped", "30 2 * * *", "Europe/Berlin", []string{"2027-03-27T12:00:00Z", "2027-03-28T03:00:00+02:00", "2027-03-29T02:30:00+02:00"}},
		{"several skipped", "*/20 * * * *", "Europe/Berlin", []string{"2027-03-28T01:40:00+01:00", "2027-03-28T03:00:00+02:00", "2027-03-28T03:20:00+02:00"}},
		{"twice", "30 2 * * *", "Europe/Berlin", []string{"2027-10-30T12:00:00Z", "2027-10-31T02:30:00+02:00", "2027-11-01T02:30:00+01:00"}},
		{"made in the second pass", "30 2 * * *", "Europe/Berlin", []string{"2027-10-31T02:10:00+01:00", "2027-11-01T02:30:00+01:00"}},
		{"a skipped midnight", "@daily", "America/Havana", []string{"2027-03-13T12:00:00Z", "2027-03-14T01:00:00-04:00", "2027-03-15T00:00:00-04:00"}},
		{"a skipped day", "0 12 * * *", "Pacific/Apia", []string{"2011-12-29T12:00:00-10:00", "2011-12-31T00:00:00+14:00", "2011-12-31T12:00:00+14:00"}},
		{"a leap day", "0 0 29 2 *", "", []string{"2027-01-01T00:00:00Z", "2028-02-29T00:00:00Z", "2032-02-29T00:00:00Z"}},
		{"a day or a weekday", "0 9 13 * fri", "UTC", []string{"2027-01-08T09:00:00Z", "2027-01-13T09:00:00Z", "2027-01-15T09:00:00Z"}},
		{"Sunday as 7", "0 0 * * 6-7", "UTC", []string{"2027-01-01T00:00:00Z", "2027-01-02T00:00:00Z", "2027-01-03T00:00:00Z", "2027-01-09T00:00:00Z"}},
		{"the whole week", "0 0 * * 1-7", "UTC", []string{"2027-01-02T00:00:00Z", "2027-01-03T00:00:00Z", "2027-01-04T00:00:00Z"}},
		{"within a second", "* * * * *", "UTC", []string{"2027-01-01T00:00:59.999Z", "2027-01-01T00:01:00Z", "2027-01-01T00:02:00Z"}},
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
	due, now := millis(t, "2027-01-01T02:00:00Z"), millis(t, "2037-06-10T01:59:30Z")
	for cron, want := range map[string]string{
		"* * * * *": "2037-06-10T01:59:00Z", "0 2 * * *": "2037-06-09T02:00:00Z", "0 2 1 1 *": "2037-01-01T02:00:00Z", "": "2037-06-10T01:45:00Z",
	} {
		timing, _ := Parse(cron, "UTC", map[string]time.Duration{"": 15 * time.Minute}[cron])
		if got := timing.Latest(due, now); got != millis(t, want) || timing.Latest(due, due+5) != due {
			t.Errorf("%q: got %s, want %s", cron, time.UnixMilli(got).UTC(), want)
		}
	}
}

func TestBadTimingsAreNamed(t *testing.T) {
	for _, cron := range []string{"61 * * * *", "* * * *", "* * * * * *", "0 0 30 2 *", "@reboot", "@daily * * * *", "*/0 * * * *", "0 24 * * *", "0 5-1 * * *", ", * * * *", "0 0 * * 8", "0 0 * * 7-9"} {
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
	for _, seed := range []string{"*/5 1-3,7 1/9223372036854775807 jan-mar 5-7", "0 0 15 * ?", "TZ=x * * * *", "59-0 23-22 31-1 12-1 6-0", "0 0 * * 5-1", "0 0 * 12-1 *", "0 0 9-2 * *"} {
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
