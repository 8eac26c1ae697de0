package harness

import (
	"bytes"
	"io"
	"net/http/httputil"
	"net/url"
)

// Proxy returns a reverse proxy to a node, for tests that meddle with its answers.
//
// It reads each request whole before passing it on. Otherwise the proxy's server closes the request's body as the answer
// starts, and a transport that has yet to see that body's end drops the connection in the middle of the answer.
func Proxy(node *url.URL) *httputil.ReverseProxy {
	return &httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) {
		r.SetURL(node)
		r.Out.Host = r.In.Host // An SQS call signs it.
		if r.Out.Body == nil {
			return
		}
		if body, err := io.ReadAll(r.Out.Body); err == nil {
			r.Out.Body = io.NopCloser(bytes.NewReader(body))
		}
	}}
}
