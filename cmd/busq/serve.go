package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"syscall"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/busq/busq/api/server"
	"github.com/busq/busq/cmd/busq/internal/failure"
	"github.com/busq/busq/cmd/busq/internal/node"
	"github.com/busq/busq/cmd/busq/internal/words"
)

const broadcastsHelp = "let bus messages of scope all cross between projects"

func (a *app) serveCommand() *cobra.Command {
	config := server.Config{Version: release()}
	var logFormat, logLevel string
	flags := pflag.NewFlagSet("serve", pflag.ContinueOnError)
	flags.StringVar(&config.ID, "id", server.DefaultID, "this node's `NAME` among its peers")
	flags.StringVar(&config.Data, "data", server.DefaultData, "the data folder, `DIR`")
	flags.StringVar(&config.Listen, "listen", server.DefaultListen, "the `HOST:PORT` for clients")
	flags.StringVar(&config.PeerListen, "peer-listen", server.DefaultPeerListen, "the `HOST:PORT` for other nodes")
	flags.StringVar(&config.Peers, "peers", "", "every member's peer address, this node's too, as `ID=HOST:PORT,...`")
	flags.StringVar(&config.AdvertiseURL, "advertise-url", "", "the `URL` at which clients reach this node")
	flags.StringVar(&config.TLSCert, "tls-cert", "", "serve HTTPS with the certificate in this PEM `FILE`")
	flags.StringVar(&config.TLSKey, "tls-key", "", "the certificate's key, a PEM `FILE`")
	flags.StringSliceVar(&config.CORSOrigins, "cors-origin", nil, "let only pages of this `ORIGIN` call the API; may be repeated")
	flags.BoolVar(&config.Broadcasts, "broadcasts", false, broadcastsHelp)
	minFreeDisk := byteSize(server.DefaultMinFreeDisk)
	flags.Var(&minFreeDisk, "min-free-disk", "refuse pushes when less than this is free")
	flags.StringVar(&logFormat, "log-format", "text", "the log's `FORMAT`: text or json")
	flags.StringVar(&logLevel, "log-level", "info", "the lowest `LEVEL` to log: debug, info, warn or error")
	nameVariables(flags)

	command := &cobra.Command{
		Use:   "serve",
		Short: "Run a node",
		Long: `Run a node. Without --peers it is a cluster of one. The same command line is
right for the first start, a restart, and a start on an emptied folder.

Secrets come from BUSQ_ADMIN_TOKEN and BUSQ_CLUSTER_SECRET, or from the files
named in BUSQ_ADMIN_TOKEN_FILE and BUSQ_CLUSTER_SECRET_FILE. They are random, at
least 32 characters, and the same on every node; list several, comma-separated,
to rotate them. --peers needs both. A lone node given no admin token makes one,
in admin-token in its data folder. BUSQ_SQS_SECRET, given in the same ways, makes
the keys of the SQS API; without it, the cluster keeps a secret of its own.

SIGTERM or Ctrl-C answers waiting calls, hands over leadership and stops.`,
		Example: `  busq serve
  busq serve --id n1 --data /var/lib/busq --listen :7420 --peer-listen :7421 \
    --advertise-url http://a:7420 --peers n1=a:7421,n2=b:7421,n3=c:7421`,
		Args: argumentCount(0, 0),
		RunE: func(command *cobra.Command, _ []string) error {
			if err := readVariables(flags); err != nil {
				return err
			}
			config.MinFreeDisk = uint64(minFreeDisk)
			if a.json {
				logFormat = "json"
			}
			a.json = logFormat == "json"
			var logErr, tokenErr, secretErr, sqsErr error
			config.Logger, logErr = a.logger(logFormat, logLevel)
			config.AdminTokens, tokenErr = readSecrets("BUSQ_ADMIN_TOKEN")
			config.ClusterSecrets, secretErr = readSecrets("BUSQ_CLUSTER_SECRET")
			config.SQSSecrets, sqsErr = readSecrets("BUSQ_SQS_SECRET")
			if err := errors.Join(logErr, tokenErr, secretErr, sqsErr); err != nil {
				return err
			}
			return a.serve(command.Context(), config)
		},
	}
	command.Flags().AddFlagSet(flags)
	return command
}

func (a *app) logger(format, levelName string) (*slog.Logger, error) {
	var level slog.Level
	if level.UnmarshalText([]byte(levelName)) != nil {
		return nil, failure.Usage("--log-level %q: use debug, info, warn or error", levelName)
	}
	options := &slog.HandlerOptions{Level: level}
	switch format {
	case "text":
		return slog.New(slog.NewTextHandler(a.notes, options)), nil
	case "json":
		return slog.New(slog.NewJSONHandler(a.notes, options)), nil
	}
	return nil, failure.Usage("--log-format %q: use text or json", format)
}

func (a *app) serve(ctx context.Context, config server.Config) error {
	ctx, stop := untilSignal(ctx, os.Interrupt, syscall.SIGTERM)
	defer stop()
	return node.Serve(ctx, config, func(url string) {
		if config.Peers == "" && !a.json && (isTerminal(os.Stderr) || len(config.AdminTokens) == 0) {
			a.note(welcome, url, words.ShellQuote(url), tokenSource(config))
		}
	})
}

const welcome = `
busq is running, with its console at %s. In another terminal:

  export BUSQ_URL=%s BUSQ_TOKEN=%s
  auth="Authorization: Bearer $BUSQ_TOKEN"
  curl -sH "$auth" $BUSQ_URL/v1/queues/jobs/messages -d '{"hello": "world"}'
  locked=$(curl -sH "$auth" -X POST $BUSQ_URL/v1/queues/jobs/lock); echo "$locked"
  receipt=$(echo "$locked" | sed 's/.*"receipt":"\([^"]*\)".*/\1/')
  curl -sH "$auth" $BUSQ_URL/v1/locks/delete -d "{\"receipts\": [\"$receipt\"]}"
`

// tokenSource returns shell code that yields the admin token, so that the token itself is never shown or logged.
func tokenSource(config server.Config) string {
	if len(config.AdminTokens) == 0 {
		return fromFile(filepath.Join(config.Data, server.AdminTokenFile))
	}
	if path := os.Getenv("BUSQ_ADMIN_TOKEN_FILE"); path != "" {
		return fmt.Sprintf(`"$(head -1 %s | cut -d, -f1)"`, shellPath(path))
	}
	return `"${BUSQ_ADMIN_TOKEN%%,*}"`
}

// fromFile returns shell code that yields the content of a file.
func fromFile(path string) string { return fmt.Sprintf(`"$(cat %s)"`, shellPath(path)) }

// shellPath returns a file's absolute path, quoted for a shell.
func shellPath(path string) string {
	if absolute, err := filepath.Abs(path); err == nil {
		path = absolute
	}
	return words.ShellQuote(path)
}
