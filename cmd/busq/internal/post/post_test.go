package post

import (
	"bytes"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/busq/busq/api/client"
	"github.com/busq/busq/api/server/servertest"
	"github.com/busq/busq/api/wire"
	"github.com/busq/busq/cmd/busq/internal/relay"
)

const patience = 30 * time.Second

func secretOf(letter string) string {
	return "whsec_" + base64.StdEncoding.EncodeToString([]byte(strings.Repeat(letter, 32)))
}

func require(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// A rig is a node, and a deliverer from its queue "hooks" to an endpoint.
type rig struct {
	*client.Client
	t *testing.T
	// reports has the result of each request. stop ends the deliverer, and returns its log.
	reports chan error
	stop    func() string
}

func newRig(t *testing.T, config Config, handle http.HandlerFunc) *rig {
	t.Parallel()
	cluster := servertest.Start(t, 1)
	c, err := client.New(client.Config{URLs: cluster.URLs(), Token: cluster.AdminToken})
	require(t, err)
	t.Cleanup(c.Close)
	server := httptest.NewServer(handle)
	t.Cleanup(server.Close)
	config.URL = strings.Replace(server.URL, "//", "//user:hidden%2Fpassword@", 1) + "/hidden-path?key=hidden"
	endpoint, err := New(config)
	require(t, err)

	r := &rig{Client: c, t: t, reports: make(chan error, 100)}
	var log bytes.Buffer
	flow := relay.NewMonitor(slog.New(slog.NewTextHandler(&log, nil))).Flow("post")
	deliverer := Deliverer{
		Endpoint: endpoint, Loop: relay.Loop{Client: c, Pattern: "hooks", Flow: flow},
		Report: func(_ client.Message, failure error) { r.reports <- failure },
	}
	ctx, cancel := context.WithCancel(context.Background())
	ended := make(chan error, 1)
	go func() { ended <- deliverer.Run(ctx, client.WorkOptions{}) }()
	r.stop = sync.OnceValue(func() string {
		cancel()
		if err := <-ended; err != nil {
			t.Error(err)
		}
		return log.String()
	})
	t.Cleanup(func() { r.stop() })
	return r
}

func (r *rig) push(payload any, options client.PushOptions) string {
	id, err := r.Push(r.t.Context(), "hooks", payload, options)
	require(r.t, err)
	return id
}

// awaitEnd returns a message's status once it is dead or gone.
func (r *rig) awaitEnd(id string) wire.Status {
	r.t.Helper()
	ctx, cancel := context.WithTimeout(r.t.Context(), patience)
	defer cancel()
	for cursor := ""; ; {
		status, err := r.Status(ctx, id, client.StatusOptions{After: cursor, Wait: time.Second})
		require(r.t, err)
		if status.State == wire.StateDead || status.State.Ended() {
			return status
		}
		cursor = status.Cursor
	}
}

func TestARequestCarriesThePayloadAndASignatureByEachSecret(t *testing.T) {
	type received struct {
		*http.Request
		body []byte
	}
	requests := make(chan received, 1)
	secrets := []string{secretOf("a"), secretOf("b")}
	r := newRig(t, Config{Secrets: secrets}, func(_ http.ResponseWriter, request *http.Request) {
		body, _ := io.ReadAll(request.Body)
		requests <- received{Request: request, body: body}
	})
	for _, c := range []struct {
		payload         any
		kind            string
		body, givenKind string
	}{
		{payload: jsontext.Value(`{"n": 9007199254740993}`), body: `{"n": 9007199254740993}`, kind: "application/json"},
		{payload: client.Bytes("\x00\xff"), body: "\x00\xff", givenKind: "image/png", kind: "image/png"},
		{payload: client.Bytes{}, givenKind: "a\r\nInjected: yes", kind: "application/octet-stream"},
	} {
		id := r.push(c.payload, client.PushOptions{Meta: map[string]string{"content-type": c.givenKind}})
		got := <-requests
		user, password, _ := got.BasicAuth()
		described := fmt.Sprintln(string(got.body), got.Header.Get("Content-Type"), got.Header.Get("Webhook-Id"),
			got.Header.Get("Busq-Subject"), got.Header.Get("Busq-By"), user, password, got.URL, got.Header["Idempotency-Key"])
		if want := fmt.Sprintln(c.body, c.kind, id, "hooks admin user hidden/password /hidden-path?key=hidden []"); described != want {
			t.Errorf("got %q, want %q", described, want)
		}
		for secret, valid := range map[string]bool{secrets[0]: true, secrets[1]: true, secretOf("c"): false} {
			verifier, err := standardwebhooks.NewWebhook(secret)
			require(t, err)
			if err := verifier.Verify(got.body, got.Header); (err == nil) != valid {
				t.Errorf("verifying with %s: %v", secret, err)
			}
		}
		if status := r.awaitEnd(id); status.State != wire.StateDone {
			t.Errorf("the message is %s", status.State)
		}
	}
}

func TestTheStatusDecidesWhatBecomesOfAMessage(t *testing.T) {
	var waited atomic.Bool
	r := newRig(t, Config{}, func(w http.ResponseWriter, request *http.Request) {
		var status int
		_, _ = fmt.Fscan(request.Body, &status)
		switch {
		case status == 0: // This is what a server that echoes, and speaks no HTTP, would answer.
			conn, _, _ := http.NewResponseController(w).Hijack()
			fmt.Fprintf(conn, "%s\r\n\r\n", request.URL)
			conn.Close()
			return
		case status == http.StatusTooManyRequests && waited.Swap(true):
			status = http.StatusOK
		case status == http.StatusTooManyRequests, status == http.StatusInternalServerError:
			w.Header().Set("Retry-After", "1")
		}
		w.Header().Set("Location", "/hidden-elsewhere")
		w.WriteHeader(status)
		fmt.Fprint(w, request.URL)
	})
	for status, want := range map[int]string{
		0:   "dead 2 no answer from the endpoint: net/http: HTTP/1.x transport connection broken: malformed HTTP response",
		204: "done",
		307: "dead 2 the endpoint answered 307 Temporary Redirect; redirects are not followed",
		404: "dead 2 the endpoint answered 404 Not Found",
		410: "dead 1 the endpoint answered 410 Gone",
		500: "dead 2 the endpoint answered 500 Internal Server Error",
		503: "dead 2 the endpoint answered 503 Service Unavailable",
	} {
		end := r.awaitEnd(r.push(status, client.PushOptions{MaxAttempts: new(2)}))
		if got := fmt.Sprint(end.State, " ", end.Attempts, " ", end.Reason); !strings.HasPrefix(got, want) || strings.Contains(got, "hidden") {
			t.Errorf("%d: got %q, want %q", status, got, want)
		}
	}
	start := time.Now()
	end := r.awaitEnd(r.push(http.StatusTooManyRequests, client.PushOptions{MaxAttempts: new(1)}))
	if took := time.Since(start); end.State != wire.StateDone || took < 900*time.Millisecond {
		t.Errorf("after a Retry-After the message was %s in %s", end.State, took)
	}
	if log := r.stop(); strings.Contains(log, "hidden") || !strings.Contains(log, "failing") {
		t.Errorf("the log is:\n%s", log)
	}
}

func TestTheBodyAnswersAQueuedRequest(t *testing.T) {
	r := newRig(t, Config{}, func(w http.ResponseWriter, request *http.Request) {
		body, _ := io.ReadAll(request.Body)
		for string(body) == "endless" {
			if _, err := w.Write(make([]byte, 32<<10)); err != nil {
				return
			}
		}
		_, _ = w.Write(body)
	})
	for body, want := range map[string]string{
		`{"n": 1.10}`: `{"n": 1.10}`, "plain words\n": `"plain words"`, "": "null", "\xff": "neither JSON", "endless": "at most",
	} {
		answer, err := r.Ask(t.Context(), "hooks", client.Bytes(body), patience, client.PushOptions{})
		rejected := errors.Is(err, client.ErrRejected) && strings.Contains(err.Error(), want)
		if string(answer.Payload) != want && !rejected {
			t.Errorf("%q: got %s and %v, want %s", body, answer.Payload, err, want)
		}
	}
}

func TestAJobThatIsCancelledOrPastItsTimeEndsItsRequest(t *testing.T) {
	begun := make(chan struct{}, 1)
	cut := make(chan struct{}, 1)
	r := newRig(t, Config{}, func(_ http.ResponseWriter, request *http.Request) {
		_, _ = io.Copy(io.Discard, request.Body)
		begun <- struct{}{}
		<-request.Context().Done()
		cut <- struct{}{}
	})
	id := r.push(1, client.PushOptions{})
	<-begun
	_, err := r.Cancel(t.Context(), id)
	require(t, err)
	<-cut
	if failure, end := <-r.reports, r.awaitEnd(id); !errors.Is(failure, client.ErrCancelled) || end.State != wire.StateCancelled {
		t.Errorf("the request ended with %v, and the message is %s", failure, end.State)
	}

	id = r.push(2, client.PushOptions{MaxRun: time.Second, MaxAttempts: new(1)})
	<-cut
	if failure, end := <-r.reports, r.awaitEnd(id); !errors.Is(failure, client.ErrMaxRun) || end.Reason != "max_run exceeded" {
		t.Errorf("the request ended with %v, and the message with %q", failure, end.Reason)
	}
}

func TestOnlySilenceOrTheLongestDurationEndsASlowCall(t *testing.T) {
	const head = "HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n"
	for name, c := range map[string]struct {
		// The endpoint announces length bytes unless that is zero, and then sends some of them, one every 20 s.
		length, sent int
		replyTo      string
		want         error
		took         time.Duration
	}{
		"no answer":            {want: errSilent, took: maxSilence},
		"a slow answer":        {length: 3, sent: 3, replyTo: "r", took: time.Minute},
		"an answer that stops": {length: 3, sent: 1, replyTo: "r", want: errSilent, took: 20*time.Second + maxSilence},
		"an endless answer":    {length: 100, sent: 100, replyTo: "r", want: errTooSlow, took: maxDuration},
		"an unneeded body":     {length: 3, took: discardPatience},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				endpoint, err := New(Config{URL: "http://127.0.0.1/"})
				require(t, err)
				near, far := net.Pipe()
				endpoint.transport.DialContext = func(context.Context, string, string) (net.Conn, error) { return near, nil }
				var serving sync.WaitGroup
				serving.Go(func() { _, _ = io.Copy(io.Discard, far) })
				serving.Go(func() {
					time.Sleep(time.Nanosecond) // The answer must follow the request.
					if c.length > 0 {
						fmt.Fprintf(far, head, c.length)
					}
					for range c.sent {
						time.Sleep(20 * time.Second)
						fmt.Fprint(far, "1")
					}
				})
				start := time.Now()
				_, err = endpoint.post(t.Context(), client.Message{Payload: jsontext.Value("1"), ReplyTo: c.replyTo})
				if took := time.Since(start).Round(time.Second); !errors.Is(err, c.want) || took != c.took {
					t.Errorf("got %v after %s", err, took)
				}
				far.Close()
				serving.Wait()
			})
		})
	}
}

