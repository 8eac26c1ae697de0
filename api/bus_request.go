package api

import (
	"net/http"

	"github.com/busq/busq/api/wire"
	"github.com/busq/busq/bus"
)

var (
	requestBatchFields = fields{"requests!"}
	requestFields      = fields{"subject!", "payload!", "scope", "meta", "hops", "timeout"}
	anyTimeout         = span{wire.MinRequestTimeout, wire.MaxRequestTimeout}
)

func (a *API) request(c *call) error {
	m := c.singleSend()
	timeout := min(c.duration("timeout", wire.DefaultRequestTimeout, anyTimeout), longestHold)
	if err := c.spend(1); err != nil {
		return err
	}
	response, err := a.bus.Request(c.ctx, c.busCaller(), m, timeout)
	if err != nil {
		return err
	}
	return c.answer(http.StatusOK, newBuffer().raw(`{"payload":`).json(response.Payload).raw(`,"project":`).word(response.Project).raw("}"))
}

func (a *API) requestBatch(c *call) error {
	var requests []bus.Question
	c.envelope(requestBatchFields, func(r *reader, _ string) {
		r.list(wire.MaxBatch, func() {
			next := bus.Question{Message: bus.Message{Broadcast: c.token.Broadcasts}, Timeout: wire.DefaultRequestTimeout}
			r.object(requestFields, func(field string) {
				if field == "timeout" {
					next.Timeout = min(r.duration(anyTimeout), longestHold)
				} else {
					r.busField(&next.Message, field)
				}
			})
			requests = append(requests, next)
		})
	})
	if len(requests) == 0 {
		c.fail(invalid("requests is empty; send at least one"))
	}
	if err := c.spend(len(requests)); err != nil {
		return err
	}
	free := func() {}
	defer func() { free() }()
	return c.streamOutcomes(len(requests), func(end func(bus.Outcome)) { free = a.bus.RequestAll(c.ctx, c.busCaller(), requests, end) })
}
