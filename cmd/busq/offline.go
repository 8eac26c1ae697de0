package main

import (
	"os"

	"github.com/spf13/cobra"

	"github.com/busq/busq/cmd/busq/internal/failure"
	"github.com/busq/busq/raft"
)

const nowALoneNode = "%s is now a lone node with a new identity. " +
	"Start it with 'busq serve', alone or with --peers beside empty nodes."

// dataFlag declares --data. It has no variable and no default, because restore and recover rewrite that folder.
func dataFlag(command *cobra.Command) *string {
	data := command.Flags().String("data", "", "the data folder, `DIR`")
	cobra.CheckErr(command.MarkFlagRequired("data"))
	cobra.CheckErr(command.MarkFlagDirname("data"))
	return data
}

func (a *app) restoreCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "restore --data DIR FILE",
		Short: "Unpack a backup into a new data folder",
		Long: `Unpack a backup into a new data folder, offline. A damaged backup is refused
before anything is written. The result is a lone node with a new identity, which
empty nodes can join. Receipts from before no longer hold.`,
		Example: "  busq restore --data /var/lib/busq monday.backup",
		Args:    argumentCount(1, 1),
	}
	data := dataFlag(command)
	command.RunE = func(_ *cobra.Command, arguments []string) error {
		archive, err := os.Open(arguments[0])
		if err != nil {
			return failure.Usage("%v", err)
		}
		defer archive.Close()
		a.hint("Checking and unpacking %s...", arguments[0])
		if err := raft.Restore(*data, archive); err != nil {
			return err
		}
		return a.done(map[string]string{"restored": *data}, nowALoneNode, *data)
	}
	return command
}

func (a *app) recoverCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "recover --data DIR",
		Short: "Turn the survivor of a lost majority into a new cluster",
		Long: `Turn the survivor of a lost majority into a new cluster, offline. What only the
lost nodes held is gone, and they can come back only with emptied folders.
Receipts from before no longer hold.

It asks first when run from a terminal.`,
		Example: "  busq recover --data /var/lib/busq",
		Args:    argumentCount(0, 0),
	}
	data := dataFlag(command)
	consent := a.consentFor(command)
	command.RunE = func(*cobra.Command, []string) error {
		// A script needs no --yes, because every message in the folder is kept.
		if isTerminal(os.Stdin) {
			if err := consent.ask("separate %s from its cluster for good", *data); err != nil {
				return err
			}
		}
		if err := raft.Recover(*data); err != nil {
			return err
		}
		return a.done(map[string]string{"recovered": *data}, nowALoneNode, *data)
	}
	return command
}
