package main

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/busq/busq/api/client"
	"github.com/busq/busq/api/server"
	"github.com/busq/busq/api/wire"
)

const (
	// defaultRetryFor outlasts an election, and still tells a person soon that nothing is running.
	defaultRetryFor     = 10 * time.Second
	defaultStallTimeout = 20 * time.Second
)

// A connection holds the flags of the commands that call a cluster.
type connection struct {
	flags                            *pflag.FlagSet
	urls, tokenFile, project, caFile string
	retryFor, stallTimeout           time.Duration
}

// connected gives commands, and those under them, the connection's flags.
func (a *app) connected(commands ...*cobra.Command) []*cobra.Command {
	c := &a.connection
	if c.flags == nil {
		c.flags = pflag.NewFlagSet("connection", pflag.ContinueOnError)
		c.flags.StringVar(&c.urls, "url", "http://"+server.DefaultListen, "the nodes' `URLS`, comma-separated")
		c.flags.StringVar(&c.tokenFile, "token-file", "", "read the token from `FILE` rather than from BUSQ_TOKEN")
		c.flags.StringVar(&c.project, "project", "", "the `PROJECT` in which an admin or a monitor acts")
		c.flags.StringVar(&c.caFile, "ca-file", "", "trust the certificate authority in this PEM `FILE`")
		durationFlag(c.flags, &c.retryFor, "retry-for", defaultRetryFor, "how long to keep trying when no node serves")
		positiveDurationFlag(c.flags, &c.stallTimeout, "stall-timeout", defaultStallTimeout, "how long a call may make no progress")
		nameVariables(c.flags)
	}
	for _, command := range commands {
		command.PersistentFlags().AddFlagSet(c.flags)
	}
	return commands
}

// An action is the body of a command that calls a cluster.
type action func(ctx context.Context, c *client.Client, arguments []string) error

func (a *app) calling(act action) func(*cobra.Command, []string) error {
	return func(command *cobra.Command, arguments []string) error {
		config, err := a.connection.config()
		if err != nil {
			return err
		}
		c, err := client.New(config)
		if err != nil {
			return usage("%v", err)
		}
		defer c.Close()
		ctx, err := inheritHops(command.Context())
		if err != nil {
			return err
		}
		return act(ctx, c, arguments)
	}
}

func (c *connection) config() (client.Config, error) {
	if err := readVariables(c.flags); err != nil {
		return client.Config{}, err
	}
	config := client.Config{URLs: splitList(c.urls), Project: c.project, RetryFor: cmp.Or(c.retryFor, -1), StallTimeout: c.stallTimeout}
	var err error
	if config.Token, err = c.token(config.URLs); err != nil {
		return client.Config{}, err
	}
	if c.caFile != "" {
		certificates, err := os.ReadFile(c.caFile)
		if err != nil {
			return client.Config{}, usage("--ca-file: %v", err)
		}
		config.TLS = &tls.Config{RootCAs: x509.NewCertPool()}
		if !config.TLS.RootCAs.AppendCertsFromPEM(certificates) {
			return client.Config{}, usage("--ca-file: %s holds no PEM certificate", c.caFile)
		}
	}
	return config, nil
}

func (c *connection) token(urls []string) (string, error) {
	token := strings.TrimSpace(os.Getenv("BUSQ_TOKEN"))
	if token != "" && !c.flags.Changed("token-file") {
		return token, nil
	}
	if c.tokenFile != "" {
		token, err := readSecretFile(c.tokenFile)
		if err != nil {
			return "", usage("--token-file: %v", err)
		}
		return token, nil
	}
	// A token that the user did not name is never sent off this machine.
	if len(urls) > 0 && !slices.ContainsFunc(urls, isRemote) {
		if token, err := readSecretFile(filepath.Join(cmp.Or(os.Getenv("BUSQ_DATA"), server.DefaultData), server.AdminTokenFile)); err == nil {
			return token, nil
		}
	}
	return "", fail(wire.CodeUnauthorized, "no token: set BUSQ_TOKEN, or run this in the folder where 'busq serve' runs a lone node")
}

// isRemote is false for what is no URL at all, which the client refuses with a better message.
func isRemote(text string) bool {
	location, err := url.Parse(text)
	return err == nil && location.Host != "" && location.Hostname() != "localhost" && !net.ParseIP(location.Hostname()).IsLoopback()
}
