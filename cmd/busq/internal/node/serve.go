// Package node runs servers: one node in this process for 'busq serve', and three node processes for 'busq dev'.
package node

import (
	"context"
	"time"

	"github.com/busq/busq/api/server"
)

// shutdownTimeout bounds the wait for a node to stop. A healthy node stops in under five seconds.
const shutdownTimeout = 10 * time.Second

// Serve runs a node until ctx ends or the node fails. It calls started with the node's URL once the node listens.
func Serve(ctx context.Context, config server.Config, started func(url string)) error {
	tuneRuntime()
	node, err := server.Start(config)
	if err != nil {
		return err
	}
	started(node.URL())
	select {
	case <-node.Done():
		// The node is not closed, because closing could wait for ever on the disk that failed.
		return node.Err()
	case <-ctx.Done():
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), shutdownTimeout)
	defer cancel()
	return node.Shutdown(ctx)
}