func TestRetryAfterIsSecondsOrADateAndIsBounded(t *testing.T) {
	now := time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	in := func(d time.Duration) string { return now.Add(d).Format(http.TimeFormat) }
	for _, c := range []struct {
		given, date string
		want        time.Duration
	}{
		{given: "120", want: 2 * time.Minute},
		{given: "0", want: minRetryAfter},
		{given: "99999999999999999999", want: maxRetryAfter},
		{given: in(time.Hour), want: time.Hour},
		{given: in(time.Hour), date: in(59 * time.Minute), want: time.Minute},
		{given: in(-time.Hour), want: minRetryAfter},
		{given: "Fri, 31 Dec 9999 23:59:59 GMT", want: maxRetryAfter},
		{given: "-1"}, {given: "1.5"}, {given: "soon"}, {given: ""},
	} {
		r := response{status: http.StatusServiceUnavailable, header: http.Header{"Retry-After": {c.given}, "Date": {c.date}}}
		if wait, asked := r.retryAfter(now); wait != c.want || asked != (c.want != 0) {
			t.Errorf("%q: got %s, %v", c.given, wait, asked)
		}
	}
}

func FuzzResponse(f *testing.F) {
	f.Add("120", []byte(`{"a": 1}`))
	f.Add("Fri, 31 Dec 1999 23:59:59 GMT", []byte("text\n"))
	f.Fuzz(func(t *testing.T, retryAfter string, body []byte) {
		r := response{status: http.StatusTooManyRequests, header: http.Header{"Retry-After": {retryAfter}}, body: body}
		if wait, asked := r.retryAfter(time.Now()); asked && (wait < minRetryAfter || wait > maxRetryAfter) {
			t.Errorf("a wait of %s", wait)
		}
		if value, err := r.answer(false); err == nil && !value.IsValid(jsontext.AllowDuplicateNames(true)) {
			t.Errorf("the answer %q is not JSON", value)
		}
	})
}

