package client

import (
	"context"
	"maps"

	"github.com/busq/busq/api/wire"
)

// A Tracer follows messages from their senders to their handlers. Package otelbusq has one for OpenTelemetry.
type Tracer interface {
	// StartSend is called before a push, a send or a request. The entries of trace are added to each message's meta,
	// unless it has one of them already, or has no room. end is given the id of a single pushed message.
	StartSend(ctx context.Context, outgoing Outgoing) (trace map[string]string, end func(id string, err error))
	// StartHandler is called before a handler, which runs under the context that it returns.
	StartHandler(ctx context.Context, incoming Incoming) (_ context.Context, end func(err error))
}

// Outgoing describes a push, a send or a request to a [Tracer].
type Outgoing struct {
	// Subject is empty for a batch whose messages have different subjects.
	Subject string
	// BatchSize is the number of messages in a batch, and 0 for a single message.
	BatchSize int
	// Request means that the caller waits for an answer.
	Request bool
}

// Incoming describes a handler's message to a [Tracer].
type Incoming struct {
	Subject string
	// ID is empty for a message on the bus, unless it is the copy of a pushed one.
	ID   string
	Meta map[string]string
}

// noTracer stands in when the program has given none.
type noTracer struct{}

func (noTracer) StartSend(context.Context, Outgoing) (map[string]string, func(string, error)) {
	return nil, func(string, error) {}
}

func (noTracer) StartHandler(ctx context.Context, _ Incoming) (context.Context, func(error)) {
	return ctx, func(error) {}
}

// outgoingBatch describes a batch of count messages.
func outgoingBatch(count int, subjectAt func(int) string) Outgoing {
	batch := Outgoing{BatchSize: count}
	for i := range count {
		subject := subjectAt(i)
		if i > 0 && subject != batch.Subject {
			return Outgoing{BatchSize: count}
		}
		batch.Subject = subject
	}
	return batch
}

func (m *BusMessage) incoming() Incoming {
	return Incoming{Subject: m.Subject, ID: m.QueuedID, Meta: m.Meta}
}

// withTrace returns meta with the trace's entries, and changes neither. Tracing never makes a call fail, so a meta that
// has no room for the trace goes without it.
func withTrace(meta, trace map[string]string) map[string]string {
	if len(trace) == 0 {
		return meta
	}
	joined := maps.Clone(trace)
	maps.Copy(joined, meta)
	if len(joined) < len(meta)+len(trace) || wire.CheckMeta(joined) != nil {
		return meta
	}
	return joined
}
