package client_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/busq/busq/api/client"
	"github.com/busq/busq/api/wire"
)

var atOnce = client.RotateOptions{Overlap: new(time.Duration(0))}

func TestAWorkerFollowsItsTokenFileThroughARotation(t *testing.T) {
	ctx, admin := begin(t)
	project := must(admin.WhoAmI(ctx))(t).Project
	issued := must(admin.IssueToken(ctx, wire.Issue{Name: "pump", Role: wire.RoleDevice, Project: project}))(t)
	path := filepath.Join(t.TempDir(), "token")
	check(t, os.WriteFile(path, []byte(issued.Token+"\n"), 0o600))
	device := connect(t, client.Config{TokenFile: path})
	working, stop := context.WithCancel(ctx)
	senders := make(chan string, 2)
	ended := make(chan error, 1)
	go func() {
		ended <- device.Work(working, "jobs", client.WorkOptions{}, func(_ context.Context, m client.Message) error {
			senders <- m.By
			return nil
		})
	}()
	push(ctx, t, device, "jobs", 1)
	equal(t, receive(ctx, t, senders), "pump")

	// The worker's long-poll is refused before the file has the new secret.
	secret := must(admin.RotateToken(ctx, issued.ID, atOnce))(t)
	check(t, os.WriteFile(path, []byte(secret), 0o600))
	push(ctx, t, device, "jobs", 2)
	equal(t, receive(ctx, t, senders), "pump")
	stop()
	check(t, receive(ctx, t, ended))
}

func TestAClientThatRotatesItsOwnTokenGoesOnWithTheNewSecret(t *testing.T) {
	ctx, admin := begin(t)
	project := must(admin.WhoAmI(ctx))(t).Project
	issued := must(admin.IssueToken(ctx, wire.Issue{Name: "pump", Role: wire.RoleDevice, Project: project}))(t)
	device := connect(t, client.Config{Token: issued.Token})
	secret := must(device.RotateToken(ctx, "", atOnce))(t)
	equal(t, must(device.WhoAmI(ctx))(t).ID, issued.ID)
	equal(t, must(connect(t, client.Config{Token: secret}).WhoAmI(ctx))(t).ID, issued.ID)
	stale := connect(t, client.Config{Token: issued.Token})
	await(ctx, t, func() error {
		if _, err := stale.WhoAmI(ctx); !errors.Is(err, client.ErrUnauthorized) {
			return errors.New("the old secret still works")
		}
		return nil
	})
}

func TestACallIsRepeatedWithAnotherTokenOnlyWhenThatIsSafe(t *testing.T) {
	const lost, rotated, revoked, sent, stored = "lost", `{"rotated":true}`, "null", `{"sent":true}`, "stored"
	for name, c := range map[string]struct {
		answers []string
		want    error
	}{
		"rotated":                      {answers: []string{rotated, stored}},
		"replaced":                     {answers: []string{revoked, stored}},
		"rotated after a lost answer":  {answers: []string{lost, rotated, stored}},
		"replaced after a lost answer": {answers: []string{lost, revoked}, want: client.ErrOutcomeUnknown},
		"already sent":                 {answers: []string{sent}, want: client.ErrUnauthorized},
		"never accepted":               {answers: []string{revoked, revoked, revoked, revoked}, want: client.ErrUnauthorized},
	} {
		t.Run(name, func(t *testing.T) {
			var calls, reads atomic.Int32
			node := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				if r.Method == http.MethodGet {
					return
				}
				w.Header().Set("Content-Type", "application/problem+json")
				switch answer := c.answers[calls.Add(1)-1]; answer {
				case lost:
					panic(http.ErrAbortHandler)
				case stored:
					w.WriteHeader(http.StatusCreated)
					fmt.Fprint(w, `{"id":"m","ids":["m"],"expires_at":null}`)
				default:
					w.WriteHeader(http.StatusUnauthorized)
					fmt.Fprintf(w, `{"status":401,"code":"unauthorized","detail":"no","details":%s}`, answer)
				}
			}))
			defer node.Close()
			source := func() (string, error) { return fmt.Sprint("token", reads.Add(1)), nil }
			caller := connect(t, client.Config{URLs: []string{node.URL}, TokenSource: source, NoMerging: true})
			wantError(t, errorOf(caller.Push(bounded(t), "q", 1, client.PushOptions{})), c.want)
			equal(t, int(calls.Load()), len(c.answers))
		})
	}
}

func TestABadTokenSourceIsNamed(t *testing.T) {
	empty := func() (string, error) { return " \n", nil }
	for words, config := range map[string]client.Config{
		"only one":           {Token: "a", TokenFile: "b"},
		"cannot read":        {TokenFile: filepath.Join(t.TempDir(), "missing")},
		"empty":              {TokenSource: empty},
		"control characters": {TokenSource: func() (string, error) { return "a\nb", nil }},
	} {
		if _, err := client.New(config); err == nil || !strings.Contains(err.Error(), words) {
			t.Errorf("got %v, want %q", err, words)
		}
	}
}
