package client

import (
	"context"
	"io"
	"net/http"

	"github.com/busq/busq/api/wire"
)

// Cluster returns the members and their state, as the node that answers sees them.
func (c *Client) Cluster(ctx context.Context) (wire.Cluster, error) {
	return fetch[wire.Cluster](ctx, c, &call{method: http.MethodGet, path: "/v1/cluster"})
}

// AddNode makes a node a member. The address is its peer address.
func (c *Client) AddNode(ctx context.Context, id, address string) error {
	return c.do(ctx, &call{
		method: http.MethodPost, path: "/v1/cluster/nodes", body: encode(wire.Member{ID: id, Address: address}), slow: true,
	}, nil)
}

// RemoveNode ends a node's membership.
func (c *Client) RemoveNode(ctx context.Context, id string) error {
	return c.remove(ctx, &call{method: http.MethodDelete, path: "/v1/cluster/nodes/" + id, invalid: checkID(id), slow: true})
}

// Upgrade puts the newest format in force, and returns it. There is no way back.
func (c *Client) Upgrade(ctx context.Context) (format int, err error) {
	upgraded, err := fetch[wire.Upgraded](ctx, c, &call{method: http.MethodPost, path: "/v1/cluster/upgrade"})
	return upgraded.Format, err
}

// Verify compares the nodes' states at one position of the log.
func (c *Client) Verify(ctx context.Context) (wire.Verified, error) {
	return fetch[wire.Verified](ctx, c, &call{method: http.MethodPost, path: "/v1/cluster/verify", slow: true})
}

// Backup streams a consistent archive into w. After an error, what was written is of no use.
func (c *Client) Backup(ctx context.Context, w io.Writer) error {
	return c.do(ctx, &call{method: http.MethodGet, path: "/v1/backup", sink: &sink{Writer: w}, slow: true}, nil)
}

// A sink remembers its writer's failure, so that a full disk is not blamed on the node.
type sink struct {
	io.Writer
	err error
}

func (s *sink) Write(data []byte) (written int, _ error) {
	written, s.err = s.Writer.Write(data)
	return written, s.err
}
