package rest

import (
	"context"
	"strings"
	"time"

	"github.com/gin-gonic/gin"

	"github.com/busq/busq/api/server/auth"
	"github.com/busq/busq/api/server/sqs"
	"github.com/busq/busq/api/wire"
	"github.com/busq/busq/bus/subject"
	"github.com/busq/busq/log/problem"
	"github.com/busq/busq/queue"
)

func (b *Backend) serve(g *gin.Context, e *endpoint) {
	if sqs.Claims(g.Request) {
		b.serveSQS(g)
		return
	}
	// A call holds no pointer to g, which Gin reuses.
	c := &Call{
		Backend: b, endpoint: e, Request: g.Request, Writer: g.Writer, params: g.Params, Ctx: g.Request.Context(),
		skew: b.Node.Skew(),
	}
	c.allowOrigin()
	var err error
	switch {
	case c.Draining.Err() != nil:
		err = errDraining
	case e.Roles == nil:
		err = e.Handle(c)
	default:
		err = c.handle()
	}
	e.meter.CountCall()
	if err != nil {
		c.refuse(err)
	}
}

// handle takes a call that needs a token through each check, cheapest first, so
// that nothing is read or held for a caller who will be refused.
func (c *Call) handle() error {
	c.parseOptions()
	if err := c.authorize(); err != nil {
		return err
	}
	if c.Err != nil {
		return c.Err
	}
	waits := c.endpoint.Traits&Lasting != 0 || c.Wait() > 0 || c.takes(accessToken) && c.WantsStream()
	var err error
	c.Admission, err = c.Queue.Admit(c.Project, waits)
	if err != nil {
		return err
	}
	defer c.Admission.Leave()
	c.Ctx = queue.Answering(c.Ctx)
	if err := c.readBody(); err != nil {
		return err
	}
	if err := c.refuseRepeat(); err != nil {
		return err
	}
	if waits {
		defer c.endWithToken()()
		return c.endpoint.Handle(c)
	}
	start := time.Now()
	err = c.endpoint.Handle(c)
	c.endpoint.meter.ObserveSince(start)
	return err
}

// endWithToken makes the context of a call that waits end when its token or its secret does, or the node drains.
func (c *Call) endWithToken() (stop func()) {
	ctx, cancel := context.WithCancelCause(c.Ctx)
	tokenCtx := c.Token.Context()
	stopForToken := context.AfterFunc(tokenCtx, func() { cancel(context.Cause(tokenCtx)) })
	stopForDrain := context.AfterFunc(c.Draining, func() { cancel(errDraining) })
	c.Ctx = ctx
	return func() {
		stopForDrain()
		stopForToken()
		cancel(nil)
	}
}

// Bearer returns the token in the Authorization header, if that has one.
func (c *Call) Bearer() (secret string, found bool) {
	if scheme, rest, _ := strings.Cut(c.Request.Header.Get("Authorization"), " "); strings.EqualFold(scheme, "Bearer") {
		return strings.TrimSpace(rest), true
	}
	return "", false
}

// accessToken is the option that carries a screen's token to a stream.
const accessToken = "access_token"

// authorize finds the call's token and project, and checks its role.
func (c *Call) authorize() (err error) {
	secret, inHeader := c.Bearer()
	inQuery := !inHeader && c.Has(accessToken)
	if inQuery {
		if c.endpoint.Traits&Lasting == 0 && !c.WantsStream() {
			return problem.New(wire.CodeUnauthorized,
				"access_token is only for event streams; send the header Authorization: Bearer TOKEN")
		}
		secret = c.Text(accessToken, "")
	}
	if secret == "" {
		return problem.New(wire.CodeUnauthorized, "there is no token; send the header Authorization: Bearer TOKEN")
	}
	if c.endpoint.Traits&Rotating != 0 {
		c.Token, err = c.Tokens.CheckRotator(c.Ctx, secret, c.IdempotencyKey())
	} else {
		c.Token, err = c.Tokens.Check(c.Ctx, secret)
	}
	if err != nil {
		return err
	}
	if inQuery && !c.Token.IsScreen() {
		return problem.New(wire.CodeUnauthorized,
			"access_token takes only a viewer's or an operator's token, since URLs get logged; send this one in the Authorization header")
	}
	if !c.Token.Role.Has(c.endpoint.Roles) {
		return problem.New(wire.CodeForbidden, "this token's role is %s, and %s %s needs one of %v", c.Token.Role,
			c.endpoint.Method, c.endpoint.Path, c.endpoint.Roles)
	}
	c.Project, err = projectOf(c.Token, c.Request.Header[wire.HeaderProject])
	return err
}

// projectOf returns the project that a call acts in, given the values of its Busq-Project header.
func projectOf(token *auth.Token, named []string) (string, error) {
	switch {
	case len(named) == 0:
		return token.Project, nil
	case len(named) > 1:
		return "", problem.Invalid("the header Busq-Project is repeated; send it once")
	case named[0] == token.Project:
		return token.Project, nil
	case !token.SpansProjects():
		return "", problem.New(wire.CodeForbidden, "this token belongs to project %q; leave out Busq-Project", token.Project)
	}
	if err := subject.CheckProject(named[0]); err != nil {
		return "", problem.Invalid("Busq-Project: %v", err)
	}
	return named[0], nil
}
