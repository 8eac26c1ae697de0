package native

import (
	"net/http"

	"github.com/busq/busq/api/server/rest"
	"github.com/busq/busq/api/wire"
	"github.com/busq/busq/queue/state"
)

// SetBinding serves PUT /v1/bindings/{subject}.
func SetBinding(c *rest.Call) error {
	var given wire.BindingSpec
	c.Decode(&given)
	binding := state.Binding{Subject: c.Param(0), From: given.From, Skip: given.WhenFull == wire.WhenFullSkip}
	c.Fail(given.Validate())
	if c.Err != nil {
		return c.Err
	}
	binding, err := c.Queue.SetBinding(c.Ctx, c.Caller(), binding)
	if err != nil {
		return err
	}
	return c.AnswerJSON(http.StatusOK, shownBinding(binding))
}

// ListBindings serves GET /v1/bindings.
func ListBindings(c *rest.Call) error {
	after := c.AfterName()
	limit := c.Max(wire.DefaultPageSize)
	if c.Err != nil {
		return c.Err
	}
	page, err := c.Queue.Bindings(c.Ctx, c.Caller(), after, limit)
	if err != nil {
		return err
	}
	shown := wire.BindingPage{Next: rest.NextPage(page.Next)}
	for _, binding := range page.Bindings {
		shown.Bindings = append(shown.Bindings, shownBinding(binding))
	}
	return c.AnswerJSON(http.StatusOK, shown)
}

// DeleteBinding serves DELETE /v1/bindings/{subject}.
func DeleteBinding(c *rest.Call) error {
	if err := c.Queue.DeleteBinding(c.Ctx, c.Caller(), c.Param(0)); err != nil {
		return err
	}
	return c.NoContent()
}

func shownBinding(b state.Binding) wire.Binding {
	shown := wire.Binding{
		Subject: b.Subject, BindingSpec: wire.BindingSpec{From: b.From, WhenFull: wire.WhenFullRefuse}, By: b.By, AsOf: b.AsOf,
	}
	if b.Skip {
		shown.WhenFull = wire.WhenFullSkip
	}
	return shown
}
