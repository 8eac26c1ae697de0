package client

import (
	"context"
	"net/http"

	"github.com/busq/busq/api/wire"
)

// Projects lists the cluster's projects by name, for an admin or a monitor.
func (c *Client) Projects(ctx context.Context, page Page) (wire.ProjectPage, error) {
	return fetch[wire.ProjectPage](ctx, c, &call{
		method: http.MethodGet, path: "/v1/projects", query: page.query(), expect: `"projects"`,
	})
}

// Project returns what one project holds and may hold. A service may ask about its own only.
func (c *Client) Project(ctx context.Context, name string) (wire.Project, error) {
	return fetch[wire.Project](ctx, c, &call{
		method: http.MethodGet, path: "/v1/projects/" + name, invalid: checkSegment(codeInvalidRequest, "project", name),
		expect: `"name"`,
	})
}

// SetProject sets a project's limit, past which pushes fail with [ErrProjectFull]. It needs an admin.
func (c *Client) SetProject(ctx context.Context, name string, spec wire.ProjectSpec) (wire.Project, error) {
	return fetch[wire.Project](ctx, c, &call{
		method: http.MethodPut, path: "/v1/projects/" + name, invalid: checkSegment(codeInvalidRequest, "project", name),
		body: encode(spec), expect: `"name"`,
	})
}

// Consumers lists who took or locked in the last hour, under patterns that overlap the given one; empty means all.
// The list starts afresh after an election.
func (c *Client) Consumers(ctx context.Context, pattern string, page Page) (wire.ConsumerPage, error) {
	return fetch[wire.ConsumerPage](ctx, c, &call{
		method: http.MethodGet, path: "/v1/consumers", query: page.query().text("pattern", pattern), expect: `"consumers"`,
	})
}
