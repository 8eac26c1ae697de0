package api

import (
	"net/http"

	"github.com/busq/busq/api/auth"
	"github.com/busq/busq/api/wire"
	"github.com/busq/busq/bus/subject"
)

var issueFields = fields{"name!", "role!", "project", "send", "receive", "broadcasts", "expiry"}

func (a *API) issueToken(c *call) error {
	if c.request.Header[wire.HeaderIdempotencyKey] != nil {
		return invalid("a token's secret is not kept, so issuing one cannot be repeated and takes no Idempotency-Key; after a lost answer, revoke the token of that name and issue another")
	}
	request := wire.Issue{Project: c.project}
	c.envelope(issueFields, func(r *reader, field string) {
		switch field {
		case "name":
			request.Name = r.text()
		case "role":
			request.Role = wire.Role(r.text())
		case "project":
			request.Project = r.text()
		case "send":
			request.Send = r.texts(auth.MaxPatterns)
		case "receive":
			request.Receive = r.texts(auth.MaxPatterns)
		case "broadcasts":
			request.Broadcasts = new(r.flag())
		case "expiry":
			request.Expiry = new(wire.Duration(r.duration(anyExpiry)))
		}
	})
	if c.err != nil {
		return c.err
	}
	issued, err := a.tokens.Issue(c.ctx, c.token, request)
	if err != nil {
		return err
	}
	a.logger.Info("token issued", "id", issued.ID, "name", request.Name, "role", request.Role, "project", request.Project, "by", c.token.ID)
	c.header()["Cache-Control"] = noStore
	return c.answerWith(http.StatusCreated, issued)
}

func (a *API) listTokens(c *call) error {
	filter := auth.Filter{Project: c.project, Name: c.text("name", ""), After: c.text("after", ""), Max: c.limit(wire.DefaultPageSize)}
	if c.err != nil {
		return c.err
	}
	// An admin who looks for a token to revoke may not know its project.
	if c.token.SpansProjects() && c.request.Header[wire.HeaderProject] == nil {
		filter.Project = ""
	}
	page, err := a.tokens.List(c.ctx, c.token, filter)
	if err != nil {
		return err
	}
	shown := wire.TokenPage{Next: nextPage(page.Next)}
	for _, grant := range page.Tokens {
		shown.Tokens = append(shown.Tokens, c.shownToken(grant))
	}
	return c.answerWith(http.StatusOK, shown)
}

func (a *API) revokeToken(c *call) error {
	if err := a.tokens.Revoke(c.ctx, c.token, c.param(0)); err != nil {
		return err
	}
	a.logger.Info("token revoked", "id", c.param(0), "by", c.token.ID)
	return c.noContent()
}

func (*API) whoami(c *call) error {
	shown := c.shownToken(c.token.Grant)
	shown.Project = c.project
	return c.answerWith(http.StatusOK, shown)
}

func (c *call) shownToken(g auth.Grant) wire.Token {
	return wire.Token{
		ID: g.ID, Name: g.Name, Role: g.Role, Project: g.Project, Send: shownLimit(g.Send), Receive: shownLimit(g.Receive),
		Broadcasts: g.Broadcasts, IssuedBy: g.IssuedBy, IssuedAt: c.shownTime(g.IssuedAt), ExpiresAt: c.shownTime(g.ExpiresAt),
	}
}

func shownLimit(limit subject.Limit) []string {
	if limit == nil {
		return []string{">"}
	}
	return limit
}
