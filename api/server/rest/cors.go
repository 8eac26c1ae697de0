package rest

import (
	"slices"
	"strings"

	"github.com/busq/busq/api/wire"
)

// preflightSeconds is how long a browser may keep the answer to a preflight.
const preflightSeconds = "7200"

// allowOrigin lets a page read the answer. There are no cookies, so a page can
// do only what the token that it holds allows.
func (c *Call) allowOrigin() {
	origins := c.CORSOrigins
	header := c.Header()
	if len(origins) > 0 {
		header.Set("Vary", "Origin")
	}
	origin := c.Request.Header["Origin"]
	switch {
	case len(origin) == 0:
		return
	case len(origins) == 0:
		header.Set("Access-Control-Allow-Origin", "*")
	case slices.Contains(origins, origin[0]):
		header.Set("Access-Control-Allow-Origin", origin[0])
	default:
		return
	}
	header.Set("Access-Control-Expose-Headers", wire.HeaderLeader+", Date, Retry-After, "+wire.HeaderReplayed+", "+wire.HeaderRulesLeft)
}

func (c *Call) preflight(methods string) error {
	if header := c.Header(); header.Get("Access-Control-Allow-Origin") != "" {
		header.Set("Access-Control-Allow-Methods", methods)
		// Meta headers have names of the caller's choosing, and "*" would leave out Authorization.
		header.Set("Access-Control-Allow-Headers", strings.Join(c.Request.Header.Values("Access-Control-Request-Headers"), ", "))
		header.Set("Access-Control-Max-Age", preflightSeconds)
	}
	return c.NoContent()
}
