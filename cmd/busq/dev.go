package main

import (
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/busq/busq/cmd/busq/internal/node"
)

func (a *app) devCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "dev",
		Short: "Run a cluster of three on this machine",
		Long: `Run a cluster of three on this machine, each node a process of its own. Kill one
to watch the others carry on; it is started again after a while. Ctrl-C stops
them all. Their data, secrets and logs stay in the folder for the next time.`,
		Example: `  busq dev
  busq dev --port 8420 --restart-after never`,
		Args: argumentCount(0, 0),
	}
	cluster := &node.DevCluster{Note: a.note}
	flags := command.Flags()
	flags.StringVar(&cluster.Data, "data", "busq-dev", "the folder, `DIR`, for all three")
	flags.IntVar(&cluster.FirstPort, "port", 7420, "the first of six ports in a row: clients, then peers, for each node")
	durationFlag(flags, &cluster.RestartAfter, "restart-after", 15*time.Second, "how long a node stays down, or never")
	withVariables := pflag.NewFlagSet("dev", pflag.ContinueOnError)
	withVariables.BoolVar(&cluster.Broadcasts, "broadcasts", false, broadcastsHelp)
	nameVariables(withVariables)
	flags.AddFlagSet(withVariables)
	command.RunE = func(command *cobra.Command, _ []string) error {
		if err := readVariables(withVariables); err != nil {
			return err
		}
		ctx, stop := interruptible(command.Context())
		defer stop()
		return cluster.Run(ctx, func(nodes []node.DevNode) error { return a.devNodes(nodes, cluster.TokenFile()) })
	}
	return command
}

// devNodes tells the user how to reach the nodes of 'busq dev'.
func (o *output) devNodes(nodes []node.DevNode, tokenFile string) error {
	if o.json {
		return o.object(map[string]any{"nodes": nodes, "token_file": tokenFile})
	}
	var urls []string
	o.note("Three nodes are running, each with the console at its URL:\n")
	for _, n := range nodes {
		o.note("  %s  %s  pid %d  log %s", n.ID, n.URL, n.PID, n.Log)
		urls = append(urls, n.URL)
	}
	o.note("\nKill any one and the others carry on. Ctrl-C stops all. In another terminal:\n")
	return o.line("export BUSQ_URL=%s\nexport BUSQ_TOKEN=%s", strings.Join(urls, ","), fromFile(tokenFile))
}
