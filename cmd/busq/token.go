package main

import (
	"cmp"
	"context"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/busq/busq/api/client"
	"github.com/busq/busq/api/wire"
)

var roles = []wire.Role{wire.RoleViewer, wire.RoleOperator, wire.RoleDevice, wire.RoleService, wire.RoleMonitor, wire.RoleAdmin}

func (a *app) tokenCommand() *cobra.Command {
	return family("token", "Issue, list and revoke tokens",
		a.tokenIssueCommand(), a.tokenListCommand(), a.tokenRevokeCommand(), a.whoamiCommand())
}

func (a *app) tokenIssueCommand() *cobra.Command {
	command := &cobra.Command{
		Use:     "issue NAME --role ROLE",
		Aliases: []string{"create"},
		Short:   "Make a token and print it, this once",
		Long: `Make a token and print it. It is stored hashed, so it cannot be shown again.

  viewer    subscribes, for one screen
  operator  that, and sends and requests on the bus, at a limited rate
  device    uses the bus, and pushes, takes, locks and settles
  service   all that, and inspects, purges and redrives, and issues those three
  monitor   reads counts, metrics and the cluster's status; never a payload
  admin     everything`,
		Example: `  busq token issue billing --role service --project shop > billing.token
  busq token issue press-7 --role device --send 'line1.>' --receive 'cmd.press-7' --expiry 90d`,
		Args: between(1, 1),
	}
	var issue wire.Issue
	var expiry time.Duration
	flags := command.Flags()
	choiceFlag(command, &issue.Role, "role", roles, "the token's `ROLE`")
	cobra.CheckErr(command.MarkFlagRequired("role"))
	flags.StringSliceVar(&issue.Send, "send", nil, "confine sends, pushes and requests to these `PATTERNS`; '' allows none")
	flags.StringSliceVar(&issue.Receive, "receive", nil, "confine what it hears, consumes and inspects to these `PATTERNS`; '' allows none")
	broadcasts := flags.Bool("broadcasts", true, "with =false, it neither sends nor hears across projects")
	positiveDurationFlag(flags, &expiry, "expiry", 0, "how long the token lasts (default: as long as its issuer)")
	command.RunE = a.calling(func(ctx context.Context, c *client.Client, arguments []string) error {
		issue.Name, issue.Project = arguments[0], a.connection.project
		issue.Broadcasts, issue.Expiry = given(command, "broadcasts", broadcasts), givenDuration(command, "expiry", expiry)
		issued, err := c.IssueToken(ctx, issue)
		if err != nil {
			return err
		}
		if a.json {
			return a.object(issued)
		}
		a.note("Issued %s; expires: %s. The token is shown only this once.", issued.ID, issued.ExpiresAt)
		return a.line("%s", issued.Token)
	})
	return command
}

func patterns(limit []string) string { return cmp.Or(strings.Join(limit, ","), "nothing") }

func (a *app) tokenListCommand() *cobra.Command {
	command := &cobra.Command{
		Use:     "list",
		Short:   "List tokens, without their secrets",
		Example: "  busq token list --name press-7",
		Args:    between(0, 0),
	}
	name, pager := command.Flags().String("name", "", "only those with this `NAME`"), a.pagerFor(command)
	command.RunE = a.calling(func(ctx context.Context, c *client.Client, _ []string) error {
		var tokens []wire.Token
		err := pager.each(func(page client.Page) (int, *string, error) {
			answer, err := c.Tokens(ctx, *name, page)
			tokens = append(tokens, answer.Tokens...)
			return len(answer.Tokens), answer.Next, err
		})
		if err != nil {
			return err
		}
		return list(a.output, tokens, "There is no such token.", []any{"ID", "NAME", "ROLE", "PROJECT", "SEND", "RECEIVE", "EXPIRES"},
			func(t wire.Token) []any {
				return []any{t.ID, t.Name, t.Role, t.Project, patterns(t.Send), patterns(t.Receive), t.ExpiresAt}
			})
	})
	return command
}

func (a *app) tokenRevokeCommand() *cobra.Command {
	command := &cobra.Command{
		Use:     "revoke ID",
		Short:   "End a token, and those that it issued",
		Example: `  busq token revoke "$id"`,
		Args:    between(1, 1),
	}
	consent := a.consentFor(command)
	command.RunE = a.calling(func(ctx context.Context, c *client.Client, arguments []string) error {
		if err := consent.ask("revoke token %s and those that it issued", arguments[0]); err != nil {
			return err
		}
		if err := c.RevokeToken(ctx, arguments[0]); err != nil {
			return err
		}
		return a.done(map[string]string{"revoked": arguments[0]}, "Revoked %s.", arguments[0])
	})
	return command
}

func (a *app) whoamiCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "whoami",
		Short:   "Show what the token in use may do",
		Example: "  busq token whoami --token-file billing.token",
		Args:    between(0, 0),
		RunE: a.calling(func(ctx context.Context, c *client.Client, _ []string) error {
			t, err := c.WhoAmI(ctx)
			if err != nil {
				return err
			}
			return a.show(t, [][]any{
				{"name", t.Name}, {"role", t.Role}, {"project", t.Project}, {"send", patterns(t.Send)},
				{"receive", patterns(t.Receive)}, {"broadcasts", t.Broadcasts}, {"expires", t.ExpiresAt},
			})
		}),
	}
}
