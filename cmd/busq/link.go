package main

import (
	"crypto/tls"

	"github.com/spf13/cobra"

	"github.com/busq/busq/api/client"
	"github.com/busq/busq/cmd/busq/internal/failure"
	"github.com/busq/busq/cmd/busq/internal/link"
)

// remoteFlags say how a link reaches the remote cluster.
type remoteFlags struct{ urls, tokenFile, project, caFile string }

func (a *app) linkCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "link NAME --remote URLS --remote-token-file FILE [--up PATTERN]... [--down PATTERN]...",
		Short: "Move messages between this cluster and a remote one",
		Long: `Move messages between the local cluster (--url) and a remote one. Each is stored at
the other end exactly once, in its queue's order, through any crash and any outage.
The link only dials out, and a device token is enough at both ends.

A message goes to its origin if a binding copied it, and otherwise to its own
subject. The answer to a queued request comes back to its asker. A message that the
other end refuses for good becomes dead, and one that it has no room for waits.

Give each link a name of its own. For a spare, run a second process with the same
name and the same tokens. To change a token, rotate it: the link's checkpoints
belong to its name and its tokens. Under a new name or token, a link holds any queue
whose messages may have crossed already, and logs it.`,
		Example: `  busq link site7 --remote https://centre.example --remote-token-file centre.token \
    --up outbox --down 'site7.>'`,
		Args:                  argumentCount(1, 1),
		DisableFlagsInUseLine: true,
	}
	var remote remoteFlags
	var plan link.Plan
	flags := command.Flags()
	nonEmptyFlag(flags, &remote.urls, "remote", "the remote nodes' `URLS`, comma-separated")
	nonEmptyFlag(flags, &remote.tokenFile, "remote-token-file", "read the remote cluster's token from `FILE`")
	flags.StringArrayVar(&plan.Up, "up", nil, "move the local queues that match this `PATTERN` there; may be repeated")
	flags.StringArrayVar(&plan.Down, "down", nil, "move the remote queues that match this `PATTERN` here; may be repeated")
	nonEmptyFlag(flags, &remote.project, "remote-project", "the remote `PROJECT`, if the remote token is an admin's")
	nonEmptyFlag(flags, &remote.caFile, "remote-ca-file", "trust the certificate authority in this PEM `FILE` for the remote")
	flags.BoolVar(&plan.Resend, "resend", false, "carry messages that may have crossed under another name or token")
	metricsAddress := metricsFlag(flags)
	cobra.CheckErr(command.MarkFlagRequired("remote"))
	cobra.CheckErr(command.MarkFlagRequired("remote-token-file"))

	command.RunE = func(command *cobra.Command, arguments []string) error {
		plan.Name = arguments[0]
		if err := plan.Validate(); err != nil {
			return err
		}
		config, err := a.connection.config()
		if err != nil {
			return err
		}
		config.RetryFor = -1
		localClient, err := client.New(config)
		if err != nil {
			return failure.Usage("%v", err)
		}
		defer localClient.Close()
		remoteClient, err := remote.connect(config)
		if err != nil {
			return err
		}
		defer remoteClient.Close()

		ctx, stop := interruptible(command.Context())
		defer stop()
		monitor, stopMonitor, err := a.startMonitor(ctx, *metricsAddress)
		if err != nil {
			return err
		}
		defer stopMonitor()
		return link.Run(ctx, plan, localClient, remoteClient, monitor)
	}
	return command
}

// connect returns the client of the remote cluster. It has the local one's timeouts, and none of its credentials.
func (f *remoteFlags) connect(local client.Config) (*client.Client, error) {
	config := client.Config{
		URLs:         splitList(f.urls),
		TokenFile:    f.tokenFile,
		Project:      f.project,
		RetryFor:     local.RetryFor,
		StallTimeout: local.StallTimeout,
	}
	if len(config.URLs) == 0 { // The client would fall back on the local cluster's.
		return nil, failure.Usage("--remote: give a URL such as https://centre.example")
	}
	if _, err := readSecretFile(f.tokenFile); err != nil {
		return nil, failure.Usage("--remote-token-file: %v", err)
	}
	if f.caFile != "" {
		authority, err := readAuthority(f.caFile)
		if err != nil {
			return nil, failure.Usage("--remote-ca-file: %v", err)
		}
		config.TLS = &tls.Config{RootCAs: authority}
	}
	c, err := client.New(config)
	if err != nil {
		return nil, failure.Usage("--remote: %v", err)
	}
	return c, nil
}
