package process

import (
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"testing"

	"github.com/busq/busq/api/client"
)

func TestAFinishedJobIsAnsweredAlthoughItIsToldToStopJustThen(t *testing.T) {
	node := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(http.StatusNoContent)
	}))
	defer node.Close()
	c, err := client.New(client.Config{URLs: []string{node.URL}, Token: "token"})
	if err != nil {
		t.Fatal(err)
	}
	defer c.Close()
	orders, err := os.OpenFile(os.DevNull, os.O_WRONLY, 0)
	if err != nil {
		t.Fatal(err)
	}
	defer orders.Close()
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	// OnBadAnswer is called between the command's end and the reply.
	h := &Handler{
		Command: []string{"echo", "not JSON"}, Stderr: io.Discard, OnBadAnswer: func(error) { stop() }, guard: &guard{orders: orders},
	}
	defer h.progress.close()
	if err := h.Work(ctx, c, client.Message{ReplyTo: "q1"}); err != nil || ctx.Err() == nil {
		t.Errorf("the job ended with %v, and its context with %v", err, ctx.Err())
	}
}
