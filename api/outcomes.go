package api

import (
	"context"
	"net/http"
	"runtime"

	"github.com/busq/busq/bus"
)

// An outcome is how one item of a batch of requests or replies ended.
type outcome struct {
	index    int
	response bus.Response
	err      error
}

// streamOutcomes does count things at once. Its answer is one JSON value, written
// as each ends, so that a slow one holds up no other.
func (c *call) streamOutcomes(count int, do func(index int) (bus.Response, error)) error {
	admission := c.api.admission
	if err := claim(&admission.waiting, int64(count), maxWaitingCalls, &admission.refused.waiting, errTooManyWaits); err != nil {
		return err
	}
	defer admission.waiting.Add(-int64(count))

	ended := make(chan outcome, count)
	for i := range count {
		go func() {
			o := outcome{index: i, err: context.Canceled} // stands if the node ends this goroutine
			defer func() {
				admission.bytes.Add(o.bytes())
				ended <- o
			}()
			o.response, o.err = do(i)
		}()
	}
	out := spool{call: c, buffer: newBuffer(), contentType: jsonType}
	defer out.free()
	c.header().Set("X-Accel-Buffering", "no") // or nginx holds outcomes back
	out.raw(`{"outcomes":[`)
	for i := range count {
		if len(ended) == 0 {
			runtime.Gosched() // outcomes come in bursts, and the rest of one can share this write
		}
		if len(ended) == 0 || len(out.bytes) > spoolBytes {
			out.flush()
		}
		o := <-ended
		out.comma(i).raw(`{"index":`).number(int64(o.index))
		if o.err != nil {
			out.raw(`,"error":`).problem(c.problemFor(o.err))
		} else if o.response.Payload != nil {
			out.raw(`,"payload":`).json(o.response.Payload).raw(`,"project":`).word(o.response.Project)
		}
		out.raw("}")
		admission.bytes.Add(-o.bytes())
	}
	switch out.raw("]}\n"); {
	case !c.writer.Written():
		c.respond(http.StatusOK, jsonType, out.bytes)
	case len(out.bytes) <= smallBytes && out.err == nil:
		_, out.err = c.writer.Write(out.bytes) // unflushed, it shares a write with the answer's end
	default:
		out.flush()
	}
	return out.err
}

// bytes is what the outcome holds while it waits for a caller who may not be reading.
func (o *outcome) bytes() int64 {
	if o.err != nil {
		p := problemOf(o.err)
		return int64(len(p.Detail) + len(p.Details))
	}
	return int64(len(o.response.Payload))
}
