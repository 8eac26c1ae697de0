package client_test

import (
	"crypto/tls"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/busq/busq/api/client"
)

// A take is never repeated, so it would fail if it were written to a connection that the server has closed.
func TestAConnectionIsKeptUntilItsServerClosesIt(t *testing.T) {
	for name, start := range map[string]func(*httptest.Server){
		"http": (*httptest.Server).Start, "https": (*httptest.Server).StartTLS,
	} {
		t.Run(name, func(t *testing.T) {
			server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
				w.WriteHeader(http.StatusEarlyHints)
				_, _ = io.WriteString(w, `{"messages":[]}`)
			}))
			var used, requests atomic.Int64
			var seen sync.Map
			server.Config.ConnState = func(conn net.Conn, state http.ConnState) {
				if state != http.StateActive {
					return
				}
				requests.Add(1)
				if _, old := seen.LoadOrStore(conn, true); !old {
					used.Add(1)
				}
			}
			start(server)
			defer server.Close()
			c := connect(t, client.Config{
				URLs: []string{server.URL}, TLS: server.Client().Transport.(*http.Transport).TLSClientConfig,
			})
			for range 3 {
				for range 5 {
					must(c.Take(bounded(t), "q", client.TakeOptions{}))(t)
				}
				server.CloseClientConnections()
			}
			// On a busy machine, a probe may add a request and a connection.
			if probes := requests.Load() - 15; used.Load() > 3+probes {
				t.Errorf("%d requests used %d connections", requests.Load(), used.Load())
			}
		})
	}
}

func TestAnUntrustedCertificateIsAFinalError(t *testing.T) {
	server := httptest.NewTLSServer(http.NotFoundHandler())
	defer server.Close()
	_, err := connect(t, client.Config{URLs: []string{server.URL}}).Push(bounded(t), "q", 1, client.PushOptions{})
	if _, untrusted := errors.AsType[*tls.CertificateVerificationError](err); !untrusted || client.Code(err) != "" {
		t.Errorf("got %v", err)
	}
}
