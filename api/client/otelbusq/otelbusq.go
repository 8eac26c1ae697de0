// Package otelbusq traces a busq client with OpenTelemetry. A program that does not import it links none of OpenTelemetry.
//
//	c, err := client.New(client.Config{Tracer: otelbusq.NewTracer(nil)})
//
// A push, a send or a request has the span "send SUBJECT", whose W3C trace context travels in the meta of each message. A
// handler runs in the span "process SUBJECT", which is that span's child and links to it. Names and attributes follow the
// semantic conventions for messaging.
package otelbusq

import (
	"context"
	"fmt"
	"strings"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"

	"github.com/busq/busq/api/client"
)

const messageIDKey = attribute.Key("messaging.message.id")

// propagator is always W3C's, because a repeated push may differ from the first only in traceparent and tracestate.
var propagator propagation.TraceContext

type tracer struct{ spans trace.Tracer }

// NewTracer returns a tracer for [client.Config]. A nil provider means the global one.
func NewTracer(provider trace.TracerProvider) client.Tracer {
	if provider == nil {
		provider = otel.GetTracerProvider()
	}
	return tracer{spans: provider.Tracer("github.com/busq/busq/api/client/otelbusq")}
}

func (t tracer) StartSend(ctx context.Context, outgoing client.Outgoing) (map[string]string, func(string, error)) {
	kind := trace.SpanKindProducer
	if outgoing.Request {
		kind = trace.SpanKindClient
	}
	ctx, span := t.start(ctx, "send", outgoing.Subject, trace.WithSpanKind(kind))
	if outgoing.BatchSize > 0 {
		span.SetAttributes(attribute.Int("messaging.batch.message_count", outgoing.BatchSize))
	}
	carrier := propagation.MapCarrier{}
	propagator.Inject(ctx, carrier)
	return carrier, func(id string, err error) { end(span, id, err) }
}

func (t tracer) StartHandler(ctx context.Context, incoming client.Incoming) (context.Context, func(error)) {
	options := []trace.SpanStartOption{trace.WithSpanKind(trace.SpanKindConsumer)}
	sender := trace.SpanContextFromContext(propagator.Extract(context.Background(), propagation.MapCarrier(incoming.Meta)))
	if sender.IsValid() {
		ctx = trace.ContextWithRemoteSpanContext(ctx, sender)
		options = append(options, trace.WithLinks(trace.Link{SpanContext: sender}))
	} else {
		// The span in which the worker was started has nothing to do with this message.
		options = append(options, trace.WithNewRoot())
	}
	ctx, span := t.start(ctx, "process", incoming.Subject, options...)
	return ctx, func(err error) { end(span, incoming.ID, err) }
}

func (t tracer) start(
	ctx context.Context, operation, subject string, options ...trace.SpanStartOption,
) (context.Context, trace.Span) {
	attributes := []attribute.KeyValue{
		attribute.String("messaging.system", "busq"),
		attribute.String("messaging.operation.name", operation),
		attribute.String("messaging.operation.type", operation),
	}
	if subject != "" {
		attributes = append(attributes, attribute.String("messaging.destination.name", subject))
	}
	return t.spans.Start(ctx, strings.TrimSpace(operation+" "+subject), append(options, trace.WithAttributes(attributes...))...)
}

func end(span trace.Span, id string, err error) {
	if id != "" {
		span.SetAttributes(messageIDKey.String(id))
	}
	if err != nil {
		kind := client.Code(err)
		if kind == "" {
			kind = fmt.Sprintf("%T", err)
		}
		span.SetAttributes(attribute.String("error.type", kind))
		span.SetStatus(codes.Error, err.Error())
	}
	span.End()
}
