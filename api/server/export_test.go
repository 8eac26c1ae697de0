package server

import (
	"strings"

	"github.com/busq/busq/api/server/rest"
	"github.com/busq/busq/api/wire"
)

// A Route is a row of the route table, for tests outside the package.
type Route struct {
	Method, Path string
	Roles        []wire.Role
	Options      []string
	TakesBody    bool
}

// Routes lists the table, less the console's files.
func Routes() (table []Route) {
	for _, r := range routes() {
		if !strings.HasPrefix(r.Path, "/console/") {
			table = append(table, Route{r.Method, r.Path, r.Roles, strings.Fields(r.Options), r.Traits&(rest.PayloadBody|rest.EnvelopeBody) != 0})
		}
	}
	return table
}
