package client_test

import (
	"context"
	"crypto/rand"
	"errors"
	"log"
	"os"
	"reflect"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/busq/busq/api/client"
	"github.com/busq/busq/api/server/servertest"
	"github.com/busq/busq/api/wire"
)

// patience leaves room for a busy machine. No test that passes waits for it.
const patience = 90 * time.Second

// shared serves the examples, and the tests that harm no node. Each test has a project of its own.
var shared *servertest.Cluster

func TestMain(m *testing.M) {
	cluster, err := servertest.New(3)
	if err != nil {
		log.Fatal(err)
	}
	defer cluster.Close()
	shared = cluster
	os.Setenv("BUSQ_URL", strings.Join(cluster.URLs(), ","))
	os.Setenv("BUSQ_TOKEN", cluster.AdminToken)
	m.Run()
}

// begin makes a test parallel, and gives it a client of the shared cluster.
func begin(t *testing.T) (context.Context, *client.Client) {
	t.Parallel()
	return bounded(t), connect(t, client.Config{})
}

func bounded(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	t.Cleanup(cancel)
	return ctx
}

// projects gives all the clients of one test the same project.
var projects sync.Map

func connect(t *testing.T, config client.Config) *client.Client {
	t.Helper()
	project, _ := projects.LoadOrStore(t, rand.Text())
	config.Project = project.(string)
	c := must(client.New(config))(t)
	t.Cleanup(c.Close)
	return c
}

func must[T any](value T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		check(t, err)
		return value
	}
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func errorOf[T any](_ T, err error) error { return err }

func wantError(t *testing.T, got, want error) {
	t.Helper()
	if !errors.Is(got, want) {
		t.Fatalf("got %v, want %v", got, want)
	}
}

func equal[T any](t *testing.T, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Fatalf("got %+v, want %+v", got, want)
	}
}

func receive[T any](ctx context.Context, t *testing.T, from <-chan T) (value T) {
	t.Helper()
	select {
	case value = <-from:
	case <-ctx.Done():
		t.Fatal("nothing arrived")
	}
	return value
}

// await repeats a check until it passes, for a change that no call can wait for.
func await(ctx context.Context, t *testing.T, check func() error) {
	t.Helper()
	for err := check(); err != nil; err = check() {
		select {
		case <-ctx.Done():
			t.Fatal(err)
		case <-time.After(10 * time.Millisecond):
		}
	}
}

func push(ctx context.Context, t *testing.T, c *client.Client, subject string, payload any) string {
	t.Helper()
	return must(c.Push(ctx, subject, payload, client.PushOptions{}))(t)
}

func lockOne(ctx context.Context, t *testing.T, c *client.Client, pattern string) client.Message {
	t.Helper()
	messages := must(c.Lock(ctx, pattern, client.LockOptions{Wait: client.LongPoll}))(t)
	equal(t, len(messages), 1)
	return messages[0]
}

func counts(ctx context.Context, t *testing.T, c *client.Client, subject string) wire.Counts {
	t.Helper()
	counts := must(c.Queue(ctx, subject))(t).Counts
	counts.Bytes = 0
	return counts
}
