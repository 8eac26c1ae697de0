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
	"github.com/busq/busq/cmd/busq/internal/failure"
)

func (a *app) clusterCommand() *cobra.Command {
	return parentCommand("cluster", "See the nodes, add and remove them, compare their states, and check an upgrade",
		a.clusterStatusCommand(), a.clusterAddCommand(), a.clusterRemoveCommand(), a.clusterVerifyCommand(),
		a.clusterUpgradeCommand())
}

func (a *app) clusterStatusCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "status",
		Short:   "Show each node; the exit status is 7 if none leads",
		Example: "  busq cluster status",
		Args:    argumentCount(0, 0),
		RunE: a.withClient(func(ctx context.Context, c *client.Client, _ []string) error {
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
			a.note("%s", formatNotice(cluster))
			if cluster.Leader != "" {
				return nil
			}
			return failure.New(wire.CodeUnavailable,
				"no node leads, so queues are unavailable; a majority must be running and in touch")
		}),
	}
}

// formatNotice gives the format in force, and names the members that keep it from rising.
func formatNotice(cluster wire.Cluster) string {
	newest := 0
	for _, node := range cluster.Nodes {
		newest = max(newest, node.MaxFormat)
	}
	var behind []string
	for _, node := range cluster.Nodes {
		if node.MaxFormat < newest {
			behind = append(behind, node.ID)
		}
	}
	notice := fmt.Sprintf("Format %d is in force.", cluster.Format)
	if newest > cluster.Format && len(behind) > 0 {
		notice += fmt.Sprintf(" It rises to %d by itself once the newer busq runs on %s.", newest, strings.Join(behind, ", "))
	}
	return notice
}

func nodeRow(node wire.Node) []any {
	if !node.Reachable {
		return []any{node.ID, node.Role, "UNREACHABLE", node.URL, "", "", "", "", "", "", ""}
	}
	state := "ok"
	var used, free string
	if disk := node.Disk; disk != nil {
		used = humanize.IBytes(disk.UsedBytes)
		free = humanize.IBytes(disk.FreeBytes)
		if disk.Full {
			state = "DISK FULL"
		}
	}
	return []any{
		node.ID, node.Role, state, node.URL, node.Applied, node.Lag, used, free, age(node.StartedAt), node.Version,
		node.MaxFormat,
	}
}

func (a *app) clusterAddCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "add ID HOST:PORT",
		Short:   "Add a member, by its peer address",
		Example: "  busq cluster add n4 10.0.0.4:7421",
		Args:    argumentCount(2, 2),
		RunE: a.withClient(func(ctx context.Context, c *client.Client, arguments []string) error {
			if err := c.AddNode(ctx, arguments[0], arguments[1]); err != nil {
				return err
			}
			return a.done(map[string]string{"added": arguments[0]}, "Added %s. It votes once it runs and has caught up.",
				arguments[0])
		}),
	}
}

func (a *app) clusterRemoveCommand() *cobra.Command {
	command := &cobra.Command{
		Use:     "remove ID",
		Short:   "Remove a member",
		Example: "  busq cluster remove n2",
		Args:    argumentCount(1, 1),
	}
	consent := a.consentFor(command)
	command.RunE = a.withClient(func(ctx context.Context, c *client.Client, arguments []string) error {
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
		Use:   "upgrade",
		Short: "Check that the newest format is in force, or name the members that block it",
		Long: `The format rises by itself once every member runs this release. This command succeeds
once it has, and otherwise names the members that block it.`,
		Example: "  busq cluster upgrade",
		Args:    argumentCount(0, 0),
		RunE: a.withClient(func(ctx context.Context, c *client.Client, _ []string) error {
			format, err := c.Upgrade(ctx)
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
		Args:    argumentCount(0, 0),
		RunE: a.withClient(func(ctx context.Context, c *client.Client, _ []string) error {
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
				return errors.New("the states differ; copy the folder of the node that differs, then empty it and restart that node")
			}
			a.hint("The states are equal.")
			return nil
		}),
	}
}
