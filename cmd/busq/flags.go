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
)

func variableOf(flag *pflag.Flag) string {
	return "BUSQ_" + strings.ToUpper(strings.ReplaceAll(flag.Name, "-", "_"))
}

// nameVariables adds each flag's variable to its help.
func nameVariables(flags *pflag.FlagSet) {
	flags.VisitAll(func(flag *pflag.Flag) { flag.Usage += " [" + variableOf(flag) + "]" })
}

// readVariables gives each flag that is not on the command line the value of its variable, unless that is empty.
func readVariables(flags *pflag.FlagSet) (err error) {
	flags.VisitAll(func(flag *pflag.Flag) {
		if value := os.Getenv(variableOf(flag)); value != "" && !flag.Changed {
			if fault := flag.Value.Set(value); fault != nil {
				err = errors.Join(err, usage("%s: %v", variableOf(flag), fault))
			}
		}
	})
	return err
}

// readSecrets returns the comma-separated secrets in a variable, or in the file that its _FILE twin names.
func readSecrets(variable string) ([]string, error) {
	text, path := os.Getenv(variable), os.Getenv(variable+"_FILE")
	if path == "" {
		return splitList(text), nil
	}
	if text != "" {
		return nil, usage("both %s and %[1]s_FILE are set; keep one", variable)
	}
	text, err := readSecretFile(path)
	if err != nil {
		return nil, usage("%s_FILE: %v", variable, err)
	}
	return splitList(text), nil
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
		if item = strings.TrimSpace(item); item != "" {
			items = append(items, item)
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

// needs refuses flags that would be ignored, for want of what they go with.
func needs(command *cobra.Command, what string, names ...string) error {
	if i := slices.IndexFunc(names, command.Flags().Changed); i >= 0 {
		return usage("--%s is only for %s", names[i], what)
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

// entityFlag refuses an empty entity: from a variable that is not set, it would widen a purge to every entity.
func entityFlag(flags *pflag.FlagSet, target *string, help string) {
	flags.Func("entity", help, func(text string) error {
		*target = text
		return checkEntity(text)
	})
}

// pastFlag declares a flag that takes a time, or how long ago that was.
func pastFlag(flags *pflag.FlagSet, target *time.Time, name, help string) {
	flags.Func(name, help+": 2026-01-31T08:00:00Z, or 10m for that long ago", func(text string) (err error) {
		if ago, err := wire.ParseDuration(text); err == nil && ago != wire.Never {
			*target = time.Now().Add(-time.Duration(ago))
			return nil
		}
		if *target, err = time.Parse(time.RFC3339, text); err != nil {
			return errors.New("write a time like 2026-01-31T08:00:00Z, or a duration like 10m")
		}
		return nil
	})
}

// A positive flag refuses zero, which the client would take to mean its default: --expiry 0 must not mean never.
type positive struct {
	pflag.Value
	holds func() bool
}

func (p positive) Set(text string) error {
	if err := p.Value.Set(text); err != nil || p.holds() {
		return err
	}
	return errors.New("it must be more than 0")
}

func positiveFlag(flags *pflag.FlagSet, target *int, name string, value int, help string) {
	flags.IntVar(target, name, value, help)
	flags.Lookup(name).Value = positive{flags.Lookup(name).Value, func() bool { return *target > 0 }}
}

func positiveDurationFlag(flags *pflag.FlagSet, target *time.Duration, name string, value time.Duration, help string) {
	durationFlag(flags, target, name, value, help)
	flags.Lookup(name).Value = positive{flags.Lookup(name).Value, func() bool { return *target > 0 }}
}

// durationFlag declares a flag that is written as the API writes durations, with days and "never".
func durationFlag(flags *pflag.FlagSet, target *time.Duration, name string, value time.Duration, help string) {
	*target = value
	flags.Var((*wire.Duration)(target), name, help)
	if value == 0 {
		flags.Lookup(name).DefValue = "0" // help leaves out a default that is spelled so
	}
}

// A byteSize is a flag such as 256MiB.
type byteSize uint64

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
		return "0" // help leaves out a default that is spelled so
	}
	return strings.ReplaceAll(humanize.IBytes(uint64(*s)), " ", "")
}

func (*byteSize) Type() string { return "size" }
