package console

import (
	"io/fs"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/busq/busq/api/wire"
)

func fetch(t *testing.T, method, target, etag string) *httptest.ResponseRecorder {
	t.Helper()
	request := httptest.NewRequestWithContext(t.Context(), method, target, nil)
	request.Header.Set("If-None-Match", etag)
	response := httptest.NewRecorder()
	Handler().ServeHTTP(response, request)
	return response
}

func TestEveryFileIsServedWithItsTypeAndThePolicy(t *testing.T) {
	targets := []string{"/", "/console/js/src/index.js"}
	err := fs.WalkDir(static, "static", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			targets = append(targets, "/console"+strings.TrimPrefix(name, "static"))
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	for _, target := range targets {
		response := fetch(t, http.MethodGet, target, "")
		header := response.Header()
		if response.Code != http.StatusOK || header.Get("Content-Type") == "" || header.Get("Content-Security-Policy") == "" {
			t.Errorf("%s: status %d, headers %v", target, response.Code, header)
		}
		if again := fetch(t, http.MethodGet, target, header.Get("ETag")); again.Code != http.StatusNotModified {
			t.Errorf("%s: status %d for a copy that is current", target, again.Code)
		}
	}
}

func TestAnythingElseIsAProblem(t *testing.T) {
	for _, tc := range []struct {
		method, target string
		want           int
	}{
		{http.MethodGet, "/console/missing.js", http.StatusNotFound},
		{http.MethodGet, "/console/views", http.StatusNotFound},
		{http.MethodGet, "/console/../console.go", http.StatusNotFound},
		{http.MethodPost, "/", http.StatusMethodNotAllowed},
	} {
		response := fetch(t, tc.method, tc.target, "")
		if response.Code != tc.want || response.Header().Get("Content-Type") != wire.ProblemContentType {
			t.Errorf("%s %s: status %d, headers %v", tc.method, tc.target, response.Code, response.Header())
		}
	}
}
