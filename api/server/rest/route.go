package rest

import (
	"context"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"github.com/gin-gonic/gin"

	"github.com/busq/busq/api/server/metrics"
	"github.com/busq/busq/api/wire"
	"github.com/busq/busq/log/problem"
	"github.com/busq/busq/log/role"
)

// A Route is one method on one path, with all that it allows.
type Route struct {
	Method string
	// Path names its parameters as OpenAPI does: /v1/queues/{subject}.
	Path string
	// Roles is nil for a route that needs no token.
	Roles role.Right
	// Options lists the query's options, separated by spaces.
	Options string
	Traits  Trait
	Handle  func(*Call) error
}

// A Trait says how a route treats its body and its duration.
type Trait uint8

const (
	// Plain means that the route takes no body.
	Plain Trait = 0
	// PayloadBody means that the body is the payload.
	PayloadBody Trait = 1 << iota
	// EnvelopeBody means that the body is a JSON object of fields.
	EnvelopeBody
	// Lasting means that the call stays open with or without the option wait.
	Lasting
	// Queued means that the payload goes to a queue, whose policy may allow more than the bus does.
	Queued
	// Rotating means that a secret which has ended may repeat the call that replaced it.
	Rotating
)

// payloadBytes returns the limit on a body that is a payload, or zero if the route's body is not a payload.
func (r *Route) payloadBytes() int {
	switch {
	case r.Traits&PayloadBody == 0:
		return 0
	case r.Traits&Queued == 0:
		return wire.MaxPayloadBytes
	default:
		return wire.MaxQueuePayloadBytes
	}
}

// An endpoint is a route, ready to serve.
type endpoint struct {
	Route
	optionNames []string
	meter       metrics.RouteMeter
}

var (
	pathParameter = regexp.MustCompile(`\{\w+\}`)
	methods       = []string{
		http.MethodGet, http.MethodHead, http.MethodPost, http.MethodPut, http.MethodPatch,
		http.MethodDelete, http.MethodOptions, http.MethodConnect, http.MethodTrace,
	}
)

// unknownMethod is routed in place of any method that is not in methods.
const unknownMethod = "UNKNOWN"

// sentRequest is the context key of a request that was routed under unknownMethod.
type sentRequest struct{}

func init() { gin.SetMode(gin.ReleaseMode) }

// NewRouter registers every method on every path. Gin's own handling of a
// wrong method can panic where static and variable segments are siblings (gin-gonic/gin#4818).
func NewRouter(b *Backend, table []Route) http.Handler {
	b.sqsActions = b.sqsEndpoints()
	engine := gin.New()
	engine.RedirectTrailingSlash = false
	engine.ForwardedByClientIP = false
	// A subject with an escaped slash must reach its route, to be refused there as an invalid subject.
	engine.UseRawPath = true
	engine.UnescapePathValues = false

	byPath := map[string]map[string]*endpoint{}
	for _, r := range table {
		// Gin needs all routes to use one name for a parameter at a given position.
		path := pathParameter.ReplaceAllString(r.Path, ":parameter")
		if byPath[path] == nil {
			byPath[path] = map[string]*endpoint{}
		}
		e := &endpoint{Route: r, optionNames: strings.Fields(r.Options), meter: b.Metrics.Route(r.Method + " " + r.Path)}
		byPath[path][r.Method] = e
		if r.Method == http.MethodGet && r.Roles == nil {
			byPath[path][http.MethodHead] = e
		}
	}
	unrouted := b.Metrics.Route("other")
	for path, endpoints := range byPath {
		allowed := strings.Join(append(slices.Sorted(maps.Keys(endpoints)), http.MethodOptions), ", ")
		for _, method := range methods {
			e := endpoints[method]
			if e == nil {
				e = &endpoint{Route: Route{Handle: otherMethod(allowed)}, meter: unrouted}
			}
			engine.Handle(method, path, func(g *gin.Context) { b.serve(g, e) })
		}
		engine.Handle(unknownMethod, path, b.serveAsSent(&endpoint{Route: Route{Handle: otherMethod(allowed)}, meter: unrouted}))
	}
	unknown := &endpoint{Route: Route{Handle: noRoute}, meter: unrouted}
	engine.NoRoute(b.serveAsSent(unknown))
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !slices.Contains(methods, r.Method) {
			r = r.WithContext(context.WithValue(r.Context(), sentRequest{}, r))
			r.Method = unknownMethod
		}
		engine.ServeHTTP(w, r)
	})
}

// serveAsSent serves a request under the method that it was sent with, which routing may have replaced.
func (b *Backend) serveAsSent(e *endpoint) gin.HandlerFunc {
	return func(g *gin.Context) {
		if sent, replaced := g.Request.Context().Value(sentRequest{}).(*http.Request); replaced {
			g.Request = sent
		}
		b.serve(g, e)
	}
}

// otherMethod returns the handler for the methods that a path does not take.
func otherMethod(allowed string) func(*Call) error {
	return func(c *Call) error {
		c.Header().Set("Allow", allowed)
		if c.Request.Method == http.MethodOptions {
			return c.preflight(allowed)
		}
		return problem.New(wire.CodeMethodNotAllowed, "this route does not take %.20s; it takes %s", c.Request.Method, allowed)
	}
}

func noRoute(c *Call) error {
	switch method := c.Request.Method; {
	case method == http.MethodOptions && c.Request.Header.Get("Access-Control-Request-Method") != "":
		// A page can read the 404 only if its preflight passes.
		return c.preflight(strings.Join(methods, ", "))
	case !slices.Contains(methods, method):
		c.Header().Set("Allow", "") // a 405 must have one, and this path allows nothing
		return problem.New(wire.CodeMethodNotAllowed, "no route takes the method %.20q; see /openapi.yaml", method)
	default:
		return problem.New(wire.CodeNotFound, "there is no route %.100q; see /openapi.yaml", c.Request.URL.Path)
	}
}
