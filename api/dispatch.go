package api

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/gin-gonic/gin"

	"github.com/busq/busq/api/auth"
	"github.com/busq/busq/api/internal/sqs"
	"github.com/busq/busq/api/wire"
	"github.com/busq/busq/bus/subject"
	"github.com/busq/busq/queue"
)

func (a *API) dispatch(g *gin.Context, e *endpoint) {
	if sqs.Claims(g.Request) {
		a.dispatchSQS(g)
		return
	}
	// A call holds no pointer to g, which Gin reuses.
	c := &call{api: a, endpoint: e, request: g.Request, writer: g.Writer, params: g.Params, ctx: g.Request.Context(), skew: a.node.Skew()}
	c.allowOrigin()
	var err error
	switch {
	case a.draining.Err() != nil:
		err = errDraining
	case e.roles == nil:
		err = e.handle(a, c)
	default:
		err = a.serve(c)
	}
	e.meter.calls.Inc()
	a.metrics.counts.calls.Add(1)
	if err != nil {
		c.refuse(err)
	}
}

// serve takes a call that needs a token through each check, cheapest first, so
// that nothing is read or held for a caller who will be refused.
func (a *API) serve(c *call) error {
	c.parseOptions()
	if err := c.authorize(); err != nil {
		return err
	}
	if c.err != nil {
		return c.err
	}
	waits := c.endpoint.traits&lasting != 0 || c.wait() > 0 || c.takes(accessToken) && c.wantsStream()
	var err error
	if c.admission, err = a.queue.Admit(c.project, waits); err != nil {
		return err
	}
	defer c.admission.Leave()
	c.ctx = queue.Answering(c.ctx)
	if err := c.readBody(); err != nil {
		return err
	}
	if err := c.refuseRepeat(); err != nil {
		return err
	}
	if waits {
		defer c.endWithToken()()
		return c.endpoint.handle(a, c)
	}
	start := time.Now()
	err = c.endpoint.handle(a, c)
	c.endpoint.meter.seconds.Observe(time.Since(start).Seconds())
	return err
}

// endWithToken makes the context of a call that waits end when its token does, or the node drains.
func (c *call) endWithToken() (stop func()) {
	ctx, cancel := context.WithCancelCause(c.ctx)
	life := c.token.Context()
	stopForToken := context.AfterFunc(life, func() { cancel(context.Cause(life)) })
	stopForDrain := context.AfterFunc(c.api.draining, func() { cancel(errDraining) })
	c.ctx = ctx
	return func() {
		stopForDrain()
		stopForToken()
		cancel(nil)
	}
}

// bearer returns the token in the Authorization header, if that has one.
func (c *call) bearer() (secret string, found bool) {
	if scheme, rest, _ := strings.Cut(c.request.Header.Get("Authorization"), " "); strings.EqualFold(scheme, "Bearer") {
		return strings.TrimSpace(rest), true
	}
	return "", false
}

// accessToken is the option that carries a screen's token to a stream.
const accessToken = "access_token"

// authorize finds the call's token and project, and checks its role.
func (c *call) authorize() (err error) {
	secret, inHeader := c.bearer()
	inQuery := !inHeader && c.has(accessToken)
	if inQuery {
		if c.endpoint.traits&lasting == 0 && !c.wantsStream() {
			return problem(wire.CodeUnauthorized, "access_token is only for event streams; send the header Authorization: Bearer TOKEN")
		}
		secret = c.text(accessToken, "")
	}
	if secret == "" {
		return problem(wire.CodeUnauthorized, "there is no token; send the header Authorization: Bearer TOKEN")
	}
	if c.token, err = c.api.tokens.Check(c.ctx, secret); err != nil {
		return err
	}
	if inQuery && !c.token.IsScreen() {
		return problem(wire.CodeUnauthorized, "access_token takes only a viewer's or an operator's token, since URLs get logged; send this one in the Authorization header")
	}
	if !slices.Contains(c.endpoint.roles, c.token.Role) {
		return problem(wire.CodeForbidden, "this token's role is %s, and %s %s needs one of %v", c.token.Role, c.endpoint.method, c.endpoint.path, c.endpoint.roles)
	}
	c.project, err = projectOf(c.token, c.request.Header[wire.HeaderProject])
	return err
}

func projectOf(token *auth.Token, named []string) (string, error) {
	switch {
	case len(named) == 0:
		return token.Project, nil
	case len(named) > 1:
		return "", invalid("the header Busq-Project is repeated; send it once")
	case named[0] == token.Project:
		return token.Project, nil
	case !token.SpansProjects():
		return "", problem(wire.CodeForbidden, "this token belongs to project %q; leave out Busq-Project", token.Project)
	}
	if err := subject.CheckProject(named[0]); err != nil {
		return "", invalid("Busq-Project: %v", err)
	}
	return named[0], nil
}
