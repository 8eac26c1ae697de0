package native

import (
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"

	"github.com/go-json-experiment/json"

	"github.com/busq/busq/api/server/codec"
	"github.com/busq/busq/api/server/rest"
	"github.com/busq/busq/api/wire"
	"github.com/busq/busq/log/problem"
	"github.com/busq/busq/raft"
)

// ShowMetrics serves GET /metrics.
func ShowMetrics(c *rest.Call) error {
	c.ReceiveFrom(">") // the labels name queues, so a confined token may not read them
	if c.Err != nil {
		return c.Err
	}
	text, contentType, err := c.Metrics.Text()
	if err != nil {
		return err
	}
	c.Respond(http.StatusOK, []string{contentType}, text)
	return nil
}

// Health serves GET /healthz.
func Health(c *rest.Call) error {
	if c.Node.Removed() {
		return problem.New(wire.CodeUnavailable, "this node has been removed from its cluster; call another, and stop this one")
	}
	return c.Answer(http.StatusOK, codec.NewBuffer().Raw(`{"ok":true}`))
}

// A ReadinessProbe answers /readyz for one node.
type ReadinessProbe struct {
	// routesKnown is set once the node has been ready with every peer's bus routes.
	routesKnown atomic.Bool
}

// Serve answers 200, or 503 with the checks that fail.
func (p *ReadinessProbe) Serve(c *rest.Call) error {
	readiness := c.Node.Readiness()
	routed := p.checkRoutes(c, readiness.Ready)
	shown := wire.Readiness{Ready: readiness.Ready && routed.OK, Missing: readiness.Missing}
	var faults []string
	for _, check := range append(readiness.Checks, routed) {
		shown.Checks = append(shown.Checks, wire.Check{Name: check.Name, OK: check.OK, Detail: check.Detail})
		if !check.OK {
			faults = append(faults, check.Name+": "+check.Detail)
		}
	}
	if shown.Ready {
		return c.AnswerJSON(http.StatusOK, shown)
	}
	body, err := json.Marshal(struct {
		*wire.Problem
		wire.Readiness
	}{Problem: problem.New(wire.CodeUnavailable, "this node is not ready (%s)", strings.Join(faults, "; ")), Readiness: shown})
	if err != nil {
		return err
	}
	c.Header().Set("Retry-After", "1")
	c.Respond(http.StatusServiceUnavailable, rest.ProblemType, append(body, '\n'))
	return nil
}

// checkRoutes fails while a node that has just started does not yet know the other nodes' subscriptions. Once it has
// passed it always passes, so that another node's restart does not make this one unready.
func (p *ReadinessProbe) checkRoutes(c *rest.Call, joined bool) raft.Check {
	known := c.Bus.Stats().Peers
	reachable := c.Node.Stats().Reachable - 1
	if known < reachable && !p.routesKnown.Load() {
		return raft.Check{Name: "bus", Detail: fmt.Sprintf("routes exchanged with %d of %d peers", known, reachable)}
	}
	if joined {
		p.routesKnown.Store(true)
	}
	return raft.Check{Name: "bus", OK: true}
}
