// Package console serves the web console: plain ES modules on the JavaScript
// client, embedded in the binary. The files hold no secret and need no token;
// everything that the console shows comes through the public API. Its policy
// lets a page load nothing from elsewhere and turn no text into markup.
package console

import (
	"bytes"
	"crypto/sha256"
	"embed"
	"encoding/json"
	"fmt"
	"io/fs"
	"net/http"
	"path"
	"strings"
	"time"

	"github.com/busq/busq/api/clients/js"
	"github.com/busq/busq/api/wire"
)

//go:embed static
var static embed.FS

const contentSecurityPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; " +
	"connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; " +
	"require-trusted-types-for 'script'; trusted-types 'none'"

// The system's own table may lack these or have them wrong, and a browser
// refuses a module of the wrong type.
var contentTypes = map[string]string{
	".html": "text/html; charset=utf-8",
	".js":   "text/javascript; charset=utf-8",
	".css":  "text/css; charset=utf-8",
	".svg":  "image/svg+xml",
}

// Handler serves GET / and the files under /console/.
func Handler() http.Handler { return http.HandlerFunc(serve) }

func serve(w http.ResponseWriter, r *http.Request) {
	header := w.Header()
	if r.Method != http.MethodGet && r.Method != http.MethodHead {
		header.Set("Allow", "GET, HEAD")
		refuse(w, wire.CodeMethodNotAllowed, "the console is only read; the API is under /v1")
		return
	}
	files, name := locate(r.URL.Path)
	content, err := fs.ReadFile(files, name)
	if err != nil {
		refuse(w, wire.CodeNotFound, "the console has no such file; it starts at /")
		return
	}
	header.Set("Content-Type", contentTypes[path.Ext(name)])
	header.Set("Content-Security-Policy", contentSecurityPolicy)
	header.Set("X-Content-Type-Options", "nosniff")
	header.Set("Referrer-Policy", "no-referrer")
	// Checked on every load, so that an upgrade never mixes old modules with new.
	header.Set("Cache-Control", "no-cache")
	header.Set("ETag", fmt.Sprintf(`"%.12x"`, sha256.Sum256(content)))
	http.ServeContent(w, r, name, time.Time{}, bytes.NewReader(content))
}

func locate(urlPath string) (files fs.FS, name string) {
	if urlPath == "/" {
		return static, "static/index.html"
	}
	if module, ok := strings.CutPrefix(urlPath, "/console/js/"); ok {
		return js.Source, module
	}
	return static, "static/" + strings.TrimPrefix(urlPath, "/console/")
}

func refuse(w http.ResponseWriter, code wire.Code, detail string) {
	w.Header().Set("Content-Type", wire.ProblemContentType)
	w.WriteHeader(code.Status())
	_ = json.NewEncoder(w).Encode(wire.NewProblem(code, detail)) // fails only if the caller has left
}
