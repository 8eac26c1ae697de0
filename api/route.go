package api

import (
	"context"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"github.com/gin-gonic/gin"

	"github.com/busq/busq/api/wire"
)

// A route is one method on one path, with all that it allows.
type route struct {
	method string
	// path names its parameters as OpenAPI does: /v1/queues/{subject}.
	path string
	// roles is nil for a route that needs no token.
	roles []wire.Role
	// options lists the query's options, separated by spaces.
	options string
	traits  trait
	handle  func(*API, *call) error
}

type trait uint8

const (
	plain trait = 0
	// payloadBody means that the body is the payload.
	payloadBody trait = 1 << iota
	// envelopeBody means that the body is a JSON object of fields.
	envelopeBody
	// lasting means that the call stays open with or without the option wait.
	lasting
	// queued means that a payload's limit is its queue's.
	queued
)

// payloadBytes is the most that the body may hold as a payload, or zero if it is not one.
func (r *route) payloadBytes() int {
	switch {
	case r.traits&payloadBody == 0:
		return 0
	case r.traits&queued == 0:
		return wire.MaxPayloadBytes
	default:
		return wire.MaxQueuePayloadBytes
	}
}

// An endpoint is a route, ready to serve.
type endpoint struct {
	route
	optionNames []string
	meter       routeMeter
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

// newRouter registers every method on every path. Gin's own handling of a
// wrong method can panic where static and variable segments are siblings.
func (a *API) newRouter(table []route) http.Handler {
	engine := gin.New()
	engine.RedirectTrailingSlash = false
	engine.ForwardedByClientIP = false
	// An escaped slash in a subject should be named as such, not miss the route.
	engine.UseRawPath, engine.UnescapePathValues = true, false

	byPath := map[string]map[string]*endpoint{}
	for _, r := range table {
		// Gin wants one name for a position, be it a subject or a pattern.
		path := pathParameter.ReplaceAllString(r.path, ":parameter")
		if byPath[path] == nil {
			byPath[path] = map[string]*endpoint{}
		}
		e := &endpoint{route: r, optionNames: strings.Fields(r.options), meter: a.metrics.route(r.method + " " + r.path)}
		byPath[path][r.method] = e
		if r.method == http.MethodGet && r.roles == nil {
			byPath[path][http.MethodHead] = e
		}
	}
	unrouted := a.metrics.route("other")
	for path, endpoints := range byPath {
		allowed := strings.Join(append(slices.Sorted(maps.Keys(endpoints)), http.MethodOptions), ", ")
		for _, method := range methods {
			e := endpoints[method]
			if e == nil {
				e = &endpoint{route: route{handle: otherMethod(allowed)}, meter: unrouted}
			}
			engine.Handle(method, path, func(g *gin.Context) { a.dispatch(g, e) })
		}
		engine.Handle(unknownMethod, path, a.dispatchAsSent(&endpoint{route: route{handle: otherMethod(allowed)}, meter: unrouted}))
	}
	unknown := &endpoint{route: route{handle: (*API).noRoute}, meter: unrouted}
	engine.NoRoute(a.dispatchAsSent(unknown))
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !slices.Contains(methods, r.Method) {
			r = r.WithContext(context.WithValue(r.Context(), sentRequest{}, r))
			r.Method = unknownMethod
		}
		engine.ServeHTTP(w, r)
	})
}

// dispatchAsSent gives a request its own method back.
func (a *API) dispatchAsSent(e *endpoint) gin.HandlerFunc {
	return func(g *gin.Context) {
		if sent, replaced := g.Request.Context().Value(sentRequest{}).(*http.Request); replaced {
			g.Request = sent
		}
		a.dispatch(g, e)
	}
}

func otherMethod(allowed string) func(*API, *call) error {
	return func(_ *API, c *call) error {
		c.header().Set("Allow", allowed)
		if c.request.Method == http.MethodOptions {
			return c.preflight(allowed)
		}
		return problem(wire.CodeMethodNotAllowed, "this route does not take %.20s; it takes %s", c.request.Method, allowed)
	}
}

func (*API) noRoute(c *call) error {
	switch method := c.request.Method; {
	case method == http.MethodOptions && c.request.Header.Get("Access-Control-Request-Method") != "":
		// A page can read the 404 only if its preflight passes.
		return c.preflight(strings.Join(methods, ", "))
	case !slices.Contains(methods, method):
		c.header().Set("Allow", "") // a 405 must have one, and this path allows nothing
		return problem(wire.CodeMethodNotAllowed, "no route takes the method %.20q; see /openapi.yaml", method)
	default:
		return problem(wire.CodeNotFound, "there is no route %.100q; see /openapi.yaml", c.request.URL.Path)
	}
}
