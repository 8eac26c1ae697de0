package peer

import (
	"bytes"
	"context"
	"crypto/rand"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/busq/busq/log/pack"
)

// connect returns both ends of a raw connection.
func connect(t *testing.T, from, to *node, listener net.Listener) (*Conn, *Conn) {
	t.Helper()
	dialled, err := from.Dial(t.Context(), Raft, to.target)
	if err != nil {
		t.Fatal(err)
	}
	accepted, err := listener.Accept()
	if err != nil {
		t.Fatal(err)
	}
	return dialled, accepted.(*Conn)
}

func rawPair(t *testing.T) (a, b *node, dialled, accepted *Conn) {
	a = newNode(t, Identity{"a", "a1", ""}, Config{})
	b = newNode(t, Identity{"b", "b1", "c"}, Config{})
	listener := b.Listen(Raft)
	b.Start()
	dialled, accepted = connect(t, a, b, listener)
	return a, b, dialled, accepted
}

func TestRawConnectionCarriesBytesAndIdentities(t *testing.T) {
	_, _, dialled, accepted := rawPair(t)
	if dialled.Remote() != (Identity{"b", "b1", "c"}) || accepted.Remote() != (Identity{"a", "a1", ""}) {
		t.Fatalf("identities: %v and %v", dialled.Remote(), accepted.Remote())
	}
	sent := make([]byte, 1<<20+7)
	rand.Read(sent)
	go func() {
		_, _ = dialled.Write(sent[:10])
		_, _ = dialled.Write(sent[10:])
		dialled.Close()
	}()
	if got, err := io.ReadAll(accepted); err != nil || !bytes.Equal(got, sent) {
		t.Fatalf("read %d of %d bytes: %v", len(got), len(sent), err)
	}
}

func TestRawConnectionsEndWithEitherEndpointOrIdleness(t *testing.T) {
	for name, end := range map[string]func(a, b *node, accepted *Conn){
		"dialer":   func(a, _ *node, _ *Conn) { a.Close() },
		"acceptor": func(_, b *node, _ *Conn) { b.Close() },
		"idle":     func(_, _ *node, accepted *Conn) { accepted.CloseWhenIdle(10 * time.Millisecond) },
	} {
		t.Run(name, func(t *testing.T) {
			a, b, dialled, accepted := rawPair(t)
			ended := make(chan error)
			for _, conn := range []*Conn{dialled, accepted} {
				go func() { _, err := conn.Read(make([]byte, 1)); ended <- err }()
			}
			end(a, b, accepted)
			for range 2 {
				if next(t, ended) == nil {
					t.Fatal("a read succeeded")
				}
			}
		})
	}
}

func TestSecretsRotateByRollingRestarts(t *testing.T) {
	stages := [][]string{{"old"}, {"old", "new"}, {"new", "old"}, {"new"}}
	for i := range stages[1:] {
		for _, pair := range [][2][]string{{stages[i], stages[i+1]}, {stages[i+1], stages[i]}} {
			a := newNode(t, Identity{Name: "a"}, Config{Secrets: pair[0]})
			b := newNode(t, Identity{Name: "b"}, Config{Secrets: pair[1]})
			listener := b.Listen(Raft)
			b.Start()
			connect(t, a, b, listener)
		}
	}
}

