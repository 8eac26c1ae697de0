package main

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/busq/busq/api/client"
	"github.com/busq/busq/cmd/busq/internal/failure"
	"github.com/busq/busq/cmd/busq/internal/post"
	"github.com/busq/busq/cmd/busq/internal/relay"
)

// postFlags are the flags with which busq work delivers to an HTTP endpoint.
type postFlags struct {
	url            string
	metricsAddress *string
}

// addPostFlags makes a command that takes PATTERN -- COMMAND also accept PATTERN --post URL.
func addPostFlags(command *cobra.Command) *postFlags {
	flags := &postFlags{metricsAddress: metricsFlag(command.Flags())}
	command.Flags().StringVar(&flags.url, "post", "", "deliver each message to this `URL`, in place of running a command")
	checkCommand := command.Args
	command.Args = func(command *cobra.Command, arguments []string) error {
		switch posts := command.Flags().Changed("post"); {
		case !posts && command.Flags().Changed("metrics-listen"):
			return errors.New("--metrics-listen needs --post")
		case !posts:
			return checkCommand(command, arguments)
		case len(arguments) != 1:
			return fmt.Errorf("with --post, give one pattern and no command: %s PATTERN --post URL", command.CommandPath())
		default:
			return nil
		}
	}
	return flags
}

// postMessages is the body of busq work --post.
func (a *app) postMessages(
	ctx context.Context, c *client.Client, pattern string, flags *postFlags, options client.WorkOptions, textAnswers bool,
) error {
	secrets, err := readSecrets(post.SecretVariable)
	if err != nil {
		return err
	}
	if _, set := os.LookupEnv(post.SecretVariable); set && len(secrets) == 0 {
		return failure.Usage("%s is empty; give it a secret, or unset it to send unsigned requests", post.SecretVariable)
	}
	endpoint, err := post.New(post.Config{
		URL: flags.url, Secrets: secrets, TextAnswers: textAnswers, Concurrency: options.Concurrency, UserAgent: "busq/" + release(),
	})
	if err != nil {
		return err
	}
	defer endpoint.Close()
	monitor, stopMonitor, err := a.startMonitor(ctx, *flags.metricsAddress)
	if err != nil {
		return err
	}
	defer stopMonitor()
	surviveClosedOutput()
	ctx, stop := interruptible(ctx)
	defer stop()
	flow := monitor.Flow("post " + pattern)
	flow.Log.Info("delivering", "host", endpoint.Host(), "signed", len(secrets) > 0)
	deliverer := post.Deliverer{Endpoint: endpoint, Loop: relay.Loop{Client: c, Pattern: pattern, Flow: flow}}
	if a.json {
		// Deliveries go on even if nobody reads these lines any more.
		deliverer.Report = func(message client.Message, failure error) { _ = a.jobOutcome(message.Subject, message.ID, failure) }
	}
	return deliverer.Run(ctx, options)
}
