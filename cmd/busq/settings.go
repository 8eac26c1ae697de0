package main

import (
	"context"
	"time"

	"github.com/spf13/cobra"

	"github.com/busq/busq/api/client"
	"github.com/busq/busq/api/wire"
)

func (a *app) settingsCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "settings",
		Short: "Show the cluster's settings, and change those given",
		Example: `  busq settings
  busq settings --default-expiry 7d --history-retention 48h`,
		Args: argumentCount(0, 0),
	}
	var expiry, retention time.Duration
	durationFlag(command.Flags(), &expiry, "default-expiry", 0, "the expiry where neither message nor policy names one, or never")
	durationFlag(command.Flags(), &retention, "history-retention", 0, "how long history is kept; 0 turns it off")
	command.RunE = a.withClient(func(ctx context.Context, c *client.Client, _ []string) error {
		settings := wire.Settings{
			DefaultExpiry:    givenDuration(command, "default-expiry", expiry),
			HistoryRetention: givenDuration(command, "history-retention", retention),
		}
		var err error
		if settings == (wire.Settings{}) {
			settings, err = c.Settings(ctx)
		} else {
			settings, err = c.ChangeSettings(ctx, settings)
		}
		if err != nil {
			return err
		}
		return a.show(settings, [][]any{
			{"default_expiry", optional(settings.DefaultExpiry)}, {"history_retention", optional(settings.HistoryRetention)},
		})
	})
	return command
}
