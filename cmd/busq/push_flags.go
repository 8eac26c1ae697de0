package main

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/busq/busq/api/client"
	"github.com/busq/busq/api/wire"
)

// pushOptionHelp is the help of the flag for each option of a push, by the option's name in the API.
var pushOptionHelp = map[string]string{
	"expiry":       "drop the message after this long, or never (default: the queue's)",
	"delay":        "how long the message waits before it is ready",
	"entity":       "what the message is about; one `ENTITY`'s messages go out one at a time, in order",
	"if_waiting":   "the `CHOICE` if the entity has a message waiting",
	"priority":     "from 0 to 9; a higher one goes first",
	"at":           "the `TIME` at which it is ready, like 2026-01-31T08:00:00+01:00",
	"max_attempts": "it is dead after `N` locks; 0 is no limit (default: the queue's)",
	"retry_delay":  "the `DURATION` of the wait after a failed attempt; it doubles each time (default: the queue's)",
	"max_run":      "the longest that one attempt lasts, or never (default: the queue's)",
	"children":     "wait until at least this many children have been added, and all have ended",
	"parent":       "make it a child of the waiting message with this `ID`",
}

// flagName returns the name of the flag for one of the API's options or fields.
func flagName(option string) string { return strings.ReplaceAll(option, "_", "-") }

// addMessageFlags declares a flag for each option of a push that the client has, except the named ones. A new option
// needs only its line in pushOptionHelp. It returns the options that the flags set, and the flags' names.
func addMessageFlags(command *cobra.Command, except ...string) (options *client.PushOptions, names []string) {
	options = &client.PushOptions{}
	flags := command.Flags()
	for _, option := range wire.DraftFields() {
		isOption := func(goName string) bool { return strings.EqualFold(goName, strings.ReplaceAll(option.Name, "_", "")) }
		field := reflect.ValueOf(options).Elem().FieldByNameFunc(isOption)
		if !option.Option || !field.IsValid() || slices.Contains(except, option.Name) {
			continue
		}
		name := flagName(option.Name)
		help := pushOptionHelp[option.Name]
		names = append(names, name)
		switch target := field.Addr().Interface().(type) {
		case *time.Duration:
			// Where the API tells zero from unset, the client would take a zero for the default.
			if _, optional := option.In(&wire.Draft{}).(**wire.Duration); optional {
				positiveDurationFlag(flags, target, name, 0, help)
			} else {
				durationFlag(flags, target, name, 0, help)
			}
		case **time.Duration:
			flags.Func(name, help, func(text string) error {
				*target = new(time.Duration)
				return (*wire.Duration)(*target).Set(text)
			})
		case **int:
			flags.Func(name, help, func(text string) error {
				number, err := strconv.Atoi(text)
				if err != nil {
					return errors.New("give a whole number")
				}
				*target = &number
				return nil
			})
		case *time.Time:
			timeFlag(flags, target, name, help)
		case *int:
			// A count of children that a script got wrong would otherwise let the parent run at once, unnoticed.
			if option.Name == "children" {
				positiveFlag(flags, target, name, 0, help)
			} else {
				flags.IntVar(target, name, 0, help)
			}
		case *string:
			nonEmptyFlag(flags, target, name, help)
		case *wire.IfWaiting:
			choiceFlag(command, target, name, []wire.IfWaiting{
				wire.IfWaitingAdd, wire.IfWaitingKeep, wire.IfWaitingReplace,
			}, help)
		default:
			panic(fmt.Sprintf("the option %s, of type %T, has no kind of flag", option.Name, target))
		}
	}
	return options, names
}

// addPushFlags is addMessageFlags for a message that is pushed now, which may also have an idempotency key.
func addPushFlags(command *cobra.Command) (options *client.PushOptions, names []string) {
	options, names = addMessageFlags(command)
	command.Flags().StringVar(&options.Key, "key", "", "a repeat with the same `KEY` within 10 minutes stores nothing")
	return options, append(names, "key")
}
