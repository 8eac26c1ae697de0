package native

import (
	"cmp"
	"net/http"

	"github.com/busq/busq/api/server/auth"
	"github.com/busq/busq/api/server/codec"
	"github.com/busq/busq/api/server/rest"
	"github.com/busq/busq/api/wire"
	"github.com/busq/busq/bus/subject"
	"github.com/busq/busq/log/problem"
)

func IssueToken(c *rest.Call) error {
	if c.Request.Header[wire.HeaderIdempotencyKey] != nil {
		return problem.Invalid("a token's secret is not kept, so issuing one cannot be repeated and takes no Idempotency-Key; after a lost answer, revoke the token of that name and issue another")
	}
	var request wire.Issue
	c.Decode(&request)
	c.DurationField("expiry", request.Expiry, codec.AnyExpiry)
	request.Project = cmp.Or(request.Project, c.Project)
	if len(request.Send) > auth.MaxPatterns || len(request.Receive) > auth.MaxPatterns {
		c.Fail(problem.New(wire.CodeTooLarge, "send and receive each hold at most %d patterns; use wildcards", auth.MaxPatterns))
	}
	if c.Err != nil {
		return c.Err
	}
	issued, err := c.Tokens.Issue(c.Ctx, c.Token, request)
	if err != nil {
		return err
	}
	c.Logger.Info("token issued", "id", issued.ID, "name", request.Name, "role", request.Role, "project", request.Project, "by", c.Token.ID)
	c.Header()["Cache-Control"] = rest.NoStore
	return c.AnswerJSON(http.StatusCreated, issued)
}

func ListTokens(c *rest.Call) error {
	filter := auth.Filter{Project: c.Project, Name: c.Text("name", ""), After: c.Text("after", ""), Max: c.Max(wire.DefaultPageSize)}
	if c.Err != nil {
		return c.Err
	}
	// An admin who looks for a token to revoke may not know its project.
	if c.Token.SpansProjects() && c.Request.Header[wire.HeaderProject] == nil {
		filter.Project = ""
	}
	page, err := c.Tokens.List(c.Ctx, c.Token, filter)
	if err != nil {
		return err
	}
	shown := wire.TokenPage{Next: rest.NextPage(page.Next)}
	for _, grant := range page.Tokens {
		shown.Tokens = append(shown.Tokens, shownToken(c, grant))
	}
	return c.AnswerJSON(http.StatusOK, shown)
}

func RevokeToken(c *rest.Call) error {
	if err := c.Tokens.Revoke(c.Ctx, c.Token, c.Param(0)); err != nil {
		return err
	}
	c.Logger.Info("token revoked", "id", c.Param(0), "by", c.Token.ID)
	return c.NoContent()
}

func Whoami(c *rest.Call) error {
	shown := shownToken(c, c.Token.Grant)
	shown.Project = c.Project
	return c.AnswerJSON(http.StatusOK, shown)
}

func shownToken(c *rest.Call, g auth.Grant) wire.Token {
	return wire.Token{
		ID: g.ID, Name: g.Name, Role: g.Role, Project: g.Project, Send: shownLimit(g.Send), Receive: shownLimit(g.Receive),
		Broadcasts: g.Broadcasts, IssuedBy: g.IssuedBy, IssuedAt: c.ShownTime(g.IssuedAt), ExpiresAt: c.ShownTime(g.ExpiresAt),
	}
}

func shownLimit(limit subject.Limit) []string {
	if limit == nil {
		return []string{">"}
	}
	return limit
}

func ShowSQSCredentials(c *rest.Call) error {
	secret, _ := c.Bearer()
	return c.AnswerJSON(http.StatusOK, c.Keys.Credentials(c.Token, secret, c.Project))
}
