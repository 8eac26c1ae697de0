package rest

import (
	"math"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/busq/busq/api/server/codec"
	"github.com/busq/busq/api/wire"
	"github.com/busq/busq/log/problem"
)

// maxOptions bounds the options of one route, so that a call holds them without allocating.
const maxOptions = 16

// An option is the value of one of the names in a route's Options.
type option struct {
	value string
	given bool
}

// parseOptions reads the query, refusing what the route does not list.
func (c *Call) parseOptions() {
	names := c.endpoint.optionNames
	for pair := range strings.SplitSeq(c.Request.URL.RawQuery, "&") {
		if pair == "" {
			continue
		}
		rawName, rawValue, _ := strings.Cut(pair, "=")
		name, nameErr := url.QueryUnescape(rawName)
		value, valueErr := url.QueryUnescape(rawValue)
		switch i := slices.Index(names, name); {
		case c.Err != nil && i < 0:
		case nameErr != nil || valueErr != nil:
			c.Fail(problem.Invalid("the option %.40q is not properly percent-encoded", rawName))
		case i < 0 && len(names) == 0:
			c.Fail(problem.Invalid("unknown option %.40q; this call takes none", name))
		case i < 0:
			c.Fail(problem.Invalid("unknown option %.40q; this call takes %s", name, strings.Join(names, ", ")))
		case c.options[i].given:
			c.Fail(problem.Invalid("the option %q is repeated; give it once", name))
		default:
			c.options[i] = option{value: value, given: true}
		}
	}
}

func (c *Call) takes(name string) bool { return slices.Contains(c.endpoint.optionNames, name) }

func (c *Call) option(name string) option {
	if i := slices.Index(c.endpoint.optionNames, name); i >= 0 {
		return c.options[i]
	}
	return option{}
}

// Has reports whether the query has an option.
func (c *Call) Has(name string) bool { return c.option(name).given }

// Text reads an option that is text.
func (c *Call) Text(name, fallback string) string {
	if o := c.option(name); o.given {
		return o.value
	}
	return fallback
}

// Flag reads an option that is true or false.
func (c *Call) Flag(name string, fallback bool) bool {
	o := c.option(name)
	if !o.given {
		return fallback
	}
	if o.value != "true" && o.value != "false" {
		c.Fail(problem.Invalid("%s is %.40q; it must be true or false", name, o.value))
	}
	return o.value == "true"
}

// Number reads an option that is a whole number from least to most.
func (c *Call) Number(name string, fallback, least, most int) int {
	o := c.option(name)
	if !o.given {
		return fallback
	}
	n, err := strconv.Atoi(o.value)
	if err != nil || n < least || n > most {
		c.Fail(problem.Invalid("%s is %.40q; it must be a whole number from %d to %d", name, o.value, least, most))
		return fallback
	}
	return n
}

// Duration reads an option that is a duration in the allowed range.
func (c *Call) Duration(name string, fallback time.Duration, allowed codec.Span) time.Duration {
	o := c.option(name)
	if !o.given {
		return fallback
	}
	d, err := allowed.Parse(o.value)
	if err != nil {
		c.Fail(problem.Invalid("%s: %v", name, err))
		return fallback
	}
	return d
}

// Time reads an option that is a time, and returns it in cluster time. It returns zero if the option was left out.
func (c *Call) Time(name string) int64 {
	if !c.Has(name) {
		return 0
	}
	at, err := wire.ParseTime(c.Text(name, ""))
	if err != nil {
		c.Fail(problem.Invalid("%s: %v", name, err))
	}
	return codec.ClusterTime(at, c.skew)
}

// LongestHold ends the longest waits before nginx's default timeout of 60 s,
// at which it would answer 504 and count the node as dead.
const LongestHold = wire.MaxWait - 3*time.Second

// Wait reads the option wait, and shortens it to LongestHold.
func (c *Call) Wait() time.Duration {
	return min(c.Duration("wait", 0, codec.AnyWait), LongestHold)
}

// Hops reads and checks the option hops.
func (c *Call) Hops() int {
	hops := c.Number("hops", 0, 0, math.MaxInt32)
	c.Fail(wire.CheckHops(hops))
	return hops
}
