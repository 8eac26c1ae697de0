// Busq is the message bus and durable queue: its server, and the commands that use and run it.
//
// The commands in this package only parse flags and print. The work is done by the Go client and by the packages
// in internal.
//
// Every command keeps to the same rules. Data goes to standard output and notes to standard error. A payload is
// written byte for byte, except that a terminal gets its control characters escaped. The exit status tells what kind
// of failure it was. No secret is an argument, where other users of the machine could read it.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/busq/busq/cmd/busq/internal/failure"
)

// An app is what the commands share.
type app struct {
	*output
	connection connection
	// started is set once the command line has been accepted. Any error before that is a usage error.
	started bool
}

func main() { os.Exit(run(os.Args[1:])) }

func run(arguments []string) int {
	a := &app{output: newOutput()}
	root := a.rootCommand()
	root.SetArgs(arguments)
	command, err := root.ExecuteC()
	if err == nil {
		return failure.ExitOK
	}
	if !a.started {
		err = failure.Usage("%v\nSee '%s --help'.", err, command.CommandPath())
	}
	if errors.Is(err, context.Canceled) && !strings.Contains(err.Error(), "\n") {
		// An error of one line has nothing to add about what was done, and its wording is Go's.
		err = failure.ErrInterrupted
	}
	a.report(err)
	return failure.ExitStatus(err)
}

func (a *app) rootCommand() *cobra.Command {
	cobra.EnableCommandSorting = false
	root := &cobra.Command{
		Use:   "busq",
		Short: "A message bus and durable queue, over HTTP",
		Long: `A message bus and durable queue, over HTTP.

Commands find the cluster in BUSQ_URL and their token in BUSQ_TOKEN. Beside a
lone node on the default folder and port they need neither.

` + failure.ExitHelp,
		Example: `  busq serve &
  busq push jobs.resize '{"image": 17}'
  busq work 'jobs.*' --count 1 -- cat`,
		Version:       release(),
		SilenceErrors: true,
		SilenceUsage:  true,
		PersistentPreRunE: func(command *cobra.Command, _ []string) error {
			// Cobra would check these only after this hook.
			if err := command.ValidateRequiredFlags(); err != nil {
				return err
			}
			if err := command.ValidateFlagGroups(); err != nil {
				return err
			}
			if a.json && a.raw {
				return errors.New("give --json or --raw, not both")
			}
			a.started = true
			return nil
		},
	}
	root.PersistentFlags().BoolVar(&a.json, "json", false, "write data and errors as JSON")
	addSection(root, "Queue", a.connected(
		a.pushCommand(), a.takeCommand(), a.lockCommand(), a.deleteCommand(), a.extendCommand(), a.releaseCommand(),
		a.workCommand(), a.queueCommand(), a.consumersCommand(), a.statsCommand(), a.historyCommand(), a.eventsCommand())...)
	addSection(root, "Following a job", append(
		a.connected(a.statusCommand(), a.cancelCommand(), a.childrenCommand()), progressCommand())...)
	addSection(root, "Bus and requests", a.connected(
		a.sendCommand(), a.listenCommand(), a.requestCommand(), a.replyCommand(), a.answerCommand())...)
	addSection(root, "Sites and brokers", a.connected(a.linkCommand(), a.checkpointCommand(), a.mqttCommand())...)
	addSection(root, "Administration", a.connected(
		a.tokenCommand(), a.policyCommand(), a.bindingCommand(), a.scheduleCommand(), a.applyCommand(), a.projectCommand(),
		a.settingsCommand(), a.clusterCommand(), a.backupCommand(), a.sqsCommand(), a.benchCommand())...)
	addSection(root, "Nodes", a.serveCommand(), a.devCommand(), a.restoreCommand(), a.recoverCommand())
	root.AddCommand(a.versionCommand(), guardCommand())
	root.InitDefaultCompletionCmd()
	for _, command := range root.Commands() {
		if command.HasSubCommands() {
			rejectUnknownSubcommands(command)
		}
	}
	return root
}

// addSection adds commands that the help lists under one title.
func addSection(root *cobra.Command, title string, commands ...*cobra.Command) {
	root.AddGroup(&cobra.Group{ID: title, Title: title + ":"})
	for _, command := range commands {
		command.GroupID = title
		// Unsorted, a command's own flags come before those of the connection.
		command.Flags().SortFlags = false
		root.AddCommand(command)
	}
}

// parentCommand returns a command that only holds subcommands. Its help shows the first example of each.
func parentCommand(name, purpose string, subcommands ...*cobra.Command) *cobra.Command {
	var examples []string
	for _, subcommand := range subcommands {
		example, _, _ := strings.Cut(subcommand.Example, "\n")
		examples = append(examples, example)
	}
	command := &cobra.Command{Use: name, Short: purpose, Example: strings.Join(examples, "\n")}
	command.AddCommand(subcommands...)
	return command
}

// rejectUnknownSubcommands makes a misspelled subcommand an error. Cobra would print help and succeed.
func rejectUnknownSubcommands(parent *cobra.Command) {
	var names []string
	for _, subcommand := range parent.Commands() {
		names = append(names, subcommand.Name())
	}
	parent.Args = func(_ *cobra.Command, arguments []string) error {
		if len(arguments) > 0 {
			return fmt.Errorf("unknown command %q; use one of: %s", arguments[0], strings.Join(names, ", "))
		}
		return nil
	}
	parent.RunE = func(*cobra.Command, []string) error { return parent.Help() }
}

// argumentCount accepts from least to most arguments. Its errors show how the command is written.
func argumentCount(least, most int) cobra.PositionalArgs {
	return func(command *cobra.Command, arguments []string) error {
		switch {
		case len(arguments) < least:
			return fmt.Errorf("an argument is missing: %s", command.UseLine())
		case len(arguments) > most:
			return fmt.Errorf("%q is an argument too many (quote a pattern or a payload, or the shell splits it): %s",
				arguments[most], command.UseLine())
		}
		return nil
	}
}
