package rest

import (
	"context"
	"net/http"
	"time"

	"github.com/gin-gonic/gin"

	"github.com/busq/busq/api/server/auth"
	"github.com/busq/busq/api/server/sqs"
	"github.com/busq/busq/queue"
)

// sqsEndpoints returns an endpoint, for its metrics, for each SQS action. The endpoint for "" counts calls that were
// refused before their action was known.
func (b *Backend) sqsEndpoints() map[string]*endpoint {
	endpoints := map[string]*endpoint{}
	add := func(action, label string) {
		endpoints[action] = &endpoint{
			Route: Route{Method: "SQS", Path: label, Traits: EnvelopeBody}, meter: b.Metrics.Route("SQS " + label),
		}
	}
	for _, action := range sqs.Actions() {
		add(action, action)
	}
	add("", "other")
	return endpoints
}

func (b *Backend) serveSQS(g *gin.Context) {
	s := sqs.NewCall(g.Request)
	c := &Call{Backend: b, endpoint: b.sqsActions[s.Action()], Request: g.Request, Writer: g.Writer, Ctx: g.Request.Context()}
	c.allowOrigin()
	contentType := s.Headers(c.Header())
	err := error(errDraining)
	if c.Draining.Err() == nil {
		err = c.handleSQS(s, contentType)
	}
	c.endpoint.meter.CountCall()
	if err == nil {
		return
	}
	p := c.ProblemFor(err)
	if p == errDraining {
		c.Header().Set("Connection", "close")
	}
	status, body := s.Refusal(c.Header(), err, p)
	if c.expectsUnreadBody() {
		defer c.discardBody()()
	}
	c.Respond(status, contentType, body)
}

// handleSQS takes the same steps as handle. The signature is checked last, since it covers the body.
func (c *Call) handleSQS(s *sqs.Call, contentType []string) error {
	keyID, err := s.ReadSignature(time.Now())
	if err != nil {
		return err
	}
	c.Token, c.Project, err = c.Keys.Find(c.Ctx, keyID)
	if err != nil {
		return err
	}
	c.Admission, err = c.Queue.Admit(c.Project, false)
	if err != nil {
		return err
	}
	defer c.Admission.Leave()
	c.Ctx = queue.Answering(c.Ctx)
	if err := c.readBody(); err != nil {
		return err
	}
	signer, err := c.Keys.Prove(c.Ctx, c.Token, keyID, func(t *auth.Token, secretKeys func() []string) error {
		return c.SQS.Verify(s, c.signedBody, t.SecretIndex(), secretKeys)
	})
	if err != nil {
		return err
	}
	c.Token = signer
	err = s.Decode(c.Body)
	c.endpoint = c.sqsActions[s.Action()]
	if err != nil {
		return err
	}

	// Only the body and the queue's attributes say whether a call waits.
	var endWait func()
	s.Caller = c.Caller()
	s.Skew = c.Node.Skew()
	s.BeginWait = func() (_ context.Context, err error) {
		c.Admission.Leave()
		c.Admission, err = c.Queue.Admit(c.Project, true)
		if err != nil {
			return nil, err
		}
		release := c.Admission.Charge(len(c.Body))
		stop := c.endWithToken()
		endWait = func() {
			stop()
			release()
		}
		return c.Ctx, nil
	}
	start := time.Now()
	answer, err := c.SQS.Serve(c.Ctx, s)
	if err == nil {
		c.Respond(http.StatusOK, contentType, answer)
	}
	if endWait != nil {
		endWait()
	} else {
		c.endpoint.meter.ObserveSince(start)
	}
	return err
}
