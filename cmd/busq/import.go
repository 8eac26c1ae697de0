package main

import (
	"context"
	"crypto/rand"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/busq/busq/api/client"
	"github.com/busq/busq/cmd/busq/internal/bulk"
	"github.com/busq/busq/cmd/busq/internal/payload"
	"github.com/busq/busq/cmd/busq/internal/words"
)

func (a *app) queueImportCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "import FILE",
		Short: "Store the messages of an export",
		Long: `Store the messages that 'busq queue export' wrote, here or in another cluster; - is
standard input. No binding copies them. The whole file is checked first, so a bad
one is refused with nothing imported. If it stops part way, it names the
--from-line that finishes it. As it begins, it names the --key that finishes it if
it is killed.`,
		Example: `  busq queue import jobs.jsonl
  busq queue export 'jobs.>' > jobs.jsonl && busq queue import jobs.jsonl --project staging`,
		Args: argumentCount(1, 1),
	}
	var resume bulk.Resume
	positiveFlag(command.Flags(), &resume.FromLine, "from-line", 0, "start at this line, to finish an import that was cut short")
	command.Flags().StringVar(&resume.Key, "key", "", "a repeat with the same `KEY` within 10 minutes stores nothing twice")
	command.RunE = a.withClient(func(ctx context.Context, c *client.Client, arguments []string) error {
		input, err := payload.Open(arguments[0])
		if err != nil {
			return err
		}
		defer input.Close()
		if err := bulk.CheckImport(ctx, c, input); err != nil {
			return fmt.Errorf("%w\nNothing was imported", err)
		}
		if resume.Key == "" {
			resume.Key = rand.Text()
			a.noteRemedy("repeat the command within 10 minutes of now, adding --key " + resume.Key)
		}
		ctx, stop := interruptible(ctx)
		defer stop()
		imported, err := bulk.Import(ctx, c, input, resume)
		if err != nil {
			return err
		}
		return a.done(map[string]int{"imported": imported}, "Imported %s.", words.Count(imported, "message"))
	})
	return command
}
