// Command peers measures busq beside NATS and RabbitMQ, each as three nodes on loopback, and writes a table and a
// chart. It is a module of its own so that busq does not depend on its peers' clients.
//
// Package bench drives and checks every system. Runs are interleaved and the order of the systems rotates, so that
// a noisy minute falls on all alike. Where a peer has a choice of settings, it gets the one that suits it.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"
	"time"
)

type settings struct {
	rows           []row
	systems        []contender
	rounds         int
	duration       time.Duration
	limit          time.Duration
	data, out      string
	nats, rabbitmq string
}

func main() {
	log.SetFlags(log.Ltime)
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	s, err := parseFlags()
	if err == nil {
		err = compare(ctx, s)
	}
	stop()
	if err != nil {
		log.Fatal(err)
	}
}

func parseFlags() (settings, error) {
	var s settings
	rowName, systemName := func(r row) string { return r.name }, func(c contender) string { return c.name }
	rowList := flag.String("rows", names(rows, rowName), "the rows to measure")
	systemList := flag.String("systems", names(contenders, systemName), "the systems to measure")
	seconds := flag.Float64("seconds", 1.5, "how long each run lasts")
	flag.IntVar(&s.rounds, "rounds", 0, "how many runs make a median (default 3, and 1 for the row silent)")
	flag.DurationVar(&s.limit, "limit", 12*time.Minute, "begin no row after this long; 0 for no limit")
	flag.StringVar(&s.data, "data", os.TempDir(), "where the nodes keep their data: a real disk, or syncing costs nothing")
	flag.StringVar(&s.out, "out", ".", "the folder for peers.md, peers.svg and peers.json")
	flag.StringVar(&s.nats, "nats-server", setting("NATS_SERVER", "nats-server"), "the NATS program (NATS_SERVER)")
	flag.StringVar(&s.rabbitmq, "rabbitmq-server", setting("RABBITMQ_SERVER", "rabbitmq-server"),
		"the RabbitMQ program (RABBITMQ_SERVER), with erl and epmd beside it or on PATH")
	flag.Parse()
	s.duration = time.Duration(*seconds * float64(time.Second))
	if s.duration <= 0 || s.rounds < 0 || flag.NArg() > 0 {
		return s, errors.New("-seconds and -rounds must be positive, and there are no arguments: see -help")
	}
	var rowErr, systemErr error
	s.rows, rowErr = choose(rows, rowName, *rowList)
	s.systems, systemErr = choose(contenders, systemName, *systemList)
	return s, errors.Join(rowErr, systemErr)
}

func setting(variable, otherwise string) string {
	if value := os.Getenv(variable); value != "" {
		return value
	}
	return otherwise
}

func names[T any](all []T, name func(T) string) string {
	var list []string
	for _, item := range all {
		list = append(list, name(item))
	}
	return strings.Join(list, ",")
}

func choose[T any](all []T, name func(T) string, list string) (chosen []T, _ error) {
	for wanted := range strings.SplitSeq(list, ",") {
		i := slices.IndexFunc(all, func(item T) bool { return name(item) == wanted })
		if i < 0 {
			return nil, fmt.Errorf("%q is not one of %s", wanted, names(all, name))
		}
		chosen = append(chosen, all[i])
	}
	return chosen, nil
}
