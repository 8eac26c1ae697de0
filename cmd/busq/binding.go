package main

import (
	"context"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/busq/busq/api/client"
	"github.com/busq/busq/api/wire"
	"github.com/busq/busq/cmd/busq/internal/failure"
)

var whenFullChoices = []wire.WhenFull{wire.WhenFullRefuse, wire.WhenFullSkip}

func (a *app) bindingCommand() *cobra.Command {
	return parentCommand("binding", "Give a queue a copy of every push under some patterns",
		a.bindingListCommand(), a.bindingSetCommand(), a.bindingDeleteCommand())
}

func readBindings(ctx context.Context, c *client.Client, pages *pager) ([]wire.Binding, error) {
	return gather(pages, func(page client.Page) ([]wire.Binding, *string, error) {
		answer, err := c.Bindings(ctx, page)
		return answer.Bindings, answer.Next, err
	})
}

func (o *output) bindings(bindings ...wire.Binding) error {
	return list(o, bindings, "There is no binding.", []any{"SUBJECT", "FROM", "WHEN FULL", "BY"},
		func(b wire.Binding) []any { return []any{b.Subject, strings.Join(b.From, ","), b.WhenFull, b.By} })
}

func (a *app) bindingListCommand() *cobra.Command {
	command := &cobra.Command{
		Use:     "list",
		Short:   "List the bindings",
		Example: "  busq binding list",
		Args:    argumentCount(0, 0),
	}
	pager := a.pagerFor(command)
	command.RunE = a.withClient(func(ctx context.Context, c *client.Client, _ []string) error {
		bindings, err := readBindings(ctx, c, pager)
		if err != nil {
			return err
		}
		return a.bindings(bindings...)
	})
	return command
}

func (a *app) bindingSetCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "set SUBJECT --from PATTERN",
		Short: "Make or replace a queue's binding",
		Long: `From now on, store in this queue a copy of each message that is pushed under one
of the patterns. The original is stored too, unless its policy has --copy-only.`,
		Example: `  busq binding set billing --from 'orders.>'
  busq binding set analytics --from 'orders.>,users.>' --when-full skip`,
		Args: argumentCount(1, 1),
	}
	var spec wire.BindingSpec
	command.Flags().StringSliceVar(&spec.From, "from", nil, "the `PATTERNS` to copy from, comma-separated or repeated")
	cobra.CheckErr(command.MarkFlagRequired("from"))
	choiceFlag(command, &spec.WhenFull, "when-full", whenFullChoices,
		"the `CHOICE` when the queue cannot take a copy: refuse the push, or go without")
	command.RunE = a.withClient(func(ctx context.Context, c *client.Client, arguments []string) error {
		binding, err := c.SetBinding(ctx, arguments[0], spec)
		if err != nil {
			return err
		}
		return a.bindings(binding)
	})
	return command
}

func (a *app) bindingDeleteCommand() *cobra.Command {
	return a.deleteRuleCommand("the binding of", &cobra.Command{
		Use:     "delete SUBJECT",
		Short:   "Delete a queue's binding; its copies stay",
		Example: "  busq binding delete billing",
	}, func(c *client.Client, ctx context.Context, queue string) error {
		// The API deletes what is not there without complaint, which would hide a misspelled name.
		bindings, err := readBindings(ctx, c, everyPage())
		if err != nil {
			return err
		}
		if !slices.ContainsFunc(bindings, func(b wire.Binding) bool { return b.Subject == queue }) {
			return failure.New(wire.CodeNotFound, "%s has no binding that this token could have made", queue)
		}
		return c.DeleteBinding(ctx, queue)
	})
}
