package rest

import (
	"github.com/busq/busq/api/wire"
	"github.com/busq/busq/bus/subject"
	"github.com/busq/busq/log/problem"
)

// AfterName reads the option after, for a list of things that are named like subjects.
func (c *Call) AfterName() string {
	after := c.Text("after", "")
	if after != "" && subject.Check(after) != nil {
		c.Fail(problem.Invalid("after is %.40q, which is no name in this list; send the last answer's next", after))
	}
	return after
}

// NextPage returns the value of a page's field next, which is null on the last page.
func NextPage(after string) *string {
	if after == "" {
		return nil
	}
	return &after
}

// Max reads the option max.
func (c *Call) Max(fallback int) int { return c.Number("max", fallback, 1, wire.MaxBatch) }
