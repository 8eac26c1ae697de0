package main

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"golang.org/x/sync/errgroup"

	"github.com/busq/busq/api/client"
	"github.com/busq/busq/api/server"
	"github.com/busq/busq/api/wire"
	"github.com/busq/busq/cmd/busq/internal/failure"
)

const (
	// defaultRetryFor is longer than an election, and short enough that a person soon learns that nothing is running.
	defaultRetryFor     = 10 * time.Second
	defaultStallTimeout = 20 * time.Second
	// urlCheckTimeout keeps a node that is away from delaying the error of another.
	urlCheckTimeout = 2 * time.Second
)

// A connection holds the flags of the commands that call a cluster.
type connection struct {
	flags                            *pflag.FlagSet
	urls, tokenFile, project, caFile string
	retryFor, stallTimeout           time.Duration
}

// connected adds the connection's flags to commands and their subcommands.
func (a *app) connected(commands ...*cobra.Command) []*cobra.Command {
	c := &a.connection
	if c.flags == nil {
		c.flags = pflag.NewFlagSet("connection", pflag.ContinueOnError)
		c.flags.StringVar(&c.urls, "url", "http://"+server.DefaultListen, "the nodes' `URLS`, comma-separated")
		c.flags.StringVar(&c.tokenFile, "token-file", "", "read the token from `FILE` rather than from BUSQ_TOKEN")
		c.flags.StringVar(&c.project, "project", "", "the `PROJECT` in which an admin or a monitor acts")
		c.flags.StringVar(&c.caFile, "ca-file", "", "trust the certificate authority in this PEM `FILE`")
		durationFlag(c.flags, &c.retryFor, "retry-for", defaultRetryFor, "how long to keep trying when no node serves")
		positiveDurationFlag(c.flags, &c.stallTimeout, "stall-timeout", defaultStallTimeout,
			"how long a call may make no progress")
		nameVariables(c.flags)
	}
	for _, command := range commands {
		command.PersistentFlags().AddFlagSet(c.flags)
	}
	return commands
}

// An action is the body of a command that calls a cluster.
type action func(ctx context.Context, c *client.Client, arguments []string) error

// withClient returns a command's RunE, which makes a client and runs the action with it.
func (a *app) withClient(act action) func(*cobra.Command, []string) error {
	return func(command *cobra.Command, arguments []string) error {
		config, err := a.connection.config()
		if err != nil {
			return err
		}
		c, err := client.New(config)
		if err != nil {
			return failure.Usage("%v", err)
		}
		defer c.Close()
		ctx, err := inheritHops(command.Context())
		if err != nil {
			return err
		}
		err = act(ctx, c, arguments)
		if code := wire.Code(client.Code(err)); code == wire.CodeNotFound || code == wire.CodeMethodNotAllowed {
			return cmp.Or(checkURLs(ctx, config), err)
		}
		return err
	}
}

// checkURLs returns an error if one of the URLs leads to a node, but has a wrong path. Such a URL gets not_found for
// every call, which a script would take to mean that a queue is empty or that a rule does not exist.
func checkURLs(ctx context.Context, config client.Config) error {
	ctx, cancel := context.WithTimeout(ctx, urlCheckTimeout)
	defer cancel()
	var probes errgroup.Group
	for _, location := range config.URLs {
		one := config
		one.URLs = []string{location}
		one.RetryFor = -1
		probes.Go(func() error {
			c, err := client.New(one)
			if err != nil {
				return err
			}
			defer c.Close()
			// Every token may make this call, and it has nothing that could be missing.
			if _, err := c.WhoAmI(ctx); errors.Is(err, client.ErrNotFound) {
				return failure.Usage("busq's API is not at %s; give the node's address without a path such as /v1", location)
			}
			return nil
		})
	}
	return probes.Wait()
}

func (c *connection) config() (client.Config, error) {
	if err := readVariables(c.flags); err != nil {
		return client.Config{}, err
	}
	urls := splitList(c.urls)
	token, tokenFile, err := c.token(urls)
	if err != nil {
		return client.Config{}, err
	}
	config := client.Config{
		URLs: urls, Token: token, TokenFile: tokenFile, Project: c.project,
		RetryFor: cmp.Or(c.retryFor, -1), StallTimeout: c.stallTimeout,
	}
	if c.caFile != "" {
		authority, err := readAuthority(c.caFile)
		if err != nil {
			return client.Config{}, failure.Usage("--ca-file: %v", err)
		}
		config.TLS = &tls.Config{RootCAs: authority}
	}
	return config, nil
}

// readAuthority reads the certificates of a certificate authority from a PEM file.
func readAuthority(path string) (*x509.CertPool, error) {
	certificates, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	pool := x509.NewCertPool()
	if !pool.AppendCertsFromPEM(certificates) {
		return nil, fmt.Errorf("%s holds no PEM certificate", path)
	}
	return pool, nil
}

// token returns either the token, or the file that holds it. The client reads a file again after a 401.
func (c *connection) token(urls []string) (token, file string, err error) {
	token = strings.TrimSpace(os.Getenv("BUSQ_TOKEN"))
	if token != "" && !c.flags.Changed("token-file") {
		return token, "", nil
	}
	if c.tokenFile != "" {
		token, err := readSecretFile(c.tokenFile)
		if err != nil {
			return "", "", failure.Usage("--token-file: %v", err)
		}
		if info, err := os.Stat(c.tokenFile); err != nil || !info.Mode().IsRegular() {
			return token, "", nil // A pipe can be read only once.
		}
		return "", c.tokenFile, nil
	}
	// A token that the user did not name is never sent off this machine.
	if len(urls) > 0 && !slices.ContainsFunc(urls, isRemote) {
		data := cmp.Or(os.Getenv("BUSQ_DATA"), server.DefaultData)
		file = filepath.Join(data, server.AdminTokenFile)
		if _, err := readSecretFile(file); err == nil {
			return "", file, nil
		}
	}
	return "", "", failure.New(wire.CodeUnauthorized,
		"no token: set BUSQ_TOKEN, or run this in the folder where 'busq serve' runs a lone node")
}

// isRemote reports whether a URL names another machine. It is false for a text that is no URL, which the client then
// refuses with a better message.
func isRemote(text string) bool {
	location, err := url.Parse(text)
	return err == nil && location.Host != "" && location.Hostname() != "localhost" && !net.ParseIP(location.Hostname()).
		IsLoopback()
}