func TestRefusalsAreLoggedOnceOnBothSides(t *testing.T) {
	refuse := Config{Vet: func(_ Channel, remote Identity) error { return errors.New(remote.Name + " was removed") }}
	for name, test := range map[string]struct {
		dialer, acceptor Config
		from             Identity
		want             Target
		channel          Channel
		reason           string
	}{
		"other secret":            {dialer: Config{Secrets: []string{"hunter2"}}, reason: "secrets differ"},
		"dialer's first secret":   {dialer: Config{Secrets: []string{"hunter2", secret}}, reason: "secrets differ"},
		"acceptor's first secret": {acceptor: Config{Secrets: []string{"hunter2", secret}}, reason: "secrets differ"},
		"other cluster": {
			from: Identity{Name: "a", Cluster: "d"}, want: Target{Incarnation: "b0"}, reason: "another cluster",
		},
		"other name":         {want: Target{Name: "z"}, reason: "dialled z but reached b"},
		"other incarnation":  {want: Target{Incarnation: "b0"}, reason: "no longer has the data folder"},
		"same name":          {from: Identity{Name: "b"}, reason: "both ends are named b"},
		"unknown channel":    {channel: 99, reason: "does not serve channel 99"},
		"vetted by acceptor": {acceptor: refuse, reason: "a was removed"},
		"vetted by dialer":   {dialer: refuse, reason: "b was removed"},
	} {
		t.Run(name, func(t *testing.T) {
			if test.from.Name == "" {
				test.from.Name = "a"
			}
			a := newNode(t, test.from, test.dialer)
			b := newNode(t, Identity{"b", "b1", "c"}, test.acceptor)
			b.Listen(Raft)
			b.Start()
			test.want.Address = b.target.Address
			for range 3 {
				_, err := a.Dial(t.Context(), max(test.channel, Raft), test.want)
				refusal, ok := errors.AsType[*RefusedError](err)
				if !ok || !strings.Contains(refusal.Reason, test.reason) || Gone(err) {
					t.Fatalf("got %v", err)
				}
				if proved := test.reason != "secrets differ"; proved != (refusal.Remote.Incarnation == "b1") {
					t.Fatalf("the refusal names %v", refusal.Remote)
				}
			}
			eventually(t, "the acceptor logs", func() bool { return b.logged("peer="+test.from.Name) > 0 })
			b.Close()
			for _, n := range []*node{a, b} {
				if n.logged("\n") != 1 || n.logged(test.reason) != 1 || n.logged("hunter2")+n.logged(secret) != 0 {
					t.Fatalf("log: %s", &n.log)
				}
			}
		})
	}
}

func TestClusterIsReadAtEachHandshake(t *testing.T) {
	a, b, _, _ := rawPair(t)
	a.identity.Store(&Identity{"a", "a1", "elsewhere"})
	if _, err := a.Dial(t.Context(), Raft, b.target); err == nil || !strings.Contains(err.Error(), "another cluster") {
		t.Fatalf("got %v", err)
	}
}

func TestANewerHelloAndOtherProtocolsAreRefused(t *testing.T) {
	a, b, _, _ := rawPair(t)
	anonymous := a.keys.config()
	older := a.keys.config()
	anonymous.Certificates = nil
	older.MinVersion = tls.VersionTLS12
	older.MaxVersion = tls.VersionTLS12
	greet := func(config *tls.Config, greeting []byte) (hello, error) {
		conn, err := tls.Dial("tcp", b.target.Address, config)
		if err != nil {
			return hello{}, err
		}
		defer conn.Close()
		_, _ = conn.Write(greeting)
		return readHello(conn)
	}
	var valid bytes.Buffer
	_ = writeHello(&valid, hello{Channel: Raft, From: Identity{Name: "a"}})
	for _, config := range []*tls.Config{anonymous, older} {
		if answer, err := greet(config, valid.Bytes()); err == nil {
			t.Fatalf("an unauthenticated caller was told %v", answer)
		}
	}
	if answer, err := greet(a.keys.config(), []byte{0, 0, 0, 1, pack.MaxVersion + 1}); err != nil ||
		!strings.Contains(answer.Refusal, "upgrade b") {
		t.Fatalf("got %v, %v", answer, err)
	}
}

func TestGoneTellsRefusalFromSilence(t *testing.T) {
	a := newNode(t, Identity{Name: "a"}, Config{})
	b := newNode(t, Identity{Name: "b"}, Config{}) // listens, and never answers
	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	if _, err := a.Dial(ctx, Raft, b.target); !errors.Is(err, context.DeadlineExceeded) || Gone(err) {
		t.Fatalf("silence gave %v", err)
	}
	b.Close()
	if _, err := a.Dial(t.Context(), Raft, b.target); !Gone(err) {
		t.Fatalf("a closed port gave %v", err)
	}
}
