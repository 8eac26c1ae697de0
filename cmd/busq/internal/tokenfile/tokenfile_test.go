package tokenfile

import (
	"errors"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/busq/busq/api/client"
	"github.com/busq/busq/api/server/servertest"
	"github.com/busq/busq/api/wire"
)

func TestARotationThatLostItsAnswerIsFinishedByTheNextRun(t *testing.T) {
	require := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	at := func(location string, config client.Config) client.Config {
		config.URLs = []string{location}
		config.RetryFor = -1
		return config
	}
	connect := func(location string, config client.Config) *client.Client {
		c, err := client.New(at(location, config))
		require(err)
		t.Cleanup(c.Close)
		return c
	}
	cluster := servertest.Start(t, 1)
	node, err := url.Parse(cluster.URLs()[0])
	require(err)
	proxy := httputil.NewSingleHostReverseProxy(node)
	lossy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !strings.HasSuffix(r.URL.Path, "/rotate") {
			proxy.ServeHTTP(w, r)
			return
		}
		proxy.ServeHTTP(httptest.NewRecorder(), r)
		panic(http.ErrAbortHandler)
	}))
	defer lossy.Close()
	admin := connect(node.String(), client.Config{Token: cluster.AdminToken})

	// The first run's overlap is over at once, or is longer than the second run allows.
	for _, overlap := range []time.Duration{0, time.Hour} {
		issued, err := admin.IssueToken(t.Context(), wire.Issue{Name: "pump", Role: wire.RoleDevice})
		require(err)
		path := filepath.Join(t.TempDir(), "token")
		require(os.WriteFile(path, []byte(issued.Token), 0o640))
		fromFile := client.Config{TokenFile: path}
		if _, err := Rotate(t.Context(), at(lossy.URL, fromFile), overlap); !errors.Is(err, client.ErrOutcomeUnknown) {
			t.Fatalf("the first run ended with %v", err)
		}

		id, err := Rotate(t.Context(), at(node.String(), fromFile), 0)
		require(err)
		token, err := connect(node.String(), fromFile).WhoAmI(t.Context())
		require(err)
		saved, err := os.Stat(path)
		require(err)
		_, pendingErr := os.Stat(path + PendingSuffix)
		if id != issued.ID || token.ID != id || saved.Mode().Perm() != 0o640 || !errors.Is(pendingErr, fs.ErrNotExist) {
			t.Errorf("rotated %s, which is %+v, in a file of mode %s; the pending file: %v", id, token, saved.Mode(), pendingErr)
		}
		_, err = connect(node.String(), client.Config{Token: issued.Token}).WhoAmI(t.Context())
		if !errors.Is(err, client.ErrUnauthorized) {
			t.Errorf("the old secret got %v", err)
		}
	}
}
