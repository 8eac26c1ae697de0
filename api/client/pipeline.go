package client

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"math"
	"net/http"
	"runtime"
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
	// crowded is set if the latest caller was not alone.
	crowded atomic.Bool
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
	p.gathers = true
	p.send = p.sendBatch
	p.size = func(item batchItem) int { return len(item.body) }
}

// enter counts a caller, and reports whether it is the only one, for whom the plain route is quicker.
func (p *pipeline) enter() (alone bool) {
	if callers := p.callers.Add(1); callers > 1 {
		p.crowded.Store(true)
		return false
	}
	// Requests and their outcomes arrive in bursts. After one, yielding lets the other callers that it woke show themselves.
	if p.crowded.Load() {
		runtime.Gosched()
	}
	alone = p.callers.Load() == 1
	p.crowded.Store(!alone)
	return alone
}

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
	decoder := decoders.Get().(*jsontext.Decoder)
	defer decoders.Put(decoder)
	decoder.Reset(answer, verbatim)
	for _, kind := range []jsontext.Kind{'{', '"', '['} {
		if token, err := decoder.ReadToken(); err != nil || token.Kind() != kind {
			return cmp.Or(err, errMalformed)
		}
	}
	for decoder.PeekKind() != ']' {
		item, err := decoder.ReadValue()
		if err != nil {
			return err
		}
		index, o, err := scanOutcome(item)
		if err != nil {
			return err
		}
		if index >= uint64(len(waiting)) || waiting[index] == nil {
			return fmt.Errorf("an outcome for item %d, which is not waiting", index)
		}
		waiting[index] <- o
		waiting[index] = nil
	}
	_, err := io.Copy(io.Discard, answer) // so that the connection is kept
	return err
}

func scanOutcome(item []byte) (index uint64, o outcome, err error) {
	index = math.MaxUint64
	s := &scanner{answer: item}
	s.object(func(name []byte) {
		switch string(name) {
		case `"index"`:
			index = s.number()
		case `"payload"`:
			o.Payload = bytes.Clone(s.value())
		case `"by"`:
			o.By = s.text()
		case `"project"`:
			o.Project = s.text()
		case `"error"`:
			o.err = new(Error)
			s.into(o.err)
		default:
			s.value()
		}
	})
	return index, o, s.finish()
}
