package server

import (
	"net/http"

	"github.com/busq/busq/api"
	"github.com/busq/busq/api/console"
	"github.com/busq/busq/api/server/rest"
)

func serveOpenAPI(c *rest.Call) error {
	c.Respond(http.StatusOK, []string{"application/yaml"}, api.OpenAPI)
	return nil
}

func consoleHandler() func(*rest.Call) error {
	pages := console.Handler()
	return func(c *rest.Call) error {
		pages.ServeHTTP(c.Writer, c.Request)
		return nil
	}
}
