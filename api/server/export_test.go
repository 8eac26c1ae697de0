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

// Routes lists the table, without the console's files.
func Routes() (table []Route) {
	for _, r := range routes() {
		if !strings.HasPrefix(r.Path, "/console/") {
			table = append(table, Route{
				Method: r.Method, Path: r.Path, Roles: r.Roles, Options: strings.Fields(r.Options),
				TakesBody: r.Traits&(rest.PayloadBody|rest.EnvelopeBody) != 0,
			})
		}
	}
	return table
}
