package native

import (
	"net/http"

	"github.com/busq/busq/api/server/codec"
	"github.com/busq/busq/api/server/rest"
	"github.com/busq/busq/api/wire"
)

// ShowStatus serves GET /v1/messages/{id}/status.
func ShowStatus(c *rest.Call) error {
	after := c.Text("after", "")
	wait := c.Wait()
	if c.Err != nil {
		return c.Err
	}
	status, err := c.Queue.Status(c.Ctx, c.Caller(), c.Param(0), after, wait)
	if err != nil {
		return err
	}
	return c.Answer(http.StatusOK, codec.NewBuffer().Status(&status))
}

// Cancel serves POST /v1/messages/{id}/cancel.
func Cancel(c *rest.Call) error {
	status, err := c.Queue.Cancel(c.Ctx, c.Caller(), c.Param(0))
	if err != nil {
		return err
	}
	return c.Answer(http.StatusOK, codec.NewBuffer().Status(&status))
}

// WatchLocks serves POST /v1/locks/watch.
func WatchLocks(c *rest.Call) error {
	var receipts []string
	c.Envelope(receiptFields, func(r *codec.Reader, _ string) { receipts = r.Texts(wire.MaxBatch) })
	wait := c.Wait()
	if c.Err != nil {
		return c.Err
	}
	watched, err := c.Queue.Watch(c.Ctx, c.Caller(), receipts, wait)
	if err != nil {
		return err
	}
	answer := codec.NewBuffer().Raw(`{"cancelled":`).Texts(watched.Cancelled).Raw(`,"lost":`).Texts(watched.Lost)
	return c.Answer(http.StatusOK, answer.Raw("}"))
}
