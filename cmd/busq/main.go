// Busq is the message bus and durable queue: its server, and the commands that use and run it.
//
// Every command keeps to the same rules. Data goes to standard output and notes to standard error. A payload is
// written byte for byte, except that a terminal gets its control characters escaped. The exit status tells what kind
// of failure it was. No secret is an argument, where other users of the machine could read it.
package main

import (
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"
)

// An app is what the commands share.
type app struct {
	*output
	connection connection
	// started is set once the command line has been accepted. An error before that is one of usage.
	started bool
}

func main() { os.Exit(run(os.Args[1:])) }

func run(arguments []string) int {
	a := &app{output: newOutput()}
	root := a.rootCommand()
	root.SetArgs(arguments)
	command, err := root.ExecuteC()
	if err == nil {
		return exitOK
	}
	if !a.started {
		err = usage("%v\nSee '%s --help'.", err, command.CommandPath())
	}
	a.report(err)
	return exitStatus(err)
}

func (a *app) rootCommand() *cobra.Command {
	cobra.EnableCommandSorting = false
	root := &cobra.Command{
		Use:   "busq",
		Short: "A message bus and durable queue, over HTTP",
		Long: `A message bus and durable queue, over HTTP.

Commands find the cluster in BUSQ_URL and their token in BUSQ_TOKEN. Beside a
lone node on the default folder and port they need neither.

` + exitHelp,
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
	section := func(title string, commands ...*cobra.Command) {
		root.AddGroup(&cobra.Group{ID: title, Title: title + ":"})
		for _, command := range commands {
			command.GroupID = title
			// A command's own flags then come before those of the connection.
			command.Flags().SortFlags = false
			root.AddCommand(command)
		}
	}
	section("Queue", a.connected(a.pushCommand(), a.takeCommand(), a.lockCommand(), a.deleteCommand(), a.extendCommand(),
		a.releaseCommand(), a.workCommand(), a.queueCommand(), a.consumersCommand(), a.historyCommand(), a.eventsCommand())...)
	section("Bus and requests", a.connected(a.sendCommand(), a.listenCommand(), a.requestCommand(), a.replyCommand(), a.answerCommand())...)
	section("Administration", a.connected(a.tokenCommand(), a.policyCommand(), a.bindingCommand(), a.scheduleCommand(), a.applyCommand(),
		a.projectCommand(), a.settingsCommand(), a.clusterCommand(), a.backupCommand(), a.sqsCommand(), a.benchCommand())...)
	section("Nodes", a.serveCommand(), a.devCommand(), a.restoreCommand(), a.recoverCommand())
	root.AddCommand(a.versionCommand())
	root.InitDefaultCompletionCmd()
	for _, command := range root.Commands() {
		if command.HasSubCommands() {
			refuseStrangers(command)
		}
	}
	return root
}

// benchCommand lets an interrupted run clear away its messages.
func (a *app) benchCommand() *cobra.Command {
	command := newBenchCommand(a.connection.config)
	measure := command.RunE
	command.RunE = func(command *cobra.Command, arguments []string) error {
		ctx, stop := interruptible(command.Context())
		defer stop()
		command.SetContext(ctx)
		return measure(command, arguments)
	}
	return command
}

// family is a command that only holds others. Its examples are the first of each of theirs.
func family(name, purpose string, members ...*cobra.Command) *cobra.Command {
	var examples []string
	for _, member := range members {
		example, _, _ := strings.Cut(member.Example, "\n")
		examples = append(examples, example)
	}
	command := &cobra.Command{Use: name, Short: purpose, Example: strings.Join(examples, "\n")}
	command.AddCommand(members...)
	return command
}

// refuseStrangers makes a misspelled member of a family an error. Left to cobra, it would print help and succeed.
func refuseStrangers(family *cobra.Command) {
	var names []string
	for _, member := range family.Commands() {
		names = append(names, member.Name())
	}
	family.Args = func(_ *cobra.Command, arguments []string) error {
		if len(arguments) > 0 {
			return fmt.Errorf("unknown command %q; use one of: %s", arguments[0], strings.Join(names, ", "))
		}
		return nil
	}
	family.RunE = func(*cobra.Command, []string) error { return family.Help() }
}

// between accepts from least to most arguments, and otherwise shows how the command is written.
func between(least, most int) cobra.PositionalArgs {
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
