package main

import (
	"errors"
	"fmt"
	"math"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/busq/busq/api/wire"
	"github.com/busq/busq/cmd/busq/internal/failure"
)

func variableOf(flag *pflag.Flag) string {
	return "BUSQ_" + strings.ToUpper(strings.ReplaceAll(flag.Name, "-", "_"))
}

// nameVariables adds the name of each flag's environment variable to its help.
func nameVariables(flags *pflag.FlagSet) {
	flags.VisitAll(func(flag *pflag.Flag) { flag.Usage += " [" + variableOf(flag) + "]" })
}

// readVariables gives each flag that is not on the command line the value of its variable, unless that is empty.
func readVariables(flags *pflag.FlagSet) (err error) {
	flags.VisitAll(func(flag *pflag.Flag) {
		if value := os.Getenv(variableOf(flag)); value != "" && !flag.Changed {
			if fault := flag.Value.Set(value); fault != nil {
				err = errors.Join(err, failure.Usage("%s: %v", variableOf(flag), fault))
			}
		}
	})
	return err
}

// readSecrets is readSecret for a comma-separated list.
func readSecrets(variable string) ([]string, error) {
	text, err := readSecret(variable)
	return splitList(text), err
}

// readSecret returns the secret in a variable, or in the file that the same variable with _FILE added names.
func readSecret(variable string) (string, error) {
	text := os.Getenv(variable)
	path := os.Getenv(variable + "_FILE")
	if path == "" {
		return text, nil
	}
	if text != "" {
		return "", failure.Usage("both %s and %[1]s_FILE are set; keep one", variable)
	}
	text, err := readSecretFile(path)
	if err != nil {
		return "", failure.Usage("%s_FILE: %v", variable, err)
	}
	return text, nil
}

func readSecretFile(path string) (string, error) {
	content, err := os.ReadFile(path)
	secret := strings.TrimSpace(strings.TrimPrefix(string(content), "\ufeff"))
	if err == nil && secret == "" {
		err = fmt.Errorf("%s is empty", path)
	}
	return secret, err
}

// splitList splits at commas and line breaks, and drops what is blank.
func splitList(text string) []string {
	var items []string
	for item := range strings.SplitSeq(strings.ReplaceAll(text, "\n", ","), ",") {
		if trimmed := strings.TrimSpace(item); trimmed != "" {
			items = append(items, trimmed)
		}
	}
	return items
}

// given returns value if the flag is on the command line, and otherwise nil.
func given[T any](command *cobra.Command, name string, value *T) *T {
	if !command.Flags().Changed(name) {
		return nil
	}
	return value
}

func givenDuration(command *cobra.Command, name string, value time.Duration) *wire.Duration {
	return given(command, name, new(wire.Duration(value)))
}

// rejectFlags returns an error if any of the named flags is given. The error says that the flag is only for what.
func rejectFlags(command *cobra.Command, what string, names ...string) error {
	if i := slices.IndexFunc(names, command.Flags().Changed); i >= 0 {
		return failure.Usage("--%s is only for %s", names[i], what)
	}
	return nil
}

// choiceFlag declares a flag that takes one of a few words, which help lists and the shell completes.
func choiceFlag[Word ~string](command *cobra.Command, target *Word, name string, choices []Word, help string) {
	var words []string
	for _, choice := range choices {
		words = append(words, string(choice))
	}
	command.Flags().Func(name, fmt.Sprintf("%s (%s)", help, strings.Join(words, ", ")), func(text string) error {
		if !slices.Contains(words, text) {
			return fmt.Errorf("use one of: %s", strings.Join(words, ", "))
		}
		*target = Word(text)
		return nil
	})
	cobra.CheckErr(command.RegisterFlagCompletionFunc(name, cobra.FixedCompletions(words, cobra.ShellCompDirectiveNoFileComp)))
}

// nonEmptyFlag declares a flag that refuses an empty value, which a shell variable that is not set would give. An empty
// entity, for one, would widen a purge to every entity.
func nonEmptyFlag(flags *pflag.FlagSet, target *string, name, help string) {
	flags.Func(name, help, func(text string) error {
		if text == "" {
			return errors.New("it is empty; give a value, or leave the flag out")
		}
		*target = text
		return nil
	})
}

// entityFlag declares the flag that narrows a command to one entity's messages.
func entityFlag(flags *pflag.FlagSet, target *string) {
	nonEmptyFlag(flags, target, "entity", "only this `ENTITY`'s messages")
}

func timeFlag(flags *pflag.FlagSet, target *time.Time, name, help string) {
	flags.Func(name, help, func(text string) error {
		parsed, err := time.Parse(time.RFC3339, text)
		if err != nil {
			return errors.New("write a time with its offset, like 2026-01-31T08:00:00Z")
		}
		*target = parsed
		return nil
	})
}

// pastFlag declares a flag that takes a time, or how long ago that was.
func pastFlag(flags *pflag.FlagSet, target *time.Time, name, help string) {
	flags.Func(name, help+": 2026-01-31T08:00:00Z, or 10m for that long ago", func(text string) error {
		if ago, err := wire.ParseDuration(text); err == nil && ago != wire.Never {
			*target = time.Now().Add(-time.Duration(ago))
			return nil
		}
		parsed, err := time.Parse(time.RFC3339, text)
		if err != nil {
			return errors.New("write a time like 2026-01-31T08:00:00Z, or a duration like 10m")
		}
		*target = parsed
		return nil
	})
}

// A positive is the value of a flag that refuses zero, because the client would take zero to mean its default.
type positive struct {
	pflag.Value
	isPositive func() bool
}

func (p positive) Set(text string) error {
	if err := p.Value.Set(text); err != nil || p.isPositive() {
		return err
	}
	return errors.New("it must be more than 0")
}

func positiveFlag(flags *pflag.FlagSet, target *int, name string, value int, help string) {
	flags.IntVar(target, name, value, help)
	flags.Lookup(name).Value = positive{Value: flags.Lookup(name).Value, isPositive: func() bool { return *target > 0 }}
}

func positiveDurationFlag(flags *pflag.FlagSet, target *time.Duration, name string, value time.Duration, help string) {
	durationFlag(flags, target, name, value, help)
	flags.Lookup(name).Value = positive{Value: flags.Lookup(name).Value, isPositive: func() bool { return *target > 0 }}
}

// durationFlag declares a flag that is written as the API writes durations, with days and "never".
func durationFlag(flags *pflag.FlagSet, target *time.Duration, name string, value time.Duration, help string) {
	*target = value
	flags.Var((*wire.Duration)(target), name, help)
	if value == 0 {
		flags.Lookup(name).DefValue = "0" // The help leaves out a default of "0".
	}
}

// A byteSize is a flag such as 256MiB.
type byteSize int64

func (s *byteSize) Set(text string) error {
	size, err := humanize.ParseBytes(text)
	if err != nil || size > math.MaxInt64 {
		return fmt.Errorf("%q is not a size: write it like 256MiB or 2GB", text)
	}
	*s = byteSize(size)
	return nil
}

func (s *byteSize) String() string {
	if *s == 0 {
		return "0" // The help leaves out a default of "0".
	}
	return strings.ReplaceAll(humanize.IBytes(uint64(*s)), " ", "")
}

func (*byteSize) Type() string { return "size" }
