package main

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/busq/busq/api/client"
	"github.com/busq/busq/api/wire"
	"github.com/busq/busq/cmd/busq/internal/payload"
	"github.com/busq/busq/cmd/busq/internal/process"
)

func (a *app) statusCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "status ID",
		Short: "Show a job's state, progress and result",
		Long: `Show a job's state, attempts, progress, children and result, on one line.

With --follow, print a line for each change, until the job has ended or is dead.
The exit status does not depend on how it ended.`,
		Example: `  busq status "$id" --follow
  busq status "$id" --json | jq .progress`,
		Args:              argumentCount(1, 1),
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	follow := command.Flags().BoolP("follow", "f", false, "print each change, until the job has ended or is dead")
	command.RunE = a.withClient(func(ctx context.Context, c *client.Client, arguments []string) error {
		for status, err := range c.Follow(ctx, arguments[0]) {
			if err != nil {
				return err
			}
			if err := a.status(status); err != nil || !*follow {
				return err
			}
		}
		return nil
	})
	return command
}

func (a *app) cancelCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "cancel ID",
		Short: "Cancel a job and its children",
		Long: `Cancel a job and all its children, and print its status. A job that is running
stays locked until its worker has stopped it. One that has ended stays as it is.`,
		Example:           `  busq cancel "$id" && busq status "$id" --follow`,
		Args:              argumentCount(1, 1),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: a.withClient(func(ctx context.Context, c *client.Client, arguments []string) error {
			status, err := c.Cancel(ctx, arguments[0])
			if err != nil {
				return err
			}
			if status.State == wire.StateLocked && !a.json {
				a.note("It is running, and its worker is told to stop it.")
			}
			return a.status(status)
		}),
	}
}

// status prints a status on one line, which starts with the state.
func (o *output) status(status wire.Status) error {
	if o.json {
		return o.object(status)
	}
	parts := []string{fmt.Sprintf("%-9s  attempts %d", status.State, status.Attempts)}
	if status.Progress != nil {
		parts = append(parts, "progress "+string(payload.Encode(status.Progress)))
	}
	if status.Children != nil {
		parts = append(parts, "children "+childCounts(status.Children))
	}
	if status.Reason != "" {
		parts = append(parts, "reason "+string(payload.Encode(status.Reason)))
	}
	if status.Result != nil {
		parts = append(parts, "result "+string(payload.Encode(status.Result)))
	}
	return o.line("%s", strings.Join(parts, "  "))
}

// childCounts describes a message's children, as in "2/3 done, 1 failed". It is empty for nil.
func childCounts(children *wire.ChildCounts) string {
	switch {
	case children == nil:
		return ""
	case children.Failed == 0:
		return fmt.Sprintf("%d/%d done", children.Done, children.Total)
	}
	return fmt.Sprintf("%d/%d done, %d failed", children.Done, children.Total, children.Failed)
}

func (a *app) childrenCommand() *cobra.Command {
	command := &cobra.Command{
		Use:               "children ID",
		Short:             "List a job's children that are still stored",
		Long:              "List a job's children that are still stored: the unfinished and the dead. 'busq status' counts them all.",
		Example:           `  busq children "$id" --all --json | jq 'select(.state == "dead") | .reason'`,
		Args:              argumentCount(1, 1),
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	pager := a.pagerFor(command)
	command.RunE = a.withClient(func(ctx context.Context, c *client.Client, arguments []string) error {
		names := func(m client.Message) []any { return []any{m.ID, m.Subject} }
		return pager.messagePages([]any{"ID", "SUBJECT"}, names, "No child of it is stored.",
			func(page client.Page) (client.MessagePage, error) { return c.Children(ctx, arguments[0], page) })
	})
	return command
}

func progressCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "progress VALUE",
		Short: "Report progress from a job of 'busq work'",
		Long: `Report how far a job has got, as one JSON value of at most 1 KiB. The command that
'busq work' runs calls this. 'busq status' shows the value, and the next attempt
finds it in BUSQ_PROGRESS.

The value goes to the worker, which sends the latest about twice a second. So this
needs no URL or token, and may be run often.`,
		Example:           `  busq work exports -- sh -c 'for page in 1 2 3; do ./export $page && busq progress $page; done'`,
		Args:              argumentCount(1, 1),
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	isText := command.Flags().Bool("text", false, "the value is plain text, to be sent as a JSON string")
	command.RunE = func(_ *cobra.Command, arguments []string) error {
		value, err := payload.ParseProgress(arguments[0], *isText)
		if err != nil {
			return err
		}
		return process.ReportProgress(value)
	}
	return command
}
