package native

import (
	"net/http"

	"github.com/busq/busq/api/server/rest"
	"github.com/busq/busq/api/wire"
	"github.com/busq/busq/log/problem"
	"github.com/busq/busq/queue/state"
)

// LimitProject serves PUT /v1/projects/{name}.
func LimitProject(c *rest.Call) error {
	var given struct {
		MaxBytes *int64 `json:"max_bytes"`
	}
	c.Decode(&given)
	if given.MaxBytes == nil {
		c.Fail(problem.Invalid(`the body needs the field "max_bytes"; give 0 for no limit`))
	}
	if c.Err != nil {
		return c.Err
	}
	project, err := c.Queue.LimitProject(c.Ctx, c.Caller(), c.Param(0), *given.MaxBytes)
	if err != nil {
		return err
	}
	return c.AnswerJSON(http.StatusOK, shownProject(project))
}

// ShowProject serves GET /v1/projects/{name}.
func ShowProject(c *rest.Call) error {
	project, err := c.Queue.Project(c.Ctx, c.Caller(), c.Param(0))
	if err != nil {
		return err
	}
	return c.AnswerJSON(http.StatusOK, shownProject(project))
}

// ListProjects serves GET /v1/projects.
func ListProjects(c *rest.Call) error {
	after := c.AfterName()
	limit := c.Max(wire.DefaultPageSize)
	if c.Err != nil {
		return c.Err
	}
	page, err := c.Queue.Projects(c.Ctx, c.Caller(), after, limit)
	if err != nil {
		return err
	}
	shown := wire.ProjectPage{Next: rest.NextPage(page.Next)}
	for _, project := range page.Projects {
		shown.Projects = append(shown.Projects, shownProject(project))
	}
	return c.AnswerJSON(http.StatusOK, shown)
}

func shownProject(p state.Project) wire.Project {
	return wire.Project{
		Name: p.Name, Totals: wire.Totals{Counts: wire.Counts(p.Totals)}, ProjectSpec: wire.ProjectSpec{MaxBytes: p.MaxBytes},
	}
}
