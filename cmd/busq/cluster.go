package main

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/busq/busq/api/client"
	"github.com/busq/busq/api/wire"
)

func (a *app) clusterCommand() *cobra.Command {
	return family("cluster", "See the nodes, add and remove them, compare their states, and upgrade the format",
		a.clusterStatusCommand(), a.clusterAddCommand(), a.clusterRemoveCommand(), a.clusterVerifyCommand(), a.clusterUpgradeCommand())
}

func (a *app) clusterStatusCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "status",
		Short:   "Show each node; the exit status is 7 if none leads",
		Example: "  busq cluster status",
		Args:    between(0, 0),
		RunE: a.calling(func(ctx context.Context, c *client.Client, _ []string) error {
			cluster, err := c.Cluster(ctx)
			if err != nil {
				return err
			}
			rows := [][]any{{"ID", "ROLE", "STATE", "URL", "APPLIED", "LAG", "USED", "FREE", "UP", "VERSION", "MAX FORMAT"}}
			for _, node := range cluster.Nodes {
				rows = append(rows, nodeRow(node))
			}
			if err := a.show(cluster, rows); err != nil {
				return err
			}
			if a.note("%s", formatNotice(cluster)); cluster.Leader != "" {
				return nil
			}
			return fail(wire.CodeUnavailable, "no node leads, so queues are unavailable; a majority must be running and in touch")
		}),
	}
}

// formatNotice gives the format in force, and says whether an upgrade is waiting.
func formatNotice(cluster wire.Cluster) string {
	format, newest := max(cluster.Format, 1), 0
	for _, node := range cluster.Nodes {
		newest = max(newest, node.MaxFormat)
	}
	var behind []string
	for _, node := range cluster.Nodes {
		if node.MaxFormat < newest {
			behind = append(behind, node.ID)
		}
	}
	switch {
	case newest <= format:
		return fmt.Sprintf("Format %d is in force.", format)
	case len(behind) > 0:
		return fmt.Sprintf("Format %d is in force. The upgrade to format %d needs the newer busq running on %s.", format, newest, strings.Join(behind, ", "))
	default:
		return fmt.Sprintf("Format %d is in force. An upgrade to format %d is waiting: run 'busq cluster upgrade'.", format, newest)
	}
}

func nodeRow(node wire.Node) []any {
	if !node.Reachable {
		return []any{node.ID, node.Role, "UNREACHABLE", node.URL, "", "", "", "", "", "", ""}
	}
	state, used, free := "ok", "", ""
	if disk := node.Disk; disk != nil {
		used, free = humanize.IBytes(disk.UsedBytes), humanize.IBytes(disk.FreeBytes)
		if disk.Full {
			state = "DISK FULL"
		}
	}
	return []any{node.ID, node.Role, state, node.URL, node.Applied, node.Lag, used, free, age(node.StartedAt), node.Version, max(node.MaxFormat, 1)}
}

func (a *app) clusterAddCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "add ID HOST:PORT",
		Short:   "Add a member, by its peer address",
		Example: "  busq cluster add n4 10.0.0.4:7421",
		Args:    between(2, 2),
		RunE: a.calling(func(ctx context.Context, c *client.Client, arguments []string) error {
			if err := c.AddNode(ctx, arguments[0], arguments[1]); err != nil {
				return err
			}
			return a.done(map[string]string{"added": arguments[0]}, "Added %s. It votes once it runs and has caught up.", arguments[0])
		}),
	}
}

func (a *app) clusterRemoveCommand() *cobra.Command {
	command := &cobra.Command{
		Use:     "remove ID",
		Short:   "Remove a member",
		Example: "  busq cluster remove n2",
		Args:    between(1, 1),
	}
	consent := a.consentFor(command)
	command.RunE = a.calling(func(ctx context.Context, c *client.Client, arguments []string) error {
		if err := consent.ask("remove %s from the cluster", arguments[0]); err != nil {
			return err
		}
		if err := c.RemoveNode(ctx, arguments[0]); err != nil {
			return err
		}
		return a.done(map[string]string{"removed": arguments[0]}, "Removed %s.", arguments[0])
	})
	return command
}

func (a *app) clusterUpgradeCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "upgrade",
		Short:   "Put the newest format in force, once every node runs this release; there is no way back",
		Example: "  busq backup before-upgrade.backup && busq cluster upgrade",
		Args:    between(0, 0),
		RunE: a.calling(func(ctx context.Context, c *client.Client, _ []string) error {
			format, err := c.Upgrade(ctx)
			if codeOf(err) == wire.CodeNotFound {
				return fail(wire.CodeUpgradeBlocked, "the node that answered runs an older busq; put this release on every node first")
			}
			if err != nil {
				return err
			}
			return a.done(wire.Upgraded{Format: format}, "Format %d is in force.", format)
		}),
	}
}

func (a *app) clusterVerifyCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "verify",
		Short:   "Check that every node holds the same state; the exit status is 1 if not",
		Example: "  busq cluster verify",
		Args:    between(0, 0),
		RunE: a.calling(func(ctx context.Context, c *client.Client, _ []string) error {
			a.hint("Each node is reading all of its state...")
			verified, err := c.Verify(ctx)
			if err != nil {
				return err
			}
			rows := [][]any{{"ID", "INDEX", "DIGEST"}}
			for _, id := range slices.Sorted(maps.Keys(verified.Digests)) {
				rows = append(rows, []any{id, verified.Index, verified.Digests[id]})
			}
			switch err := a.show(verified, rows); {
			case err != nil:
				return err
			case len(verified.Missing) > 0:
				return fmt.Errorf("no digest came from %s; see 'busq cluster status'", strings.Join(verified.Missing, ", "))
			case !verified.Equal:
				return errors.New("the states differ; keep a copy of the odd node's folder, then empty it and restart the node")
			}
			a.hint("The states are equal.")
			return nil
		}),
	}
}
