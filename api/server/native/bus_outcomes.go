package native

import (
	"net/http"
	"runtime"
	"time"

	"github.com/busq/busq/api/server/codec"
	"github.com/busq/busq/api/server/rest"
	"github.com/busq/busq/bus"
	"github.com/busq/busq/log/problem"
)

// acceptDelay is how long the start of the answer waits for the first outcome, so that they can share a write. Clients
// send their next batch when the answer starts, so this is also the most that a slow batch holds up the next.
const acceptDelay = time.Millisecond

// streamOutcomes answers a batch of count requests or replies. begin starts them all, and each calls end once. The answer
// is one JSON value, to which each outcome is written when it ends, so that a slow one holds up no other.
func streamOutcomes(c *rest.Call, count int, begin func(end func(bus.Outcome))) error {
	if err := c.Admission.AddWaits(count); err != nil {
		return err
	}
	ended := make(chan heldOutcome, count)
	begin(func(o bus.Outcome) { ended <- heldOutcome{Outcome: o, release: c.Admission.Charge(outcomeBytes(o))} })
	out := spool{call: c, Buffer: codec.NewBuffer(), contentType: rest.JSONType}
	defer out.Free()
	c.Header().Set("X-Accel-Buffering", "no") // without this, nginx holds outcomes back
	out.Raw(`{"outcomes":[`)
	for i := range count {
		o := nextOutcome(ended, &out, i == 0)
		out.Comma(i).Raw(`{"index":`).Number(int64(o.Index))
		if o.Err != nil {
			out.Raw(`,"error":`).Problem(c.ProblemFor(o.Err))
		} else if o.Payload != nil {
			out.Raw(`,"payload":`).JSON(o.Payload).Raw(`,"project":`).Word(o.Project).Sender(o.By)
		}
		out.Raw("}")
		o.release()
	}
	out.Raw("]}\n")
	switch {
	case !c.Writer.Written():
		c.Respond(http.StatusOK, rest.JSONType, out.Bytes)
	case len(out.Bytes) <= rest.SmallBytes && out.err == nil:
		// This is not flushed, so that it shares one write to the socket with the end of the response.
		_, out.err = c.Writer.Write(out.Bytes)
	default:
		out.flush()
	}
	return out.err
}

// A heldOutcome counts against the node's memory until release is called.
type heldOutcome struct {
	bus.Outcome
	release func()
}

// nextOutcome waits for an outcome. Before it waits for long, it writes what has been gathered.
func nextOutcome(ended <-chan heldOutcome, out *spool, first bool) heldOutcome {
	if first {
		select {
		case o := <-ended:
			return o
		case <-time.After(acceptDelay):
		}
	}
	if len(ended) == 0 {
		runtime.Gosched() // outcomes come in bursts, and the rest of this burst can share this write
	}
	if len(ended) == 0 || len(out.Bytes) > spoolBytes {
		out.flush()
	}
	return <-ended
}

// outcomeBytes is the memory that an outcome holds while it waits for a caller who may not be reading.
func outcomeBytes(o bus.Outcome) int {
	if o.Err != nil {
		p := problem.Of(o.Err)
		return len(p.Detail) + len(p.Details)
	}
	return len(o.Payload)
}