func TestABadURLOrSecretIsNamedAndNotShown(t *testing.T) {
	const good = "https://127.0.0.1/"
	for words, config := range map[string]Config{
		"not a URL":         {URL: "https://user:hidden%zz@127.0.0.1/"},
		"must start with":   {URL: "user:hidden@127.0.0.1"},
		"no host":           {URL: "https://user:hidden@/path"},
		"never be sent":     {URL: "https://user:1#hidden@127.0.0.1/"},
		"port":              {URL: "https://user:hidden@127.0.0.1:70000/"},
		"number 2 is not":   {URL: good, Secrets: []string{secretOf("a"), "whsec_hidden!"}},
		"fewer than 16 byt": {URL: good, Secrets: []string{"whsec_hiddenAA"}},
	} {
		if _, err := New(config); err == nil || !strings.Contains(err.Error(), words) || strings.Contains(err.Error(), "hidden") {
			t.Errorf("got %v, want %q", err, words)
		}
	}
}

func TestACopyNamesItsOrigin(t *testing.T) {
	endpoint, err := New(Config{URL: "http://127.0.0.1:1/in"})
	if err != nil {
		t.Fatal(err)
	}
	var message client.Message
	message.Subject = "alarms"
	message.Origin = "plant.boiler.alarm"
	request, err := endpoint.newRequest(t.Context(), message, func() {})
	if err != nil {
		t.Fatal(err)
	}
	if got := request.Header.Get("Busq-Origin"); got != message.Origin {
		t.Errorf("Busq-Origin is %q", got)
	}
}
