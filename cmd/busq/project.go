package main

import (
	"context"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/busq/busq/api/client"
	"github.com/busq/busq/api/wire"
)

func (a *app) projectCommand() *cobra.Command {
	return parentCommand("project", "List projects, and limit their size", a.projectListCommand(), a.projectSetCommand())
}

func (o *output) projects(projects ...wire.Project) error {
	return list(o, projects, "There is no project yet.", []any{"NAME", "READY", "LOCKED", "DELAYED", "DEAD", "SIZE", "MAX SIZE"},
		func(p wire.Project) []any {
			limit := "no limit"
			if p.MaxBytes > 0 {
				limit = humanize.IBytes(uint64(p.MaxBytes))
			}
			held := p.Totals
			return []any{p.Name, held.Ready, held.Locked, held.Delayed, held.Dead, humanize.IBytes(uint64(held.Bytes)), limit}
		})
}

func (a *app) projectListCommand() *cobra.Command {
	command := &cobra.Command{
		Use:     "list",
		Short:   "List the projects, with what each holds",
		Example: "  busq project list",
		Args:    argumentCount(0, 0),
	}
	pager := a.pagerFor(command)
	command.RunE = a.withClient(func(ctx context.Context, c *client.Client, _ []string) error {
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
		Args:    argumentCount(1, 1),
	}
	var size byteSize
	command.Flags().Var(&size, "max-bytes", "refuse pushes past this size, copies and the dead included; 0 is no limit")
	cobra.CheckErr(command.MarkFlagRequired("max-bytes"))
	command.RunE = a.withClient(func(ctx context.Context, c *client.Client, arguments []string) error {
		project, err := c.SetProject(ctx, arguments[0], wire.ProjectSpec{MaxBytes: int64(size)})
		if err != nil {
			return err
		}
		return a.projects(project)
	})
	return command
}
