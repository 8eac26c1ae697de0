// Package link carries messages between two clusters, exactly once and in each queue's order.
//
// In each direction, messages are locked at the source, stored at the target, and then deleted at the source. The target
// stores a checkpoint in the same step as the messages, and only if nobody has changed it since it was read. The checkpoint
// holds a ledger, of which this is always true:
//
//	Every message that the link has stored at the target is either named in the ledger, or gone from the source.
//
// So a message that was locked after the ledger was read, and is not named in it, has never been stored. Any process may
// crash at any moment, and two may run at once, since only one can store the ledger's next version. Nothing here depends on a
// clock, a lease or an idempotency key. The order is kept by run locks, which let no later message of a queue pass.
//
// A ledger says nothing of what was stored under another ledger. So each lock names its ledger as the carrier, and a message
// that the source reports as in doubt is held; see doubt.go.
package link

import (
	"context"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/busq/busq/api/client"
	"github.com/busq/busq/api/wire"
	"github.com/busq/busq/bus/subject"
	"github.com/busq/busq/cmd/busq/internal/failure"
	"github.com/busq/busq/cmd/busq/internal/relay"
	"github.com/busq/busq/log/role"
)

const (
	// MaxPatterns bounds the patterns of one direction.
	MaxPatterns  = 32
	maxNameBytes = 64
)

// A Plan says what a link carries.
type Plan struct {
	Name string
	// Up has the patterns of the local queues whose messages go to the remote cluster. Down has those of the remote queues.
	Up, Down []string
	// Resend has the link carry messages that another link may have carried already, in place of holding them.
	Resend bool
}

// Validate returns a usage error if no link could follow the plan.
func (p Plan) Validate() error {
	if subject.CheckProject(p.Name) != nil || len(p.Name) > maxNameBytes {
		return failure.Usage("the link's name %.80q is not 1 to %d letters, digits, '_' or '-'", p.Name, maxNameBytes)
	}
	patterns := slices.Concat(p.Up, p.Down)
	if len(patterns) == 0 {
		return failure.Usage("give at least one --up or --down pattern")
	}
	if max(len(p.Up), len(p.Down)) > MaxPatterns {
		return failure.Usage("give at most %d patterns in each direction; a wildcard can stand for many queues", MaxPatterns)
	}
	flag := func(i int) string {
		if i < len(p.Up) {
			return "--up"
		}
		return "--down"
	}
	for i, pattern := range patterns {
		if err := subject.CheckPattern(pattern); err != nil {
			return failure.Usage("%s: %v", flag(i), err)
		}
		for j, earlier := range patterns[:i] {
			if subject.Overlap(earlier, pattern) {
				return failure.Usage("%s %q and %s %q overlap; a queue may match only one of a link's patterns",
					flag(j), earlier, flag(i), pattern)
			}
		}
	}
	return nil
}

// A cluster is one end of a link.
type cluster struct {
	*client.Client
	// name is "local" or "remote".
	name string
}

// Run carries messages until ctx ends. It returns an error only if a cluster refuses the link when it is first reached.
//
// The clients must not repeat calls, so their RetryFor is negative. The link must see each refusal and each lost answer.
func Run(ctx context.Context, plan Plan, localClient, remoteClient *client.Client, monitor *relay.Monitor) error {
	local := cluster{Client: localClient, name: "local"}
	remote := cluster{Client: remoteClient, name: "remote"}
	group, groupCtx := errgroup.WithContext(ctx)
	if len(plan.Up) > 0 {
		up := newCarrier(plan, "up", plan.Up, local, remote, monitor)
		group.Go(func() error { return up.run(groupCtx) })
	}
	if len(plan.Down) > 0 {
		down := newCarrier(plan, "down", plan.Down, remote, local, monitor)
		group.Go(func() error { return down.run(groupCtx) })
	}
	err := group.Wait()
	if ctx.Err() != nil {
		return nil //nolint:nilerr // The link was told to stop.
	}
	return err
}

// checkTokens waits until both clusters have been reached, and returns an error as soon as one token proves unfit.
func (c *carrier) checkTokens(ctx context.Context) error {
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return c.checkToken(ctx, c.source, c.patterns) })
	group.Go(func() error { return c.checkToken(ctx, c.target, nil) })
	return group.Wait()
}

func (c *carrier) checkToken(ctx context.Context, end cluster, receive []string) error {
	return c.flow.Peer(end.name).Retry(ctx, func(ctx context.Context) error {
		token, err := end.WhoAmI(ctx)
		if err != nil {
			return err
		}
		if !token.Role.Has(role.Work) {
			return relay.Misconfigured(failure.New(wire.CodeForbidden,
				"the token's role is %s, and a link needs one of %v", token.Role, role.Work))
		}
		for _, pattern := range receive {
			if !subject.Limit(token.Receive).Allows(pattern) {
				return relay.Misconfigured(failure.New(wire.CodeForbidden,
					"the token may not receive from %q; it is confined to %v", pattern, token.Receive))
			}
		}
		return nil
	})
}
