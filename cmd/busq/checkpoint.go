package main

import (
	"context"
	"slices"

	"github.com/spf13/cobra"

	"github.com/busq/busq/api/client"
	"github.com/busq/busq/api/wire"
	"github.com/busq/busq/cmd/busq/internal/failure"
)

func (a *app) checkpointCommand() *cobra.Command {
	return parentCommand("checkpoint", "List and delete the checkpoints that links keep",
		a.checkpointListCommand(), a.checkpointDeleteCommand())
}

func readCheckpoints(ctx context.Context, c *client.Client, pages *pager) ([]wire.ListedCheckpoint, error) {
	return gather(pages, func(page client.Page) ([]wire.ListedCheckpoint, *string, error) {
		answer, err := c.Checkpoints(ctx, page)
		return answer.Checkpoints, answer.Next, err
	})
}

func (a *app) checkpointListCommand() *cobra.Command {
	command := &cobra.Command{
		Use:     "list",
		Short:   "List the checkpoints of all tokens",
		Example: "  busq checkpoint list",
		Args:    argumentCount(0, 0),
	}
	pages := a.pagerFor(command)
	command.RunE = a.withClient(func(ctx context.Context, c *client.Client, _ []string) error {
		checkpoints, err := readCheckpoints(ctx, c, pages)
		if err != nil {
			return err
		}
		return list(a.output, checkpoints, "No token has a checkpoint.",
			[]any{"TOKEN", "NAME", "BY", "VERSION", "BYTES", "UPDATED"},
			func(k wire.ListedCheckpoint) []any {
				return []any{k.Token, k.Name, k.By, k.Version, k.Bytes, age(k.UpdatedAt) + " ago"}
			})
	})
	return command
}

func (a *app) checkpointDeleteCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "delete TOKEN_ID NAME",
		Short: "Delete the checkpoint of a link that has been retired",
		Long: `Delete a checkpoint. Do so only once its link has been retired: a link that starts
without its checkpoint cannot know whether its last batch has crossed, and holds it.`,
		Example: "  busq checkpoint delete admin link.site7.down.k3vq7xw2mhza",
		Args:    argumentCount(2, 2),
		RunE: a.withClient(func(ctx context.Context, c *client.Client, arguments []string) error {
			tokenID := arguments[0]
			name := arguments[1]
			// The API deletes what is not there without complaint, which would hide a misspelled name.
			checkpoints, err := readCheckpoints(ctx, c, everyPage())
			if err != nil {
				return err
			}
			if !slices.ContainsFunc(checkpoints, func(k wire.ListedCheckpoint) bool { return k.Token == tokenID && k.Name == name }) {
				return failure.New(wire.CodeNotFound, "the token %q has no checkpoint %q; see 'busq checkpoint list'", tokenID, name)
			}
			return c.DeleteCheckpoint(ctx, name, tokenID)
		}),
	}
}
