package api

import (
	"context"
	"net/http"
	"time"

	"github.com/gin-gonic/gin"

	"github.com/busq/busq/api/internal/sqs"
	"github.com/busq/busq/queue"
)

// sqsEndpoints gives each action its metrics. The one for "" counts calls that were refused before their action was known.
func (a *API) sqsEndpoints() map[string]*endpoint {
	endpoints := map[string]*endpoint{}
	add := func(action, label string) {
		endpoints[action] = &endpoint{route: route{method: "SQS", path: label, traits: envelopeBody}, meter: a.metrics.route("SQS " + label)}
	}
	for _, action := range sqs.Actions() {
		add(action, action)
	}
	add("", "other")
	return endpoints
}

func (a *API) dispatchSQS(g *gin.Context) {
	s := sqs.NewCall(g.Request)
	c := &call{api: a, endpoint: a.sqsActions[s.Action()], request: g.Request, writer: g.Writer, ctx: g.Request.Context()}
	c.allowOrigin()
	contentType := s.Headers(c.header())
	err := error(errDraining)
	if a.draining.Err() == nil {
		err = a.serveSQS(c, s, contentType)
	}
	c.endpoint.meter.calls.Inc()
	a.metrics.counts.calls.Add(1)
	if err == nil {
		return
	}
	p := c.problemFor(err)
	if p == errDraining {
		c.header().Set("Connection", "close")
	}
	status, body := s.Refusal(c.header(), err, p)
	if c.expectsUnreadBody() {
		defer c.discardBody()()
	}
	c.respond(status, contentType, body)
}

// serveSQS takes the steps that serve does. Since a signature covers the body, it is checked last.
func (a *API) serveSQS(c *call, s *sqs.Call, contentType []string) error {
	keyID, err := s.ReadSignature(time.Now())
	if err != nil {
		return err
	}
	if c.token, c.project, err = a.keys.Find(c.ctx, keyID); err != nil {
		return err
	}
	if c.admission, err = a.queue.Admit(c.project, false); err != nil {
		return err
	}
	defer c.admission.Leave()
	c.ctx = queue.Answering(c.ctx)
	if err := c.readBody(); err != nil {
		return err
	}
	if err := a.sqs.Verify(s, c.signedBody, func() []string { return a.keys.Secrets(c.token, keyID) }); err != nil {
		return err
	}
	err = s.Decode(c.body)
	if c.endpoint = a.sqsActions[s.Action()]; err != nil {
		return err
	}

	// Only the body and the queue's attributes say whether a call waits.
	var endWait func()
	s.Caller, s.Skew = c.caller(), a.node.Skew()
	s.BeginWait = func() (_ context.Context, err error) {
		c.admission.Leave()
		if c.admission, err = a.queue.Admit(c.project, true); err != nil {
			return nil, err
		}
		release, stop := c.admission.Charge(len(c.body)), c.endWithToken()
		endWait = func() { stop(); release() }
		return c.ctx, nil
	}
	start := time.Now()
	answer, err := a.sqs.Serve(c.ctx, s)
	if err == nil {
		c.respond(http.StatusOK, contentType, answer)
	}
	if endWait != nil {
		endWait()
	} else {
		c.endpoint.meter.seconds.Observe(time.Since(start).Seconds())
	}
	return err
}

func (a *API) showSQSCredentials(c *call) error {
	secret, _ := c.bearer()
	return c.answerWith(http.StatusOK, a.keys.Credentials(c.token, secret, c.project))
}
