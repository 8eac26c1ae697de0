package api

import (
	_ "embed" // for the description
	"net/http"
)

//go:embed openapi.yaml
var description []byte

func (*API) describe(c *call) error {
	c.respond(http.StatusOK, []string{"application/yaml"}, description)
	return nil
}

func (a *API) showConsole(c *call) error {
	a.console.ServeHTTP(c.writer, c.request)
	return nil
}
