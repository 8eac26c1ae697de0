package client

import (
	"context"
	"log"
	"os"
	"os/signal"
	"syscall"
)

// Run is [Client.Work] for a program's main function. It works until SIGTERM or Ctrl-C arrives, or ctx ends, and then lets
// running handlers finish. A second signal ends the program at once. Unless OnError is set, Run logs the errors that it
// outlives, such as an outage. It returns an error if it cannot go on, and the program should then exit with a failure.
func (c *Client) Run(
	ctx context.Context, pattern string, options WorkOptions, handle func(context.Context, Message) error,
) error {
	ctx, stop := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop)
	if options.OnError == nil {
		options.OnError = func(err error) { log.Printf("busq worker on %s: %v", pattern, err) }
	}
	return c.Work(ctx, pattern, options, handle)
}
