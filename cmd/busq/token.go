package main

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/busq/busq/api/client"
	"github.com/busq/busq/api/wire"
)

var roles = []wire.Role{wire.RoleViewer, wire.RoleOperator, wire.RoleDevice, wire.RoleService, wire.RoleMonitor, wire.RoleAdmin}

func (a *app) tokenCommand() *cobra.Command {
	return parentCommand("token", "Issue, list, rotate and revoke tokens",
		a.tokenIssueCommand(), a.tokenListCommand(), a.tokenRotateCommand(), a.tokenRevokeCommand(), a.whoamiCommand())
}

func (a *app) tokenIssueCommand() *cobra.Command {
	command := &cobra.Command{
		Use:     "issue NAME --role ROLE",
		Aliases: []string{"create"},
		Short:   "Make a token and print it, this once",
		Long: `Make a token and print it. It is stored hashed, so it cannot be shown again.

  viewer    subscribes, for one screen
  operator  subscribes, and sends and requests on the bus at a limited rate
  device    uses the bus, and pushes and consumes messages
  service   does what a device does; inspects, purges and redrives queues; and
            issues viewer, operator and device tokens
  monitor   reads counts, metrics and the cluster's status; never a payload
  admin     does everything`,
		Example: `  busq token issue billing --role service --project shop > billing.token
  busq token issue press-7 --role device --send 'line1.>' --receive 'cmd.press-7' --expiry 90d`,
		Args: argumentCount(1, 1),
	}
	var issue wire.Issue
	var expiry time.Duration
	flags := command.Flags()
	choiceFlag(command, &issue.Role, "role", roles, "the token's `ROLE`")
	cobra.CheckErr(command.MarkFlagRequired("role"))
	flags.StringSliceVar(&issue.Send, "send", nil, "confine sends, pushes and requests to these `PATTERNS`; '' allows none")
	flags.StringSliceVar(&issue.Receive, "receive", nil,
		"confine what it hears, consumes and inspects to these `PATTERNS`; '' allows none")
	broadcasts := flags.Bool("broadcasts", true, "with =false, it neither sends nor hears across projects")
	positiveDurationFlag(flags, &expiry, "expiry", 0, "how long the token lasts (default: as long as its issuer)")
	command.RunE = a.withClient(func(ctx context.Context, c *client.Client, arguments []string) error {
		issue.Name = arguments[0]
		issue.Project = a.connection.project
		issue.Broadcasts = given(command, "broadcasts", broadcasts)
		issue.Expiry = givenDuration(command, "expiry", expiry)
		surviveClosedOutput()
		issued, err := c.IssueToken(ctx, issue)
		if err != nil {
			return err
		}
		if err := a.issuedToken(issued); err != nil {
			// The token cannot be shown again, so it must not stay valid with nobody knowing of it.
			if revokeErr := c.RevokeToken(ctx, issued.ID); revokeErr != nil {
				return fmt.Errorf("%w\nToken %s could not be revoked: %w", err, issued.ID, revokeErr)
			}
			return fmt.Errorf("%w\nToken %s was revoked", err, issued.ID)
		}
		return nil
	})
	return command
}

func (o *output) issuedToken(issued wire.Issued) error {
	if o.json {
		return o.object(issued)
	}
	o.note("Issued %s; expires: %s. The token is shown only this once.", issued.ID, issued.ExpiresAt)
	return o.line("%s", issued.Token)
}

func patterns(limit []string) string { return cmp.Or(strings.Join(limit, ","), "nothing") }

func (a *app) tokenListCommand() *cobra.Command {
	command := &cobra.Command{
		Use:     "list",
		Short:   "List tokens, without their secrets",
		Example: "  busq token list --name press-7",
		Args:    argumentCount(0, 0),
	}
	name := command.Flags().String("name", "", "only those with this `NAME`")
	pager := a.pagerFor(command)
	command.RunE = a.withClient(func(ctx context.Context, c *client.Client, _ []string) error {
		tokens, err := gather(pager, func(page client.Page) ([]wire.Token, *string, error) {
			answer, err := c.Tokens(ctx, *name, page)
			return answer.Tokens, answer.Next, err
		})
		if err != nil {
			return err
		}
		return list(a.output, tokens, "There is no such token.", []any{
			"ID", "NAME", "ROLE", "PROJECT", "SEND", "RECEIVE", "EXPIRES",
		},
			func(t wire.Token) []any {
				return []any{t.ID, t.Name, t.Role, t.Project, patterns(t.Send), patterns(t.Receive), t.ExpiresAt}
			})
	})
	return command
}

func (a *app) tokenRevokeCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "revoke ID",
		Short: "End a token, and those that it issued",
		Long: `End a token, and those that it issued. The schedules and bindings that they made
go on, and are listed so that you can delete those that should not.`,
		Example: `  busq token revoke "$id"`,
		Args:    argumentCount(1, 1),
	}
	consent := a.consentFor(command)
	command.RunE = a.withClient(func(ctx context.Context, c *client.Client, arguments []string) error {
		if err := consent.ask("revoke token %s and those that it issued", arguments[0]); err != nil {
			return err
		}
		left, listed, err := c.RevokeTokenAndListRules(ctx, arguments[0])
		if err != nil {
			return err
		}
		if !listed {
			a.note("The answer that named its rules was lost. See who made each in 'busq schedule list' and 'busq binding list'.")
		}
		return a.showRevoked(arguments[0], left)
	})
	return command
}

func (a *app) showRevoked(id string, left wire.RulesLeft) error {
	answer := map[string]any{"revoked": id}
	if left.Count > 0 {
		answer["rules_left"] = left
	}
	if a.json || left.Count == 0 {
		return a.done(answer, "Revoked %s.", id)
	}
	a.note("Revoked %s. These rules that it made go on until you delete them (%d in all):", id, left.Count)
	rows := [][]any{{"KIND", "PROJECT", "NAME", "MADE BY"}}
	for _, rule := range left.Rules {
		rows = append(rows, []any{rule.Kind, rule.Project, rule.Name, rule.By})
	}
	return a.table(rows)
}

func (a *app) whoamiCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "whoami",
		Short:   "Show what the token in use may do",
		Example: "  busq token whoami --token-file billing.token",
		Args:    argumentCount(0, 0),
		RunE: a.withClient(func(ctx context.Context, c *client.Client, _ []string) error {
			t, err := c.WhoAmI(ctx)
			if err != nil {
				return err
			}
			return a.show(t, [][]any{
				{"id", t.ID}, {"name", t.Name}, {"role", t.Role}, {"project", t.Project}, {"send", patterns(t.Send)},
				{"receive", patterns(t.Receive)}, {"broadcasts", t.Broadcasts}, {"expires", t.ExpiresAt},
			})
		}),
	}
}
