package client

import (
	"context"
	"net/http"

	"github.com/busq/busq/api/wire"
)

// SetBinding makes or replaces the binding of a queue, which from then on gets a copy of each push under spec.From.
func (c *Client) SetBinding(ctx context.Context, subject string, spec wire.BindingSpec) (wire.Binding, error) {
	return fetch[wire.Binding](ctx, c, &call{
		method: http.MethodPut, path: "/v1/bindings/" + subject, invalid: checkSubject(subject), body: encode(spec),
		expect: `"from"`,
	})
}

// Bindings lists the bindings that the token could have made, by subject.
func (c *Client) Bindings(ctx context.Context, page Page) (wire.BindingPage, error) {
	return fetch[wire.BindingPage](ctx, c, &call{
		method: http.MethodGet, path: "/v1/bindings", query: page.query(), expect: `"bindings"`,
	})
}

// DeleteBinding ends a queue's binding, if it has one. The copies that it has made stay.
func (c *Client) DeleteBinding(ctx context.Context, subject string) error {
	return c.do(ctx, &call{method: http.MethodDelete, path: "/v1/bindings/" + subject, invalid: checkSubject(subject)}, nil)
}
