package bus

import (
	"context"
	"errors"

	"github.com/busq/busq/log/pack"
	"github.com/busq/busq/log/problem"
)

// Subscribers share a message, but each answer that is relayed is a copy. So
// that one large message to many does not become as many copies at once, only a
// few large answers may wait for a link.
const (
	largeAnswerBytes = 16 << 10
	maxLargeAnswers  = 8
	// maxRelayedBytes is where a relayed answer stops, so that a caller who does not read it holds little.
	maxRelayedBytes = 256 << 10
)

// A relayedCall is a call that only the home of its address can serve.
type relayedCall struct {
	verb     verb
	caller   Caller
	address  string
	poll     Poll
	patterns []string
	answers  []Answer
}

type verb uint8

const (
	verbPoll verb = iota
	verbCut
	verbResubscribe
	verbUnsubscribe
	verbReply
)

// relay has a call served, here or on the node that its address names.
func (b *Bus) relay(ctx context.Context, e *relayedCall) (relayResult, error) {
	prefix, gone := subscriptionPrefix, errSubscriptionGone
	if e.verb == verbReply {
		prefix, gone = replyPrefix, errRequestGone
	}
	home, ok := homeOf(e.address, prefix)
	switch {
	case !ok:
		return relayResult{}, gone
	case home == b.node:
		return b.serveLocally(ctx, e)
	case !b.reaches(home):
		return relayResult{}, unreachable(home)
	}
	e.poll.MaxBytes = min(e.poll.MaxBytes, maxRelayedBytes)
	answer, err := b.link.Call(ctx, home, encodeFrame(e))
	var result relayResult
	if err == nil {
		err = pack.Decode(answer, &result)
	}
	switch {
	case err == nil && result.refusal.Code != "":
		return relayResult{}, &result.refusal
	case err == nil:
		if len(result.batch.Messages) > 0 {
			result.batch.CopiedBytes = len(answer)
		}
		return result, nil
	case ctx.Err() != nil:
		return relayResult{}, context.Cause(ctx)
	case e.verb == verbPoll:
		return relayResult{}, unreachable(home)
	default:
		return relayResult{}, problem.Refuse(problem.CodeOutcomeUnknown, "node %.64q, which serves this call, did not answer (%v); it is safe to repeat", home, err)
	}
}

func unreachable(node string) error {
	return problem.Refuse(problem.CodeUnavailable, "node %.64q, which serves this call, cannot be reached; retry shortly", node)
}

func (b *Bus) reaches(node string) bool {
	b.mu.RLock()
	defer b.mu.RUnlock()
	return b.peers[node] != nil
}

func (b *Bus) serveLocally(ctx context.Context, e *relayedCall) (relayResult, error) {
	if e.verb == verbReply {
		return relayResult{refusals: b.acceptAnswers(e.caller, e.answers)}, nil
	}
	b.mu.RLock()
	s := b.byID[e.address]
	b.mu.RUnlock()
	if s == nil || s.route.tokenID != e.caller.TokenID {
		return relayResult{}, errSubscriptionGone
	}
	var pending routeSync
	var err error
	switch e.verb {
	case verbPoll:
		batch, err := s.poll(ctx, e.poll)
		return relayResult{batch: batch}, err
	case verbCut:
		s.cut()
	case verbResubscribe:
		pending, err = s.setPatterns(distinct(e.patterns))
	case verbUnsubscribe:
		pending = s.end(errSubscriptionGone)
	}
	pending.await(ctx)
	return relayResult{}, err
}

// receive handles a frame that needs no answer. It runs on the link's reader, so
// it never waits.
func (b *Bus) receive(from string, data []byte) {
	if f, err := b.decode(from, data); err == nil {
		b.handle(f)
	}
}

func (b *Bus) handle(f frame) {
	switch f := f.(type) {
	case *messagesFrame:
		b.accept(f)
	case *requestFrame:
		b.acceptRequest(f)
	case *refusalFrame:
		b.correlator.refuseFor(f.replyTo, &f.why)
	}
}

func (b *Bus) serve(ctx context.Context, from string, data []byte) []byte {
	var result relayResult
	f, err := b.decode(from, data)
	switch f := f.(type) {
	case *routesFrame:
		b.applyRoutes(ctx, from, f)
	case *relayedCall:
		result, err = b.serveLocally(ctx, f)
	default:
		b.handle(f)
	}
	if err == nil {
		err = b.admitAnswer(ctx, result.batch)
	}
	if refusal, ok := errors.AsType[*problem.Refusal](err); ok {
		result = relayResult{refusal: *refusal}
	} else if err != nil {
		result = relayResult{refusal: *problem.Refuse(problem.CodeUnavailable, "node %q could not serve the call: %v", b.node, err)}
	}
	return pack.Encode(&result)
}

func (b *Bus) admitAnswer(ctx context.Context, batch Batch) error {
	bytes := 0
	for _, m := range batch.Messages {
		bytes += len(m.Fields)
	}
	if bytes < largeAnswerBytes {
		return nil
	}
	select {
	case b.largeAnswers <- struct{}{}:
		context.AfterFunc(ctx, func() { <-b.largeAnswers })
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

func (b *Bus) decode(from string, data []byte) (frame, error) {
	f, err := decodeFrame(data)
	if err != nil {
		b.logger.Warn("ignored a bus frame", "peer", from, "error", err)
	}
	return f, err
}
