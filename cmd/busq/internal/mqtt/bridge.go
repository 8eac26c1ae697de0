// Package mqtt is `busq mqtt`: it pushes what an MQTT broker publishes, and publishes what is queued.
//
// Delivery is at least once in both directions. The broker gets its acknowledgement only after the push is stored, and a
// queued message is deleted only after the broker has acknowledged it. The bridge itself stores nothing: while it is away,
// the broker keeps its session and the queues keep their messages.
//
// Each direction has a connection of its own, so a full queue that holds up one never holds up the other. No topic is
// carried in both directions, so the bridge never pushes what it has published.
package mqtt

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/busq/busq/api/client"
	"github.com/busq/busq/api/wire"
	"github.com/busq/busq/bus/subject"
	"github.com/busq/busq/cmd/busq/internal/failure"
	"github.com/busq/busq/cmd/busq/internal/relay"
	"github.com/busq/busq/log/role"
)

// Config is what the command line says about a bridge.
type Config struct {
	Broker Broker
	// ClientID names the session at the broker. The default is made from the token and the project.
	ClientID string
	// In has the filters of the topics to push, and Out the patterns of the queues to publish.
	In, Out []string
	// Project is where an admin's token acts.
	Project string
}

// routes says which topics go in, and which queues go out.
type routes struct {
	in  filters
	out []string
	// sendable has the subjects to which the token may push.
	sendable subject.Limit
}

func newRoutes(config Config) (routes, error) {
	if len(config.In) == 0 && len(config.Out) == 0 {
		return routes{}, failure.Usage("give at least one --in or --out")
	}
	for i, pattern := range config.Out {
		if err := subject.CheckPattern(pattern); err != nil {
			return routes{}, failure.Usage("--out: %v", err)
		}
		for _, earlier := range config.Out[:i] {
			if subject.Overlap(earlier, pattern) {
				return routes{}, failure.Usage("--out %s and --out %s overlap; name each queue once", earlier, pattern)
			}
		}
	}
	r := routes{out: config.Out}
	for _, text := range config.In {
		f, err := parseFilter(text)
		if err != nil {
			return routes{}, failure.Usage("--in %.200q: %v", text, err)
		}
		if r.goesOut(f.pattern()) {
			return routes{}, failure.Usage("--in %q: --out publishes all of these topics, so the bridge would hear itself", text)
		}
		r.in = append(r.in, f)
	}
	return r, nil
}

// goesOut reports whether a subject, or a whole pattern, is among the queues that the bridge publishes.
func (r routes) goesOut(pattern string) bool {
	return slices.ContainsFunc(r.out, func(out string) bool { return subject.Contains(out, pattern) })
}

// checkRights refuses a token that could not carry every route, which would otherwise show only as dropped messages.
func (r routes) checkRights(token wire.Token) error {
	if !token.Role.Has(role.Work) {
		return failure.New(wire.CodeForbidden, "a %s token may not use queues; give a device or a service token", token.Role)
	}
	for _, f := range r.in {
		if !subject.Limit(token.Send).Allows(f.pattern()) {
			return failure.New(wire.CodeForbidden, "--in %q: the token may not send to %s", f, f.pattern())
		}
	}
	for _, pattern := range r.out {
		if !subject.Limit(token.Receive).Allows(pattern) {
			return failure.New(wire.CodeForbidden, "--out %s: the token may not receive from it", pattern)
		}
	}
	return nil
}

// defaultClientID is the same after a restart, a move to another machine, a change of filters and a rotation of the token.
// It has the 23 letters and digits that every broker must accept, once the publishing connection has added its suffix.
func defaultClientID(ctx context.Context, c *client.Client, token wire.Token, project string) (string, error) {
	owner := token.ID
	if token.Role == wire.RoleAdmin {
		// The first admin token has the same id in every cluster, and several clusters may use one broker.
		cluster, err := c.Cluster(ctx)
		if err != nil {
			return "", err
		}
		owner += "/" + cluster.ID
	}
	sum := sha256.Sum256([]byte(owner + "/" + cmp.Or(project, token.Project)))
	return fmt.Sprintf("busq%x", sum[:8]), nil
}

// Run carries messages until ctx ends, and then returns nil. It returns an error only for a setting that can never work.
func Run(ctx context.Context, c *client.Client, monitor *relay.Monitor, config Config) error {
	r, err := newRoutes(config)
	if err != nil {
		return err
	}
	if config.ClientID != "" {
		if err := checkSendable(config.ClientID + publisherSuffix); err != nil {
			return failure.Usage("--client-id: %v", err)
		}
	}
	err = r.run(ctx, c, monitor, config)
	if ctx.Err() != nil && errors.Is(err, ctx.Err()) {
		return nil
	}
	if isRefused(err) {
		return failure.New(wire.CodeForbidden, "%v", err)
	}
	return err
}

func (r routes) run(ctx context.Context, c *client.Client, monitor *relay.Monitor, config Config) error {
	// The calls at the start are logged under whichever flow the bridge has.
	var inFlow, outFlow *relay.Flow
	if len(r.in) > 0 {
		inFlow = monitor.Flow("in")
	}
	if len(r.out) > 0 {
		outFlow = monitor.Flow("out")
	}
	err := cmp.Or(inFlow, outFlow).Peer(clusterPeer).Retry(ctx, func(ctx context.Context) error {
		token, err := c.WhoAmI(ctx)
		if err != nil {
			return err
		}
		if err := r.checkRights(token); err != nil {
			return relay.Misconfigured(err)
		}
		r.sendable = token.Send
		if config.ClientID == "" {
			config.ClientID, err = defaultClientID(ctx, c, token, config.Project)
		}
		return err
	})
	if err != nil {
		return err
	}

	group, ctx := errgroup.WithContext(ctx)
	if inFlow != nil {
		group.Go(func() error { return newInbound(c, inFlow, r, config).run(ctx) })
	}
	if outFlow != nil {
		group.Go(func() error { return newOutbound(c, outFlow, r, config).run(ctx) })
	}
	return group.Wait()
}

// The names of a flow's peers, in the log and the metrics.
const (
	clusterPeer = "busq"
	brokerPeer  = "broker"
)

// keepConnected calls hold, which keeps one connection to the broker, again and again until ctx ends. It returns an error only if
// the broker refuses the bridge before it has ever been connected.
func keepConnected(ctx context.Context, flow *relay.Flow, hold func(context.Context) error) error {
	err := flow.Peer(brokerPeer).Retry(ctx, func(ctx context.Context) error {
		err := hold(ctx)
		if isRefused(err) {
			return relay.Misconfigured(err)
		}
		return err
	})
	if ctx.Err() != nil {
		return nil
	}
	return err
}
