package client

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"net/http"
	"time"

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

// RotateOptions are the options of [Client.RotateToken].
type RotateOptions struct {
	// Overlap is how long the old secret goes on working: an hour if it is nil, and not at all if it is zero.
	Overlap *time.Duration
	// Key lets a later call, even by another process, repeat this one and get the same secret. It protects that secret, so
	// make it random. By default the client draws one for its own retries.
	Key string
}

// RotateToken gives a token a new secret, and returns that. An empty id means the client's own token, and the client then
// goes on with the new secret. Saving it is up to the caller.
func (c *Client) RotateToken(ctx context.Context, id string, options RotateOptions) (secret string, err error) {
	own := id == ""
	if own {
		token, err := c.WhoAmI(ctx)
		if err != nil {
			return "", err
		}
		id = token.ID
		// The client's other calls may be refused before this one is answered. They then wait for the new secret.
		c.credentials.rotations.Add(1)
		defer c.credentials.rotations.Add(-1)
	}
	rotation := &call{
		method: http.MethodPost, path: "/v1/tokens/" + id + "/rotate", expect: `"token"`,
		key: cmp.Or(options.Key, rand.Text()), lastingKey: true,
		invalid: cmp.Or(checkID(id), checkKey(options.Key)),
	}
	if options.Overlap != nil {
		rotation.query = query("").text("overlap", wire.Duration(*options.Overlap).String())
	}
	rotated, err := fetch[wire.Rotated](ctx, c, rotation)
	if err == nil && own {
		err = c.credentials.adopt(rotated.Token)
	}
	return rotated.Token, err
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
