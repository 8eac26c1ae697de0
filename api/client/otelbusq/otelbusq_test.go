package otelbusq_test

import (
	"context"
	"errors"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	sdk "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"
	"go.opentelemetry.io/otel/trace"

	"github.com/busq/busq/api/client"
	"github.com/busq/busq/api/client/otelbusq"
	"github.com/busq/busq/api/server/servertest"
	"github.com/busq/busq/api/wire"
)

// A rig is a traced client of a node of its own.
type rig struct {
	*testing.T
	*client.Client
	ctx      context.Context
	provider *sdk.TracerProvider
	recorder *tracetest.SpanRecorder
}

func newRig(t *testing.T) *rig {
	t.Parallel()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	t.Cleanup(cancel)
	r := &rig{T: t, ctx: ctx, recorder: tracetest.NewSpanRecorder()}
	r.provider = sdk.NewTracerProvider(sdk.WithSpanProcessor(r.recorder))
	cluster, err := servertest.New(1)
	r.check(err)
	t.Cleanup(func() { cluster.Close() })
	r.Client, err = client.New(client.Config{
		URLs: cluster.URLs(), Token: cluster.AdminToken, Tracer: otelbusq.NewTracer(r.provider),
	})
	r.check(err)
	t.Cleanup(r.Close)
	return r
}

func (r *rig) check(errs ...error) {
	r.Helper()
	if err := errors.Join(errs...); err != nil {
		r.Fatal(err)
	}
}

func errorOf[T any](_ T, err error) error { return err }

// newTrace returns a context in a trace of its own, and that trace's id.
func (r *rig) newTrace() (context.Context, string) {
	ctx, _ := r.provider.Tracer("test").Start(r.ctx, "caller")
	return ctx, traceOf(ctx)
}

func traceOf(ctx context.Context) string { return trace.SpanContextFromContext(ctx).TraceID().String() }

func (r *rig) span(name string) sdk.ReadOnlySpan {
	r.Helper()
	for _, span := range r.recorder.Ended() {
		if span.Name() == name {
			return span
		}
	}
	r.Fatalf("no span is named %q", name)
	return nil
}

// Each message's payload is the id of the trace in which it was pushed.
func TestEveryKindOfPushCarriesItsOwnTrace(t *testing.T) {
	r := newRig(t)
	const merged = 30
	errs := make([]error, merged)
	var pushing sync.WaitGroup
	for i := range merged {
		pushing.Go(func() {
			ctx, id := r.newTrace()
			errs[i] = errorOf(r.Push(ctx, "jobs", id, client.PushOptions{}))
		})
	}
	pushing.Wait()
	r.check(errs...)
	ctx, id := r.newTrace()
	draft := client.Draft{Subject: "jobs", Payload: id}
	r.check(
		errorOf(r.Push(ctx, "jobs", id, client.PushOptions{Key: "k"})),
		errorOf(r.Ask(ctx, "jobs", id, 0, client.PushOptions{})),
		errorOf(r.PushBatch(ctx, client.Batch{Messages: []client.Draft{draft, draft}})))
	r.check(r.Work(r.ctx, "jobs", client.WorkOptions{Count: merged + 4, Concurrency: 8},
		client.Typed(func(ctx context.Context, _ client.Message, want string) error {
			if got := traceOf(ctx); got != want {
				t.Errorf("a handler ran in trace %s, not in %s", got, want)
			}
			return nil
		})))
}

func TestSpansFollowTheMessagingConventions(t *testing.T) {
	r := newRig(t)
	id, err := r.Push(r.ctx, "jobs", 1, client.PushOptions{})
	r.check(err, r.Work(r.ctx, "jobs", client.WorkOptions{Count: 1}, func(context.Context, client.Message) error {
		return client.ErrTimeout
	}))
	send := r.span("send jobs")
	process := r.span("process jobs")
	if send.SpanKind() != trace.SpanKindProducer || process.SpanKind() != trace.SpanKindConsumer {
		t.Errorf("the kinds are %v and %v", send.SpanKind(), process.SpanKind())
	}
	if process.Parent().SpanID() != send.SpanContext().SpanID() || len(process.Links()) != 1 {
		t.Errorf("the handler's span has the parent %v and the links %v", process.Parent(), process.Links())
	}
	for name, value := range map[string]string{
		"messaging.system": "busq", "messaging.operation.type": "process", "messaging.destination.name": "jobs",
		"messaging.message.id": id, "error.type": "timeout",
	} {
		if !slices.Contains(process.Attributes(), attribute.String(name, value)) {
			t.Errorf("%s is not %q in %v", name, value, process.Attributes())
		}
	}
	if process.Status().Code != codes.Error {
		t.Errorf("the status of a failed handler is %v", process.Status())
	}
}

func TestTheBusCarriesTraces(t *testing.T) {
	r := newRig(t)
	heard := make(chan string, 2)
	listener, err := r.Subscribe(r.ctx, client.SubscribeOptions{Patterns: []string{"news"}},
		func(ctx context.Context, _ client.BusMessage) { heard <- traceOf(ctx) })
	r.check(err)
	defer listener.Close()
	responder, err := r.Respond(r.ctx, client.RespondOptions{Patterns: []string{"which"}},
		func(ctx context.Context, _ client.BusMessage) (any, error) { return traceOf(ctx), nil })
	r.check(err)
	defer responder.Close()

	ctx, id := r.newTrace()
	r.check(
		errorOf(r.Send(ctx, "news", 1, client.SendOptions{})),
		errorOf(r.SendBatch(ctx, []client.BusDraft{{Subject: "news", Payload: 2}})))
	for range 2 {
		if got := <-heard; got != id {
			t.Errorf("a subscriber ran in trace %s, not in %s", got, id)
		}
	}
	var asking sync.WaitGroup
	for range 10 {
		asking.Go(func() {
			ctx, id := r.newTrace()
			reply, err := r.Request(ctx, "which", 1, client.RequestOptions{})
			if err != nil || string(reply.Payload) != `"`+id+`"` {
				t.Errorf("a request in trace %s got %s, %v", id, reply.Payload, err)
			}
		})
	}
	asking.Wait()
}

func TestTracingMakesNoPushFail(t *testing.T) {
	r := newRig(t)
	full := map[string]string{}
	for i := range wire.MaxMetaEntries {
		full[strings.Repeat("a", i+1)] = "1"
	}
	r.check(errorOf(r.Push(r.ctx, "jobs", 1, client.PushOptions{Meta: full})))

	// Each repeat is in another trace.
	batch := client.Batch{Key: "k", Messages: []client.Draft{{Subject: "once", Payload: 1, Meta: map[string]string{"a": "1"}}}}
	for range 2 {
		r.check(errorOf(r.PushBatch(r.ctx, batch)), errorOf(r.Push(r.ctx, "once", 2, client.PushOptions{Key: "k"})))
	}
	queue, err := r.Queue(r.ctx, "once")
	if err != nil || queue.Ready != 2 {
		t.Errorf("the queue has %+v, %v", queue.Counts, err)
	}
}

func TestTheClientAloneLinksNoOpenTelemetry(t *testing.T) {
	packages, err := exec.Command("go", "list", "-deps", "github.com/busq/busq/api/client").Output()
	if err != nil || strings.Contains(string(packages), "opentelemetry") {
		t.Errorf("go list gave %v and\n%s", err, packages)
	}
}
