package api

import (
	_ "embed" // for the description
	"net/http"

	"github.com/busq/busq/api/console"
	"github.com/busq/busq/api/internal/rest"
)

//go:embed openapi.yaml
var description []byte

func serveOpenAPI(c *rest.Call) error {
	c.Respond(http.StatusOK, []string{"application/yaml"}, description)
	return nil
}

func consoleHandler() func(*rest.Call) error {
	pages := console.Handler()
	return func(c *rest.Call) error {
		pages.ServeHTTP(c.Writer, c.Request)
		return nil
	}
}
