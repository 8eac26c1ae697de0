package bus

import (
	"context"
	"encoding/json"
	"errors"
	"reflect"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/busq/busq/log/problem"
)

var (
	plant  = Caller{Project: "plant", TokenID: "t1", Name: "line", Broadcasts: true}
	office = Caller{Project: "office", TokenID: "t2", Name: "desk", Broadcasts: true}
)

func same[T any](t testing.TB, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Fatalf("got %+v, want %+v", got, want)
	}
}

func codeOf(err error) string {
	if refusal, ok := errors.AsType[*problem.Refusal](err); ok {
		return string(refusal.Code)
	}
	if err != nil {
		return err.Error()
	}
	return ""
}

func on(patterns ...string) Options { return Options{Patterns: patterns, Queued: true} }

func responder(group string) Options {
	return Options{Patterns: []string{"calc"}, Group: group, Requests: true, Broadcasts: true}
}

// A reader follows one subscription through one node.
type reader struct {
	t      testing.TB
	via    *node
	caller Caller
	id     string
	cursor uint64
}

func (n *node) listen(t testing.TB, caller Caller, options Options) *reader {
	t.Helper()
	id, err := n.Subscribe(context.Background(), context.Background(), caller, options)
	same(t, err, nil)
	return &reader{t: t, via: n, caller: caller, id: id}
}

func (r *reader) through(n *node) *reader {
	r.via = n
	return r
}

func (r *reader) try(ctx context.Context, wait time.Duration) (Batch, error) {
	poll := Poll{After: r.cursor, Max: 2 * maxBufferedMessages, MaxBytes: 2 * maxBufferedBytes, Wait: wait}
	batch, err := r.via.Poll(ctx, r.caller, r.id, poll)
	if err == nil {
		r.cursor = batch.Cursor
	}
	return batch, err
}

// next returns all the messages that have arrived, once the network is quiet.
func (r *reader) next() Batch {
	r.t.Helper()
	synctest.Wait()
	batch, err := r.try(context.Background(), 0)
	same(r.t, err, nil)
	return batch
}

func (r *reader) heard() (payloads []string) {
	r.t.Helper()
	for _, m := range r.next().Messages {
		payloads = append(payloads, string(fieldsOf(r.t, m)["payload"]))
	}
	return payloads
}

// wait opens a poll, and returns a function that cuts it.
func (r *reader) wait() (cut func()) {
	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan struct{})
	go func() {
		defer close(done)
		_, _ = r.try(ctx, time.Minute)
	}()
	synctest.Wait()
	return func() {
		cancel()
		<-done
		synctest.Wait()
	}
}

func (r *reader) unsubscribe() {
	r.t.Helper()
	same(r.t, r.via.Unsubscribe(context.Background(), r.caller, r.id), nil)
}

// answer replies to the one request that has arrived.
func (r *reader) answer(reply Reply) {
	r.t.Helper()
	messages := r.next().Messages
	same(r.t, len(messages), 1)
	same(r.t, r.via.Reply(context.Background(), r.caller, messages[0].ReplyTo, reply), nil)
}

func fieldsOf(t testing.TB, m Delivery) (fields map[string]json.RawMessage) {
	t.Helper()
	same(t, json.Unmarshal([]byte("{"+string(m.Fields)+"}"), &fields), nil)
	return fields
}

func (n *node) say(subject, payload string) int {
	return n.Bus.Send(context.Background(), plant.Project, []Message{{Subject: subject, Payload: []byte(payload)}})[0]
}

func (n *node) sayAll(subject string, payloads []string) []int {
	messages := make([]Message, len(payloads))
	for i, payload := range payloads {
		messages[i] = Message{Subject: subject, Payload: []byte(payload)}
	}
	return n.Bus.Send(context.Background(), plant.Project, messages)
}

func numbers(from, to int) (payloads []string) {
	for i := from; i < to; i++ {
		payloads = append(payloads, strconv.Itoa(i))
	}
	return payloads
}

func textOf(bytes int) string { return `"` + strings.Repeat("x", bytes-2) + `"` }

// A requestResult is how a request ended, and how long that took.
type requestResult struct {
	response Response
	err      error
	took     time.Duration
}

const requestTimeout = 5 * time.Second

// ask starts a request to "calc", and returns a function that waits for its end.
func (n *node) ask() func() requestResult {
	ended := make(chan requestResult, 1)
	go func() {
		start := time.Now()
		m := Message{Subject: "calc", Payload: []byte("1"), Broadcast: true, By: plant.Name}
		response, err := n.Request(context.Background(), plant, m, requestTimeout)
		ended <- requestResult{response: response, err: err, took: time.Since(start)}
	}()
	synctest.Wait()
	return func() requestResult { return <-ended }
}

// pass advances the fake clock, and lets everything that it wakes run.
func pass(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}
