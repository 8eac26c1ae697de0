package api

import (
	"math"
	"net/http"

	"github.com/busq/busq/api/wire"
	"github.com/busq/busq/queue/state"
)

func (a *API) limitProject(c *call) error {
	var maxBytes int64
	c.envelope(fields{"max_bytes!"}, func(r *reader, _ string) { maxBytes = int64(r.number(0, math.MaxInt)) })
	if c.err != nil {
		return c.err
	}
	project, err := a.queue.LimitProject(c.ctx, c.caller(), c.param(0), maxBytes)
	if err != nil {
		return err
	}
	return c.answerWith(http.StatusOK, shownProject(project))
}

func (a *API) listProjects(c *call) error {
	after, limit := c.afterName(), c.limit(wire.DefaultPageSize)
	if c.err != nil {
		return c.err
	}
	page, err := a.queue.Projects(c.ctx, c.caller(), after, limit)
	if err != nil {
		return err
	}
	shown := wire.ProjectPage{Next: nextPage(page.Next)}
	for _, project := range page.Projects {
		shown.Projects = append(shown.Projects, shownProject(project))
	}
	return c.answerWith(http.StatusOK, shown)
}

func shownProject(p state.Project) wire.Project {
	return wire.Project{Name: p.Name, Totals: wire.Totals{Counts: wire.Counts(p.Totals)}, ProjectSpec: wire.ProjectSpec{MaxBytes: p.MaxBytes}}
}
