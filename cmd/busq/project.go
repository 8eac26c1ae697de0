package main

import (
	"context"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/busq/busq/api/client"
	"github.com/busq/busq/api/wire"
)

func (a *app) projectCommand() *cobra.Command {
	return family("project", "List projects, and limit their size", a.projectListCommand(), a.projectSetCommand())
}

func (o *output) projects(projects ...wire.Project) error {
	return list(o, projects, "There is no project yet.", []any{"NAME", "READY", "LOCKED", "DELAYED", "DEAD", "SIZE", "MAX SIZE"},
		func(p wire.Project) []any {
			limit := "no limit"
			if p.MaxBytes > 0 {
				limit = humanize.IBytes(uint64(p.MaxBytes))
			}
			return []any{p.Name, p.Totals.Ready, p.Totals.Locked, p.Totals.Delayed, p.Totals.Dead, humanize.IBytes(uint64(p.Totals.Bytes)), limit}
		})
}

func (a *app) projectListCommand() *cobra.Command {
	command := &cobra.Command{
		Use:     "list",
		Short:   "List the projects, with what each holds",
		Example: "  busq project list",
		Args:    between(0, 0),
	}
	pager := a.pagerFor(command)
	command.RunE = a.calling(func(ctx context.Context, c *client.Client, _ []string) error {
		projects, err := gather(pager, func(page client.Page) ([]wire.Project, *string, error) {
			answer, err := c.Projects(ctx, page)
			return answer.Projects, answer.Next, err
		})
		if err != nil {
			return err
		}
		return a.projects(projects...)
	})
	return command
}

func (a *app) projectSetCommand() *cobra.Command {
	command := &cobra.Command{
		Use:     "set NAME --max-bytes SIZE",
		Short:   "Limit what a project may store",
		Example: "  busq project set shop --max-bytes 10GiB",
		Args:    between(1, 1),
	}
	var size byteSize
	command.Flags().Var(&size, "max-bytes", "refuse pushes past this size, copies and the dead included; 0 is no limit")
	cobra.CheckErr(command.MarkFlagRequired("max-bytes"))
	command.RunE = a.calling(func(ctx context.Context, c *client.Client, arguments []string) error {
		project, err := c.SetProject(ctx, arguments[0], wire.ProjectSpec{MaxBytes: int64(size)})
		if err != nil {
			return err
		}
		return a.projects(project)
	})
	return command
}

func (a *app) consumersCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "consumers [PATTERN]",
		Short: "List who takes or locks from queues",
		Long: `List the tokens that took or locked in the last hour under a pattern that overlaps
this one, and how many of their calls wait now. An election starts the list afresh.`,
		Example:           "  busq consumers jobs.resize",
		Args:              between(0, 1),
		ValidArgsFunction: a.completeQueue,
	}
	pager := a.pagerFor(command)
	command.RunE = a.calling(func(ctx context.Context, c *client.Client, arguments []string) error {
		pattern := patternOrAll(arguments)
		consumers, err := gather(pager, func(page client.Page) ([]wire.Consumer, *string, error) {
			answer, err := c.Consumers(ctx, pattern, page)
			return answer.Consumers, answer.Next, err
		})
		if err != nil {
			return err
		}
		return list(a.output, consumers, "No consumer of "+pattern+" has been seen lately.", []any{"PATTERN", "BY", "WAITING", "LAST SEEN"},
			func(k wire.Consumer) []any { return []any{k.Pattern, k.By, k.Waiting, age(k.LastSeen) + " ago"} })
	})
	return command
}
