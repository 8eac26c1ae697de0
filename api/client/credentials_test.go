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
				switch answer := c.answers[calls.Add(1)-1]; answer {
				case lost:
					panic(http.ErrAbortHandler)
				case stored:
					w.WriteHeader(http.StatusCreated)
					fmt.Fprint(w, `{"id":"m","ids":["m"],"expires_at":null}`)
				default:
					refuse(w, answer)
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

// refuse answers with a 401 that has the given details.
func refuse(w http.ResponseWriter, details string) {
	w.Header().Set("Content-Type", "application/problem+json")
	w.WriteHeader(http.StatusUnauthorized)
	fmt.Fprintf(w, `{"status":401,"code":"unauthorized","detail":"no","details":%s}`, details)
}

func TestAPushWhoseAnswerIsLostIsNotRepeatedWithATokenThatAnotherCallHasRead(t *testing.T) {
	var caller atomic.Pointer[client.Client]
	var stored, reads atomic.Int32
	node := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		revoked := stored.Load() > 0 && r.Header.Get("Authorization") == "Bearer token1"
		switch {
		case revoked:
			refuse(w, "null")
		case r.Method == http.MethodGet:
			fmt.Fprint(w, `{"id":"second","name":"n","role":"device"}`)
		case stored.Add(1) == 1:
			_, _ = caller.Load().WhoAmI(r.Context()) // Its 401 makes the client read the second token.
			panic(http.ErrAbortHandler)
		default:
			fmt.Fprint(w, `{"ids":["m"]}`)
		}
	}))
	defer node.Close()
	source := func() (string, error) { return fmt.Sprint("token", reads.Add(1)), nil }
	caller.Store(connect(t, client.Config{URLs: []string{node.URL}, TokenSource: source}))
	_, err := caller.Load().Push(bounded(t), "q", 1, client.PushOptions{})
	equal(t, stored.Load(), 1)
	wantError(t, err, client.ErrOutcomeUnknown)
}

func TestARefusalAfterALostAnswerDoesNotSayThatNothingWasStored(t *testing.T) {
	var calls atomic.Int32
	node := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodPost && calls.Add(1) == 1 {
			panic(http.ErrAbortHandler)
		}
		refuse(w, "null")
	}))
	defer node.Close()
	caller := connect(t, client.Config{URLs: []string{node.URL}, Token: "fixed"})
	wantError(t, errorOf(caller.Push(bounded(t), "q", 1, client.PushOptions{})), client.ErrOutcomeUnknown)
}

func TestACallThatIsRefusedDuringTheClientsOwnRotationWaitsForTheNewSecret(t *testing.T) {
	rotating := make(chan struct{})
	refused := make(chan struct{})
	locking := make(chan struct{})
	node := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.Method == http.MethodGet:
			fmt.Fprint(w, `{"id":"own","name":"n","role":"device"}`)
		case strings.HasSuffix(r.URL.Path, "/rotate"):
			close(rotating)
			<-refused
			time.Sleep(100 * time.Millisecond) // The refusal arrives first.
			fmt.Fprint(w, `{"token":"new"}`)
		case r.Header.Get("Authorization") == "Bearer old":
			close(locking)
			<-rotating
			refuse(w, `{"rotated":true}`)
			close(refused)
		default:
			fmt.Fprint(w, `{"messages":[]}`)
		}
	}))
	defer node.Close()
	ctx := bounded(t)
	caller := connect(t, client.Config{URLs: []string{node.URL}, Token: "old"})
	rotated := make(chan error, 1)
	locked := make(chan error, 1)
	go func() { locked <- errorOf(caller.Lock(ctx, "q", client.LockOptions{Wait: time.Minute})) }()
	<-locking
	go func() { rotated <- errorOf(caller.RotateToken(ctx, "", atOnce)) }()
	check(t, receive(ctx, t, locked))
	check(t, receive(ctx, t, rotated))
}
