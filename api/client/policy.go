package client

import (
	"context"
	"net/http"

	"github.com/busq/busq/api/wire"
)

// Settings returns the cluster's settings.
func (c *Client) Settings(ctx context.Context) (wire.Settings, error) {
	return fetch[wire.Settings](ctx, c, &call{method: http.MethodGet, path: "/v1/settings", expect: `"default_expiry"`})
}

// ChangeSettings sets the fields that are not nil, and returns all settings.
func (c *Client) ChangeSettings(ctx context.Context, change wire.Settings) (wire.Settings, error) {
	return fetch[wire.Settings](ctx, c, &call{
		method: http.MethodPatch, path: "/v1/settings", body: encode(change), expect: `"default_expiry"`,
	})
}

// Policies lists the project's policies.
func (c *Client) Policies(ctx context.Context) ([]wire.Policy, error) {
	answer, err := fetch[wire.Policies](ctx, c, &call{method: http.MethodGet, path: "/v1/policies", expect: `"policies"`})
	return answer.Policies, err
}

// SetPolicy replaces the policy of policy.Pattern, and returns it as stored.
func (c *Client) SetPolicy(ctx context.Context, policy wire.Policy) (wire.Policy, error) {
	pattern := policy.Pattern
	policy.Pattern = ""
	return fetch[wire.Policy](ctx, c, &call{
		method: http.MethodPut, path: "/v1/policies/" + pattern, invalid: checkSubject(pattern), body: encode(policy),
		expect: `"pattern"`,
	})
}

// DeletePolicy removes the policy of a pattern.
func (c *Client) DeletePolicy(ctx context.Context, pattern string) error {
	return c.remove(ctx, &call{method: http.MethodDelete, path: "/v1/policies/" + pattern, invalid: checkSubject(pattern)})
}
