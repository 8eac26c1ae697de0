package api

import (
	"fmt"
	"math"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/busq/busq/api/wire"
)

// maxOptions bounds the options of one route.
const maxOptions = 10

type option struct {
	value string
	given bool
}

// parseOptions reads the query, refusing what the route does not list.
func (c *call) parseOptions() {
	names := c.endpoint.optionNames
	for pair := range strings.SplitSeq(c.request.URL.RawQuery, "&") {
		if pair == "" {
			continue
		}
		rawName, rawValue, _ := strings.Cut(pair, "=")
		name, nameErr := url.QueryUnescape(rawName)
		value, valueErr := url.QueryUnescape(rawValue)
		switch i := slices.Index(names, name); {
		case c.err != nil && i < 0:
		case nameErr != nil || valueErr != nil:
			c.fail(invalid("the option %.40q is not properly percent-encoded", rawName))
		case i < 0 && len(names) == 0:
			c.fail(invalid("unknown option %.40q; this call takes none", name))
		case i < 0:
			c.fail(invalid("unknown option %.40q; this call takes %s", name, strings.Join(names, ", ")))
		case c.options[i].given:
			c.fail(invalid("the option %q is repeated; give it once", name))
		default:
			c.options[i] = option{value, true}
		}
	}
}

func (c *call) takes(name string) bool { return slices.Contains(c.endpoint.optionNames, name) }

func (c *call) option(name string) option {
	if i := slices.Index(c.endpoint.optionNames, name); i >= 0 {
		return c.options[i]
	}
	return option{}
}

func (c *call) has(name string) bool { return c.option(name).given }

func (c *call) text(name, fallback string) string {
	if o := c.option(name); o.given {
		return o.value
	}
	return fallback
}

func (c *call) flag(name string, fallback bool) bool {
	o := c.option(name)
	if !o.given {
		return fallback
	}
	if o.value != "true" && o.value != "false" {
		c.fail(invalid("%s is %.40q; it must be true or false", name, o.value))
	}
	return o.value == "true"
}

func (c *call) number(name string, fallback, least, most int) int {
	o := c.option(name)
	if !o.given {
		return fallback
	}
	n, err := strconv.Atoi(o.value)
	if err != nil || n < least || n > most {
		c.fail(invalid("%s is %.40q; it must be a whole number from %d to %d", name, o.value, least, most))
		return fallback
	}
	return n
}

func (c *call) duration(name string, fallback time.Duration, allowed span) time.Duration {
	o := c.option(name)
	if !o.given {
		return fallback
	}
	d, err := allowed.parse(o.value)
	if err != nil {
		c.fail(invalid("%s: %v", name, err))
		return fallback
	}
	return d
}

// time is an option in cluster time, or zero without it.
func (c *call) time(name string) int64 {
	if !c.has(name) {
		return 0
	}
	// An offset's '+' arrives as a space unless the caller escapes it.
	at, err := c.parseTime(strings.ReplaceAll(c.text(name, ""), " ", "+"))
	if err != nil {
		c.fail(invalid("%s %v", name, err))
	}
	return at
}

// parseTime's error follows the name of what was read.
func (c *call) parseTime(text string) (int64, error) {
	at, err := time.Parse(time.RFC3339, text)
	if err != nil {
		return 0, fmt.Errorf("is %.40q; it must be an RFC 3339 time with an offset, as in 2026-01-31T12:00:00Z", text)
	}
	return max(at.UnixMilli()+c.skew, 1), nil
}

// limit is the option max.
func (c *call) limit(fallback int) int { return c.number("max", fallback, 1, wire.MaxBatch) }

// longestHold ends the longest waits before nginx's default timeout of 60 s,
// at which it would answer 504 and count the node as dead.
const longestHold = wire.MaxWait - 3*time.Second

func (c *call) wait() time.Duration {
	return min(c.duration("wait", 0, span{0, wire.MaxWait}), longestHold)
}

func (c *call) hops() int {
	hops := c.number("hops", 0, 0, math.MaxInt32)
	c.fail(checkHops(hops))
	return hops
}

func checkHops(hops int) error {
	if hops > wire.MaxHops {
		return problem(wire.CodeHopLimit, "the message has made %d hops and the most is %d, so it was dropped; look for receivers that answer each other", hops, wire.MaxHops)
	}
	return nil
}

// A span is the durations that an option or a field allows.
type span struct{ least, most time.Duration }

const never = time.Duration(wire.Never)

var (
	anyDelay  = span{0, time.Duration(wire.MaxDuration)}
	anyExpiry = span{time.Millisecond, never}
	anyLease  = span{wire.MinLease, wire.MaxLease}
)

func (s span) parse(text string) (time.Duration, error) {
	parsed, err := wire.ParseDuration(text)
	d := time.Duration(parsed)
	switch {
	case err != nil || s.least <= d && d <= s.most:
		return d, err
	case s.most == never:
		return 0, fmt.Errorf("%q is too short; give at least %s, or never", text, wire.Duration(s.least))
	default:
		return 0, fmt.Errorf("%.40q is out of range; give %s to %s", text, wire.Duration(s.least), wire.Duration(s.most))
	}
}
