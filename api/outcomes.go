package api

import (
	"net/http"
	"runtime"

	"github.com/busq/busq/bus"
)

// streamOutcomes begins count things, each of which calls end once. Its answer is
// one JSON value, written as each ends, so that a slow one holds up no other.
func (c *call) streamOutcomes(count int, begin func(end func(bus.Outcome))) error {
	if err := c.admission.AddWaits(count); err != nil {
		return err
	}
	type held struct {
		bus.Outcome
		release func()
	}
	ended := make(chan held, count)
	begin(func(o bus.Outcome) { ended <- held{o, c.admission.Charge(heldBy(o))} })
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
		out.comma(i).raw(`{"index":`).number(int64(o.Index))
		if o.Err != nil {
			out.raw(`,"error":`).problem(c.problemFor(o.Err))
		} else if o.Payload != nil {
			out.raw(`,"payload":`).json(o.Payload).raw(`,"project":`).word(o.Project)
		}
		out.raw("}")
		o.release()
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

// heldBy is the bytes that an outcome holds while it waits for a caller who may not be reading.
func heldBy(o bus.Outcome) int {
	if o.Err != nil {
		p := problemOf(o.Err)
		return len(p.Detail) + len(p.Details)
	}
	return len(o.Payload)
}
