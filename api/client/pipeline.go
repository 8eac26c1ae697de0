package client

import (
	"bytes"
	"cmp"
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

// A batchItem is one item of a batch, and the way back to its caller.
type batchItem struct {
	body    []byte
	timeout time.Duration
	ended   chan outcome
}

type outcome struct {
	Reply
	err error
}

// init names the route under /v1, which is also the field that lists the items.
func (p *pipeline) init(c *Client, name string, repeat repeat) {
	p.client, p.name, p.repeat = c, name, repeat
	p.send, p.size = p.sendBatch, func(t batchItem) int { return len(t.body) }
}

// enter reports whether the caller is the only one, for whom the plain route is quicker.
func (p *pipeline) enter() (alone bool) { return p.callers.Add(1) == 1 }

func (p *pipeline) leave() { p.callers.Add(-1) }

func (p *pipeline) do(ctx context.Context, body []byte, timeout time.Duration) (Reply, error) {
	t := batchItem{body: body, timeout: timeout, ended: make(chan outcome, 1)}
	if _, err := p.merger.do(ctx, t); err != nil {
		return Reply{}, err
	}
	select {
	case o := <-t.ended:
		return o.Reply, o.err
	case <-ctx.Done():
		return Reply{}, ctx.Err()
	}
}

// sendBatch returns once the batch has been accepted or has failed.
func (p *pipeline) sendBatch(ctx context.Context, callers []*mergedCaller[batchItem, struct{}]) {
	if err := ctx.Err(); err != nil {
		failAll(callers, err)
		return
	}
	waiting, size := make([]chan outcome, len(callers)), envelopeBytes
	batch := &call{method: http.MethodPost, path: "/v1/" + p.name, bus: true, repeat: p.repeat, retryFor: p.client.retryFor}
	for i, r := range callers {
		waiting[i], size = r.item.ended, size+len(r.item.body)+1
		if timeout := r.item.timeout; timeout > 0 {
			batch.wait, batch.retryFor = max(batch.wait, timeout), min(batch.retryFor, timeout)
		}
	}
	batch.body = append(appendString(append(make([]byte, 0, size), '{'), p.name), ":["...)
	for _, r := range callers {
		batch.body = append(append(batch.body, r.item.body...), ',')
	}
	batch.body = append(batch.body[:len(batch.body)-1], "]}"...)

	// The call outlives ctx, unless that ends before it is accepted.
	flight, cancel := context.WithCancel(context.Background())
	defer context.AfterFunc(ctx, cancel)()
	accepted := make(chan struct{})
	accept := sync.OnceFunc(func() { close(accepted) })
	streamed := false
	batch.streamType, batch.stream = jsonContent[0], func(answer io.Reader) error {
		streamed = true
		accept()
		return readOutcomes(answer, waiting)
	}
	go func() {
		defer cancel()
		defer accept()
		err := cmp.Or(p.client.do(flight, batch, nil), error(&Error{Code: codeOutcomeUnknown, Detail: "the answer left out this item"}))
		if !streamed && Code(err) != "" && !transient(err) {
			err = errGoAlone // a refusal may be the fault of just one item, and changed nothing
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

// readOutcomes hands each outcome to its caller, and strikes that caller from the list.
func readOutcomes(answer io.Reader, waiting []chan outcome) error {
	r := &fieldReader{decoder: decoders.Get().(*jsontext.Decoder)}
	defer decoders.Put(r.decoder)
	r.decoder.Reset(answer, verbatim)
	r.expect('{')
	r.expect('"')
	var project run[string]
	for r.expect('['); r.more(']'); {
		var o outcome
		index := uint64(len(waiting))
		for r.expect('{'); r.more('}'); {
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
