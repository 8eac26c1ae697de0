package main

import (
	"context"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/busq/busq/api/client"
	"github.com/busq/busq/api/wire"
	"github.com/busq/busq/cmd/busq/internal/words"
)

// completionTimeout keeps the shell from hanging on a cluster that is away.
const completionTimeout = time.Second

// A limit holds the flags --max and --all.
type limit struct {
	most int
	all  bool
}

func limitFlags(command *cobra.Command, most int, allHelp string) *limit {
	l := &limit{}
	positiveFlag(command.Flags(), &l.most, "max", most, "the most to print")
	command.Flags().BoolVar(&l.all, "all", false, allHelp)
	command.MarkFlagsMutuallyExclusive("max", "all")
	return l
}

// next returns how many items to ask for in the next call, when got items have come already.
func (l *limit) next(got int) int {
	if l.all {
		return client.MaxBatch
	}
	return min(l.most-got, client.MaxBatch)
}

// A pager holds the flags of a list that comes in pages.
type pager struct {
	*output
	*limit
	after string
}

func (o *output) pagerFor(command *cobra.Command) *pager {
	p := &pager{output: o, limit: limitFlags(command, wire.DefaultPageSize, "print every one")}
	command.Flags().StringVar(&p.after, "after", "", "go on from this `CURSOR`")
	return p
}

// each calls show for one page after another. Show returns how many items its page had, and the next page's cursor.
func (p *pager) each(show func(client.Page) (items int, next *string, err error)) error {
	for got := 0; p.next(got) > 0; {
		items, next, err := show(client.Page{After: p.after, Max: p.next(got)})
		if err != nil || next == nil {
			return err
		}
		got += items
		p.after = *next
	}
	p.note("There may be more: add --all, or --after %s", words.ShellQuote(p.after))
	return nil
}

// gather reads the pages of a list, as far as the flags say.
func gather[Item any](p *pager, read func(client.Page) ([]Item, *string, error)) (all []Item, err error) {
	err = p.each(func(page client.Page) (int, *string, error) {
		items, next, err := read(page)
		all = append(all, items...)
		return len(items), next, err
	})
	return all, err
}

// everyPage returns a pager that reads a whole list.
func everyPage() *pager { return &pager{limit: &limit{all: true}} }

// list writes items as JSON Lines, or as a table with a row for each. In place of an empty table it writes the
// note none. The optional columns are shown only if they hold something.
func list[Item any](o *output, items []Item, none string, header []any, row func(Item) []any, optional ...any) error {
	if o.json {
		for _, item := range items {
			if err := o.object(item); err != nil {
				return err
			}
		}
		return nil
	}
	if len(items) == 0 {
		o.note("%s", none)
		return nil
	}
	rows := [][]any{header}
	for _, item := range items {
		rows = append(rows, row(item))
	}
	return o.table(withoutEmpty(rows, optional...))
}

// show writes one value as JSON, or as the given rows of names and values.
func (o *output) show(value any, rows [][]any) error {
	if o.json {
		return o.object(value)
	}
	return o.table(rows)
}

// completeQueue completes a first argument in the shell, with the names of the queues that hold something.
func (a *app) completeQueue(command *cobra.Command, arguments []string, typed string) ([]string, cobra.ShellCompDirective) {
	var subjects []string
	if len(arguments) == 0 {
		// An error is dropped, since a shell's completion has no place to show it.
		_ = a.withClient(func(ctx context.Context, c *client.Client, _ []string) error {
			ctx, cancel := context.WithTimeout(ctx, completionTimeout)
			defer cancel()
			page, err := c.Queues(ctx, typed[:strings.LastIndex(typed, ".")+1]+">", client.Page{Max: client.MaxBatch})
			for _, queue := range page.Queues {
				if strings.HasPrefix(queue.Subject, typed) {
					subjects = append(subjects, queue.Subject)
				}
			}
			return err
		})(command, nil)
	}
	return subjects, cobra.ShellCompDirectiveNoFileComp
}
