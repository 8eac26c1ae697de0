package server_test

import (
	"fmt"
	"io"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/getkin/kin-openapi/openapi3filter"
	"github.com/getkin/kin-openapi/routers"

	"github.com/busq/busq/api/server"
	"github.com/busq/busq/api/wire"
)

// description is openapi.yaml, made strict: a field that it omits is an error.
var description = sync.OnceValue(func() *openapi3.T {
	spec, err := openapi3.NewLoader().LoadFromFile("../openapi.yaml")
	if err != nil {
		panic(err)
	}
	for _, schema := range spec.Components.Schemas {
		if len(schema.Value.Properties) > 0 {
			schema.Value.AdditionalProperties.Has = new(false)
		}
	}
	return spec
})

var parameter = regexp.MustCompile(`\{\w+\}`)

// conforms checks an answer against what the description says of its operation.
func conforms(request *http.Request, a answer) error {
	spec := description()
	segments := strings.Split(request.URL.EscapedPath(), "/")
	for path, item := range spec.Paths.Map() {
		operation := item.Operations()[request.Method]
		if operation == nil || !slices.EqualFunc(strings.Split(path, "/"), segments, func(want, got string) bool {
			return want == got || strings.HasPrefix(want, "{")
		}) {
			continue
		}
		if a.status < 400 && operation.Responses.Status(a.status) == nil {
			return fmt.Errorf("openapi.yaml has no status %d for %s", a.status, operation.OperationID)
		}
		kind, _, _ := strings.Cut(a.header.Get("Content-Type"), ";")
		if !strings.HasSuffix(kind, "json") && a.status < 400 {
			if content := operation.Responses.Status(a.status).Value.Content; (kind != "" || content != nil) &&
				content[kind] == nil {
				return fmt.Errorf("openapi.yaml has no content %q for %s", kind, operation.OperationID)
			}
			return nil
		}
		return openapi3filter.ValidateResponse(request.Context(), &openapi3filter.ResponseValidationInput{
			RequestValidationInput: &openapi3filter.RequestValidationInput{
				Request: request, Route: &routers.Route{
					Spec: spec, Path: path, PathItem: item, Method: request.Method, Operation: operation,
				},
			},
			Status: a.status, Header: a.header, Body: io.NopCloser(strings.NewReader(a.body)),
		})
	}
	return nil
}

func TestTheDescriptionIsValidAndServed(t *testing.T) {
	served := newProject(t).using("").get("/openapi.yaml").expect(200).body
	spec, err := openapi3.NewLoader().LoadFromData([]byte(served))
	if err == nil {
		err = spec.Validate(t.Context())
	}
	if err != nil {
		t.Fatal(err)
	}
}

func TestTheDescriptionMatchesTheRouteTable(t *testing.T) {
	line := func(method, path string, roles any, options []string, body bool) string {
		slices.Sort(options)
		return fmt.Sprintln(method, parameter.ReplaceAllString(path, "{}"), roles, options, body)
	}
	var served, described []string
	for _, r := range server.Routes() {
		served = append(served, line(r.Method, r.Path, r.Roles, r.Options, r.TakesBody))
	}
	for path, item := range description().Paths.Map() {
		for method, operation := range item.Operations() {
			var options []string
			for _, p := range operation.Parameters {
				if p.Value.In == "query" {
					options = append(options, p.Value.Name)
				}
			}
			roles, _ := operation.Extensions["x-roles"].([]any)
			described = append(described, line(method, path, roles, options, operation.RequestBody != nil))
		}
	}
	for _, route := range slices.Concat(served, described) {
		if !slices.Contains(served, route) || !slices.Contains(described, route) {
			t.Errorf("served %t, described %t: %s", slices.Contains(served, route), slices.Contains(described, route), route)
		}
	}
}

func TestTheDescriptionListsEveryCode(t *testing.T) {
	var described []wire.Code
	for _, code := range description().Components.Schemas["Code"].Value.Enum {
		described = append(described, wire.Code(code.(string)))
	}
	slices.Sort(described)
	equal(t, described, wire.Codes())
}

func TestAnAnswerThatStraysFromTheDescriptionIsCaught(t *testing.T) {
	request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, "/v1/queues", nil)
	if err != nil {
		t.Fatal(err)
	}
	for body, valid := range map[string]bool{
		`{"ids":["a"]}`: true, `{"ids":null}`: false, `{}`: false, `{"ids":[],"more":1}`: false,
	} {
		err := conforms(request, answer{status: 201, header: http.Header{"Content-Type": {"application/json"}}, body: body})
		if valid != (err == nil) {
			t.Errorf("%s: %v", body, err)
		}
	}
}
