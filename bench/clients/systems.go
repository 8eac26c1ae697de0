package main

import (
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/busq/busq/bench/harness"
	"github.com/busq/busq/raft/porttest"
)

// A system is one column of the table.
type system struct {
	name, title string
	// rivals is set for BullMQ, to the name of busq's client in the same language.
	rivals string
	// only lists the rows that the system runs. Nil means all.
	only    []string
	measure measureFunc
}

// A measureFunc runs a row, and returns its figure.
type measureFunc func(ctx context.Context, b *bench, row string) (float64, error)

func (s system) String() string { return s.name }

func (s system) runs(r row) bool { return s.only == nil || slices.Contains(s.only, r.name) }

var queueRows = []string{"push-serial", "push-50", "work-1", "work-50"}

var systems = []system{
	{name: "node", title: "Node.js", measure: inNode("node.mjs", "busq")},
	{name: "bullmq-node", title: "BullMQ, Node.js", rivals: "node", only: queueRows, measure: inNode("node.mjs", "bullmq")},
	{name: "asyncio", title: "asyncio", measure: inPython("busq")},
	{name: "bullmq-python", title: "BullMQ, asyncio", rivals: "asyncio", only: queueRows, measure: inPython("bullmq")},
	{name: "python", title: "blocking Python", measure: inPython("busq-blocking")},
	{name: "go", title: "Go", measure: measureGo},
	{
		name: "cli", title: "command line", only: []string{"push-serial", "work-1", "push-batch", "send", "cancel"},
		measure: measureCommandLine,
	},
	{
		name: "node-red", title: "Node-RED", only: []string{"push-serial", "push-50", "work-50", "send-50"},
		measure: inNode("node-red.mjs", "busq"),
	},
}

func inNode(script, name string) measureFunc {
	return func(ctx context.Context, b *bench, row string) (float64, error) {
		return b.runScript(ctx, "node", script, name, row)
	}
}

func inPython(name string) measureFunc {
	return func(ctx context.Context, b *bench, row string) (float64, error) {
		return b.runScript(ctx, b.python, "python.py", name, row)
	}
}

func (b *bench) runScript(ctx context.Context, interpreter, script, name, row string) (float64, error) {
	output, err := b.output(ctx, interpreter, filepath.Join(b.scripts, script), name, row, fmt.Sprint(b.length.Seconds()))
	if err != nil {
		return 0, err
	}
	return strconv.ParseFloat(strings.TrimSpace(output), 64)
}

// output runs a program that finds the servers in its environment, and returns what it printed.
func (b *bench) output(ctx context.Context, program string, arguments ...string) (string, error) {
	command := exec.CommandContext(ctx, program, arguments...)
	command.Env = append(os.Environ(), "BUSQ_URL="+b.url, "BUSQ_TOKEN="+b.token, "BUSQ_TOKEN_FILE=", "REDIS_URL="+b.redisURL)
	var complaint strings.Builder
	command.Stderr = &complaint
	output, err := command.Output()
	if err != nil {
		return "", fmt.Errorf("%s: %w\n%s", program, err, complaint.String())
	}
	return string(output), nil
}

// startRedis starts a Redis on loopback that syncs each write before it answers, as busq does.
func startRedis(ctx context.Context, program, folder string) (_ *harness.Process, url string, _ error) {
	addresses, err := porttest.FreeAddresses(1)
	if err != nil {
		return nil, "", err
	}
	host, port, _ := net.SplitHostPort(addresses[0])
	command := exec.Command(program, "--bind", host, "--port", port, "--dir", folder,
		"--appendonly", "yes", "--appendfsync", "always", "--save", "")
	redis, err := harness.Launch(command, filepath.Join(folder, "log"))
	if err != nil {
		return nil, "", fmt.Errorf("%w; install Redis, or leave BullMQ out of -systems", err)
	}
	err = redis.Await(ctx, func() error {
		conn, err := new(net.Dialer).DialContext(ctx, "tcp", addresses[0])
		if err != nil {
			return err
		}
		return conn.Close()
	})
	if err != nil {
		redis.Kill()
		return nil, "", err
	}
	return redis, "redis://" + addresses[0], nil
}
