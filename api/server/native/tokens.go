package native

import (
	"cmp"
	"fmt"
	"net/http"
	"strings"

	"github.com/busq/busq/api/server/auth"
	"github.com/busq/busq/api/server/codec"
	"github.com/busq/busq/api/server/rest"
	"github.com/busq/busq/api/wire"
	"github.com/busq/busq/bus/subject"
	"github.com/busq/busq/log/problem"
	"github.com/busq/busq/queue/state"
)

// IssueToken serves POST /v1/tokens.
func IssueToken(c *rest.Call) error {
	if c.Request.Header[wire.HeaderIdempotencyKey] != nil {
		return problem.Invalid("a token's secret is not kept, so issuing one cannot be repeated and takes no Idempotency-Key; " +
			"after a lost answer, revoke the token of that name and issue another")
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
	c.Logger.Info("token issued", "id", issued.ID, "name", request.Name, "role", request.Role, "project", request.Project,
		"by", c.Token.ID)
	c.Header()["Cache-Control"] = rest.NoStore
	return c.AnswerJSON(http.StatusCreated, issued)
}

// ListTokens serves GET /v1/tokens.
func ListTokens(c *rest.Call) error {
	filter := auth.Filter{
		Project: c.Project, Name: c.Text("name", ""), After: c.Text("after", ""), Max: c.Max(wire.DefaultPageSize),
	}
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

// RotateToken serves POST /v1/tokens/{id}/rotate.
func RotateToken(c *rest.Call) error {
	secret, _ := c.Bearer()
	call := auth.RotateCall{
		ID: c.Param(0), Overlap: c.Duration("overlap", wire.DefaultOverlap, codec.AnyOverlap),
		CallerSecret: secret, Key: c.IdempotencyKey(),
	}
	if c.Err != nil {
		return c.Err
	}
	rotated, replayed, err := c.Tokens.Rotate(c.Ctx, c.Token, call)
	if err != nil {
		return err
	}
	c.Logger.Info("token rotated", "id", call.ID, "overlap", wire.Duration(call.Overlap).String(), "by", c.Token.ID,
		"repeated", replayed)
	markReplayed(c, replayed)
	c.Header()["Cache-Control"] = rest.NoStore
	return c.AnswerJSON(http.StatusOK, rotated)
}

// RevokeToken serves DELETE /v1/tokens/{id}.
func RevokeToken(c *rest.Call) error {
	wantsBody := c.Flag("rules", false)
	if c.Err != nil {
		return c.Err
	}
	managers, err := c.Tokens.Revoke(c.Ctx, c.Token, c.Param(0))
	if err != nil {
		return err
	}
	left, err := rulesMadeBy(c, managers)
	c.Logger.Info("token revoked", "id", c.Param(0), "by", c.Token.ID, "rules_left", left.Count)
	if err != nil {
		return err
	}
	if wantsBody {
		return c.AnswerJSON(http.StatusOK, left)
	}
	if left.Count > 0 {
		c.Header().Set(wire.HeaderRulesLeft, describeRules(left))
	}
	return c.NoContent()
}

// rulesMadeBy finds the schedules and bindings of some tokens, which go on after the tokens have been revoked.
func rulesMadeBy(c *rest.Call, managers auth.Managers) (left wire.RulesLeft, err error) {
	if len(managers) == 0 {
		return left, nil
	}
	err = c.Queue.VisitRuleMakers(c.Ctx, c.Caller(), func(project string, rule state.RuleMaker) {
		if !managers.Has(project, rule.By) {
			return
		}
		left.Count++
		kind := wire.RuleSchedule
		if rule.IsBinding {
			kind = wire.RuleBinding
		}
		if len(left.Rules) < wire.MaxBatch {
			left.Rules = append(left.Rules, wire.Rule{Kind: kind, Project: project, Name: rule.Name, By: rule.By})
		}
	})
	return left, err
}

// maxRulesHeaderBytes keeps an answer's headers well within a proxy's buffer, which is 4 KiB in nginx.
const maxRulesHeaderBytes = 1024

// describeRules names as many rules as fit in a header, as in "schedule shop/nightly, binding shop/audit, 7 more".
func describeRules(left wire.RulesLeft) string {
	var parts []string
	size := 0
	for _, rule := range left.Rules {
		part := fmt.Sprintf("%s %s/%s", rule.Kind, rule.Project, rule.Name)
		size += len(part) + len(", ")
		if size > maxRulesHeaderBytes {
			break
		}
		parts = append(parts, part)
	}
	if len(parts) < left.Count {
		parts = append(parts, fmt.Sprint(left.Count-len(parts), " more"))
	}
	return strings.Join(parts, ", ")
}

// Whoami serves GET /v1/whoami.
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

// ShowSQSCredentials serves GET /v1/sqs-credentials.
func ShowSQSCredentials(c *rest.Call) error {
	secret, _ := c.Bearer()
	credentials, err := c.Keys.Credentials(c.Ctx, c.Token, secret, c.Project)
	if err != nil {
		return err
	}
	return c.AnswerJSON(http.StatusOK, credentials)
}
