package client

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-json-experiment/json/jsontext"
)

// A pipeline merges bus requests, or replies, into batches. The next batch leaves as soon as a node has accepted the
// last, whose outcomes then arrive one by one, so a slow item holds up no other. A caller that gives up leaves its
// item to end by itself.
type pipeline struct {
	merger[batchItem, struct{}]
	client  *Client
	name    string
	repeat  repeat
	callers atomic.Int64
}

// A batchItem is one item of a batch, and the channel on which its caller waits.
type batchItem struct {
	body    []byte
	timeout time.Duration
	ended   chan outcome
}

type outcome struct {
	Reply
	err error
}

// init prepares the pipeline. name is both its route under /v1 and the body's field that lists the items.
func (p *pipeline) init(c *Client, name string, repeat repeat) {
	p.client = c
	p.name = name
	p.repeat = repeat
	p.send = p.sendBatch
	p.size = func(item batchItem) int { return len(item.body) }
}

// enter counts a caller, and reports whether it is the only one, for whom the plain route is quicker.
func (p *pipeline) enter() (alone bool) { return p.callers.Add(1) == 1 }

func (p *pipeline) leave() { p.callers.Add(-1) }

func (p *pipeline) do(ctx context.Context, body []byte, timeout time.Duration) (Reply, error) {
	item := batchItem{body: body, timeout: timeout, ended: make(chan outcome, 1)}
	if _, err := p.merger.do(ctx, item); err != nil {
		return Reply{}, err
	}
	select {
	case o := <-item.ended:
		return o.Reply, o.err
	case <-ctx.Done():
		return Reply{}, ctx.Err()
	}
}

// sendBatch returns once the batch has been accepted or has failed.
func (p *pipeline) sendBatch(ctx context.Context, callers []*mergedCaller[batchItem, struct{}]) {
	if err := ctx.Err(); err != nil {
		failCallers(callers, err)
		return
	}
	waiting := make([]chan outcome, len(callers))
	size := envelopeBytes
	batch := &call{method: http.MethodPost, path: "/v1/" + p.name, bus: true, repeat: p.repeat, retryFor: p.client.retryFor}
	for i, caller := range callers {
		waiting[i] = caller.item.ended
		size += len(caller.item.body) + 1
		if timeout := caller.item.timeout; timeout > 0 {
			batch.wait = max(batch.wait, timeout)
			batch.retryFor = min(batch.retryFor, timeout)
		}
	}
	batch.body = fmt.Appendf(make([]byte, 0, size), `{"%s":[`, p.name)
	for i, caller := range callers {
		if i > 0 {
			batch.body = append(batch.body, ',')
		}
		batch.body = append(batch.body, caller.item.body...)
	}
	batch.body = append(batch.body, "]}"...)

	// The call outlives ctx, unless ctx ends before the node has accepted the batch.
	callCtx, cancel := context.WithCancel(context.Background())
	defer context.AfterFunc(ctx, cancel)()
	accepted := make(chan struct{})
	accept := sync.OnceFunc(func() { close(accepted) })
	streamed := false
	batch.streamType = jsonContent[0]
	batch.stream = func(answer io.Reader) error {
		streamed = true
		accept()
		return readOutcomes(answer, waiting)
	}
	go func() {
		defer cancel()
		defer accept()
		err := p.client.do(callCtx, batch, nil)
		if err == nil {
			err = &Error{Code: codeOutcomeUnknown, Detail: "the answer left out this item"}
		}
		if !streamed && Code(err) != "" && !transient(err) {
			err = errCallAlone // a refusal may be the fault of just one item, and changed nothing
		}
		for _, ended := range waiting {
			if ended != nil {
				ended <- outcome{err: err}
			}
		}
	}()
	<-accepted
}

// decoders keep their buffers between answers.
var decoders = sync.Pool{New: func() any { return new(jsontext.Decoder) }}

// readOutcomes hands each outcome to its caller, and sets that caller's entry in waiting to nil.
func readOutcomes(answer io.Reader, waiting []chan outcome) error {
	r := &fieldReader{decoder: decoders.Get().(*jsontext.Decoder)}
	defer decoders.Put(r.decoder)
	r.decoder.Reset(answer, verbatim)
	r.expect('{')
	r.expect('"')
	var project cachedField[string]
	r.expect('[')
	for r.more(']') {
		var o outcome
		index := uint64(len(waiting))
		r.expect('{')
		for r.more('}') {
			switch string(r.value()) {
			case `"index"`:
				index = r.number()
			case `"payload"`:
				o.Payload = bytes.Clone(r.value())
			case `"project"`:
				o.Project = project.read(r)
			case `"error"`:
				o.err = new(Error)
				r.into(o.err)
			default:
				r.value()
			}
		}
		if r.err != nil {
			break
		}
		if index >= uint64(len(waiting)) || waiting[index] == nil {
			return fmt.Errorf("an outcome for item %d, which is not waiting", index)
		}
		waiting[index] <- o
		waiting[index] = nil
	}
	if r.err == nil {
		_, r.err = io.Copy(io.Discard, answer) // so that the connection is kept
	}
	return r.err
}
