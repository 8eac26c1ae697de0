// Package api holds the description of busq's HTTP API. The folders below it have the server, the clients and the
// console.
package api

import _ "embed" // for OpenAPI

// OpenAPI is the text of openapi.yaml.
//
//go:embed openapi.yaml
var OpenAPI []byte
