package rest

import (
	"github.com/busq/busq/api/wire"
	"github.com/busq/busq/bus/subject"
	"github.com/busq/busq/log/problem"
)

// AfterName is the option after, in a list of things that are named like subjects.
func (c *Call) AfterName() string {
	after := c.Text("after", "")
	if after != "" && subject.Check(after) != nil {
		c.Fail(problem.Invalid("after is %.40q, which is no name in this list; send the last answer's next", after))
	}
	return after
}

// NextPage is a page's next, which is null on the last.
func NextPage(after string) *string {
	if after == "" {
		return nil
	}
	return &after
}

// Max is the option max.
func (c *Call) Max(fallback int) int { return c.Number("max", fallback, 1, wire.MaxBatch) }
