package native

import (
	"net/http"
	"runtime"

	"github.com/busq/busq/api/server/codec"
	"github.com/busq/busq/api/server/rest"
	"github.com/busq/busq/bus"
	"github.com/busq/busq/log/problem"
)

// streamOutcomes begins count things, each of which calls end once. Its answer is
// one JSON value, written as each ends, so that a slow one holds up no other.
func streamOutcomes(c *rest.Call, count int, begin func(end func(bus.Outcome))) error {
	if err := c.Admission.AddWaits(count); err != nil {
		return err
	}
	type held struct {
		bus.Outcome
		release func()
	}
	ended := make(chan held, count)
	begin(func(o bus.Outcome) { ended <- held{o, c.Admission.Charge(heldBy(o))} })
	out := spool{call: c, Buffer: codec.NewBuffer(), contentType: rest.JSONType}
	defer out.Free()
	c.Header().Set("X-Accel-Buffering", "no") // or nginx holds outcomes back
	out.Raw(`{"outcomes":[`)
	for i := range count {
		if len(ended) == 0 {
			runtime.Gosched() // outcomes come in bursts, and the rest of one can share this write
		}
		if len(ended) == 0 || len(out.Bytes) > spoolBytes {
			out.flush()
		}
		o := <-ended
		out.Comma(i).Raw(`{"index":`).Number(int64(o.Index))
		if o.Err != nil {
			out.Raw(`,"error":`).Problem(c.ProblemFor(o.Err))
		} else if o.Payload != nil {
			out.Raw(`,"payload":`).JSON(o.Payload).Raw(`,"project":`).Word(o.Project)
		}
		out.Raw("}")
		o.release()
	}
	switch out.Raw("]}\n"); {
	case !c.Writer.Written():
		c.Respond(http.StatusOK, rest.JSONType, out.Bytes)
	case len(out.Bytes) <= rest.SmallBytes && out.err == nil:
		_, out.err = c.Writer.Write(out.Bytes) // unflushed, it shares a write with the answer's end
	default:
		out.flush()
	}
	return out.err
}

// heldBy is the bytes that an outcome holds while it waits for a caller who may not be reading.
func heldBy(o bus.Outcome) int {
	if o.Err != nil {
		p := problem.Of(o.Err)
		return len(p.Detail) + len(p.Details)
	}
	return len(o.Payload)
}
