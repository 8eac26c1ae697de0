package main

import (
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/creack/pty"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/busq/busq/api/server"
	"github.com/busq/busq/api/wire"
)

// busq returns a command that runs the program, with none of the developer's own variables.
func busq(t *testing.T, variables []string, arguments ...string) *exec.Cmd {
	command := exec.CommandContext(t.Context(), "busq", arguments...)
	command.Env = append(slices.DeleteFunc(os.Environ(), func(v string) bool {
		return strings.HasPrefix(v, "BUSQ_")
	}), variables...)
	return command
}

func outputOf(t *testing.T, command *exec.Cmd) string {
	t.Helper()
	var notes strings.Builder
	command.Stderr = &notes
	data, err := command.Output()
	if err != nil {
		t.Fatalf("%s: %v\n%s", command, err, &notes)
	}
	return string(data)
}

func TestControlCharactersNeverReachATerminal(t *testing.T) {
	runsTheProgram(t)
	const payload = "[\r\"\u009b2J \u202e \x7f é\"]"
	env := variables()
	id := strings.TrimSpace(outputOf(t, busq(t, env, "push", "q", payload)))
	receipt, got, _ := strings.Cut(outputOf(t, busq(t, env, "lock", "q")), "\t")
	if got != payload+"\n" {
		t.Errorf("a pipe got %q, want the payload as it was", got)
	}
	outputOf(t, busq(t, env, "release", receipt, "--reason", "\x1b]0;title\a"))

	for _, arguments := range [][]string{
		{"queue", "peek", "q"}, {"queue", "peek", "q", "--json"}, {"history", id}, {"events"},
		{"work", "q", "--count", "1", "--", "sh", "-c", "cat; exit 1"}, {"take", "q"}, {"take", "q", "--\x1b[2J"},
	} {
		command := busq(t, env, arguments...)
		screen, err := pty.Start(command)
		if err != nil {
			t.Fatal(err)
		}
		shown, _ := io.ReadAll(screen) // A terminal ends with an error, not with EOF.
		_ = command.Wait()             // Some of these commands are meant to fail.
		screen.Close()
		text := strings.ReplaceAll(string(shown), "\r\n", "\n")
		if strings.ContainsAny(text, "\r\u009b\u202e\x7f\x1b\a") ||
			!strings.Contains(text, `\u009b2J`) && !strings.Contains(text, `\u001b`) {
			t.Errorf("%q showed %q", arguments, text)
		}
	}
}

func TestTheLocalTokenStaysOnThisMachine(t *testing.T) {
	data := t.TempDir()
	if err := os.WriteFile(filepath.Join(data, server.AdminTokenFile), []byte("secret\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	t.Setenv("BUSQ_DATA", data)
	t.Setenv("BUSQ_TOKEN", "")
	for urls, want := range map[string]string{
		"http://127.0.0.1:1,http://localhost:1,http://[::1]:1": filepath.Join(data, "admin-token"),
		"http://127.0.0.1:1,http://busq.invalid":               "",
		"http://localhost.invalid":                             "",
	} {
		if _, file, _ := new(connection).token(splitList(urls)); file != want {
			t.Errorf("%s: got the token file %q, want %q", urls, file, want)
		}
	}
}

func TestEveryCommandHasAnExample(t *testing.T) {
	var check func(*cobra.Command)
	check = func(command *cobra.Command) {
		// The completion command is Cobra's own, and has instructions for each shell.
		if command.Name() == "completion" || command.Hidden {
			return
		}
		if command.Short == "" || !strings.Contains(command.Example, command.CommandPath()) {
			t.Errorf("%s lacks a summary or an example of itself", command.CommandPath())
		}
		for _, member := range command.Commands() {
			check(member)
		}
	}
	check((&app{output: newOutput()}).rootCommand())
}

// Flags are made from the API's types, so a new option or field shows up here until it has its help.
func TestEveryFlagHasHelp(t *testing.T) {
	var check func(*cobra.Command)
	check = func(command *cobra.Command) {
		command.Flags().VisitAll(func(flag *pflag.Flag) {
			if flag.Usage == "" {
				t.Errorf("%s --%s has no help", command.CommandPath(), flag.Name)
			}
		})
		for _, subcommand := range command.Commands() {
			check(subcommand)
		}
	}
	check((&app{output: newOutput()}).rootCommand())
}

func TestPushHasAFlagForEveryOption(t *testing.T) {
	push := (&app{output: newOutput()}).pushCommand()
	for _, field := range wire.DraftFields() {
		// Hops come from the environment.
		if field.Option && field.Name != "hops" && push.Flags().Lookup(flagName(field.Name)) == nil {
			t.Errorf("there is no flag for the option %s", field.Name)
		}
	}
}
