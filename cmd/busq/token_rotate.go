package main

import (
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/busq/busq/api/client"
	"github.com/busq/busq/api/wire"
	"github.com/busq/busq/cmd/busq/internal/failure"
	"github.com/busq/busq/cmd/busq/internal/tokenfile"
)

func (a *app) tokenRotateCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "rotate [ID]",
		Short: "Give a token a new secret, and print it",
		Long: `Give a token a new secret, and print it. Without an ID, it is the token in use.

The token keeps its id, rights, expiry and subscriptions, and the tokens that it
issued. Its old secret works until the overlap ends, and cannot rotate again.

With --save, the new secret replaces the old one in --token-file, where running
commands find it. If that is interrupted, run it again: it then finishes the same
rotation, so a device cannot lock itself out.`,
		Example: `  busq token rotate "$id" --overlap 24h > press-7.token
  busq token rotate --token-file /etc/busq/token --save`,
		Args: argumentCount(0, 1),
	}
	var overlap time.Duration
	durationFlag(command.Flags(), &overlap, "overlap", wire.DefaultOverlap, "how long the old secret goes on working; 0 ends it now")
	save := command.Flags().Bool("save", false, "write the new secret to --token-file, and do not print it")
	command.RunE = a.withClient(func(ctx context.Context, c *client.Client, arguments []string) error {
		if *save {
			return a.rotateTokenFile(ctx, arguments, overlap)
		}
		var id string
		if len(arguments) > 0 {
			id = arguments[0]
			if id == "" {
				return failure.Usage("the ID is empty; leave it out to rotate the token in use")
			}
		}
		surviveClosedOutput()
		secret, err := c.RotateToken(ctx, id, client.RotateOptions{Overlap: &overlap})
		if err != nil {
			return err
		}
		if err := a.rotatedToken(secret, overlap); err != nil {
			return fmt.Errorf("%w\nThe token was rotated, and its new secret is lost; have its issuer rotate it again", err)
		}
		return nil
	})
	return command
}

func (a *app) rotateTokenFile(ctx context.Context, arguments []string, overlap time.Duration) error {
	config, err := a.connection.config()
	if err != nil {
		return err
	}
	if len(arguments) > 0 || config.TokenFile == "" {
		return failure.Usage("--save rotates the token in --token-file; give that flag, and no ID")
	}
	id, err := tokenfile.Rotate(ctx, config, overlap)
	if err != nil {
		return err
	}
	return a.done(map[string]any{"rotated": id}, "Rotated %s, and saved its new secret in %s.", id, config.TokenFile)
}

func (o *output) rotatedToken(secret string, overlap time.Duration) error {
	if o.json {
		return o.object(wire.Rotated{Token: secret})
	}
	if overlap == 0 {
		o.note("Rotated. The old secret has ended. The new one is shown only this once.")
	} else {
		o.note("Rotated. The old secret ends in %s. The new one is shown only this once.", wire.Duration(overlap))
	}
	return o.line("%s", secret)
}
