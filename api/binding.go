package api

import (
	"net/http"

	"github.com/busq/busq/api/wire"
	"github.com/busq/busq/queue/state"
)

var bindingFields = fields{"from!", "when_full"}

func (a *API) setBinding(c *call) error {
	binding := state.Binding{Subject: c.param(0)}
	c.envelope(bindingFields, func(r *reader, field string) {
		if field == "from" {
			binding.From = r.texts(wire.MaxBindingPatterns)
			return
		}
		choice := wire.WhenFull(r.text())
		if binding.Skip = choice == wire.WhenFullSkip; !binding.Skip && choice != wire.WhenFullRefuse {
			r.reject("must be refuse or skip")
		}
	})
	if c.err != nil {
		return c.err
	}
	binding, err := a.queue.SetBinding(c.ctx, c.caller(), binding)
	if err != nil {
		return err
	}
	return c.answerWith(http.StatusOK, shownBinding(binding))
}

func (a *API) listBindings(c *call) error {
	after, limit := c.afterName(), c.limit(wire.DefaultPageSize)
	if c.err != nil {
		return c.err
	}
	page, err := a.queue.Bindings(c.ctx, c.caller(), after, limit)
	if err != nil {
		return err
	}
	shown := wire.BindingPage{Next: nextPage(page.Next)}
	for _, binding := range page.Bindings {
		shown.Bindings = append(shown.Bindings, shownBinding(binding))
	}
	return c.answerWith(http.StatusOK, shown)
}

func (a *API) deleteBinding(c *call) error {
	if err := a.queue.DeleteBinding(c.ctx, c.caller(), c.param(0)); err != nil {
		return err
	}
	return c.noContent()
}

func shownBinding(b state.Binding) wire.Binding {
	shown := wire.Binding{Subject: b.Subject, BindingSpec: wire.BindingSpec{From: b.From, WhenFull: wire.WhenFullRefuse}, By: b.By}
	if b.Skip {
		shown.WhenFull = wire.WhenFullSkip
	}
	return shown
}
