package client

import (
	"context"
	"errors"
	"net/http"

	"github.com/busq/busq/api/wire"
)

// IssueToken makes a token. Its secret is in the answer and nowhere else.
func (c *Client) IssueToken(ctx context.Context, issue wire.Issue) (wire.Issued, error) {
	return fetch[wire.Issued](ctx, c, &call{
		method: http.MethodPost, path: "/v1/tokens", body: encode(issue), repeat: ifUnapplied, expect: `"token"`,
	})
}

// Tokens lists the tokens that the caller may manage: those of one name, or all if name is empty.
func (c *Client) Tokens(ctx context.Context, name string, page Page) (wire.TokenPage, error) {
	return fetch[wire.TokenPage](ctx, c, &call{
		method: http.MethodGet, path: "/v1/tokens", query: page.query().text("name", name), expect: `"tokens"`,
	})
}

// RevokeToken ends a token, and those that it issued.
func (c *Client) RevokeToken(ctx context.Context, id string) error {
	return c.remove(ctx, &call{method: http.MethodDelete, path: "/v1/tokens/" + id, invalid: checkID(id)})
}

// RevokeTokenAndListRules is [Client.RevokeToken], and also returns the schedules and bindings that the revoked tokens had
// made, which go on until they are deleted. If the answer that named them was lost, the token is revoked all the same, and
// listed is false.
func (c *Client) RevokeTokenAndListRules(ctx context.Context, id string) (left wire.RulesLeft, listed bool, err error) {
	revocation := &call{
		method: http.MethodDelete, path: "/v1/tokens/" + id, query: query("").text("rules", "true"), invalid: checkID(id),
		expect: `"rules"`,
	}
	left, err = fetch[wire.RulesLeft](ctx, c, revocation)
	if revocation.mayHaveApplied() && errors.Is(err, ErrNotFound) {
		return wire.RulesLeft{}, false, nil
	}
	return left, err == nil, err
}

// WhoAmI describes the client's own token.
func (c *Client) WhoAmI(ctx context.Context) (wire.Token, error) {
	return fetch[wire.Token](ctx, c, &call{method: http.MethodGet, path: "/v1/whoami", expect: `"role"`})
}
