// Command peers measures busq beside its last release, NATS, RabbitMQ and Kafka, each as three nodes on loopback, and
// writes tables and a chart. It is a module of its own so that busq does not depend on its peers' clients.
//
// Package load drives and checks every system. Runs are interleaved and the order of the systems rotates, so that
// a noisy minute falls on all alike. Where a peer has a choice of settings, it gets the one that suits it.
package main

import (
	"cmp"
	"context"
	"errors"
	"os"
	"slices"
	"time"

	"github.com/busq/busq/bench/harness/runner"
)

type settings struct {
	*runner.Runner
	rows    []row
	systems []contender
	rounds  int
	// duration is the length of an ordinary row's run, and sustain that of the sustained row's.
	duration, sustain time.Duration
	reports           string
	nats, rabbitmq    string
	kafka             string
	kafkaWarmUp       time.Duration
}

func main() { runner.Main(measurePeers) }

func measurePeers(ctx context.Context, r *runner.Runner) error {
	s := settings{Runner: r}
	s.systems = slices.DeleteFunc(slices.Clone(contenders), func(c contender) bool { return c.product == kafka })
	s.rows = slices.DeleteFunc(slices.Clone(rows), func(r row) bool { return r.sustained })
	runner.Choose(r, "rows", rows, &s.rows)
	runner.Choose(r, "systems", contenders, &s.systems)
	seconds := r.Flags.Float64("seconds", 1.5, "how long each run lasts")
	r.Flags.DurationVar(&s.sustain, "sustain", 12*time.Minute, "how long the row sustained lasts; it runs only if -rows names it")
	r.Flags.IntVar(&s.rounds, "rounds", 3, "how many runs make a median; the rows silent, trickle and sustained run once")
	r.Flags.StringVar(&s.reports, "out", ".", "the folder for peers.md, peers.svg and peers.json")
	r.Flags.StringVar(&s.nats, "nats-server", cmp.Or(os.Getenv("NATS_SERVER"), "nats-server"), "the NATS program (NATS_SERVER)")
	r.Flags.StringVar(&s.rabbitmq, "rabbitmq-server", cmp.Or(os.Getenv("RABBITMQ_SERVER"), "rabbitmq-server"),
		"the RabbitMQ program (RABBITMQ_SERVER), with erl and epmd beside it or on PATH")
	r.Flags.StringVar(&s.kafka, "kafka", "", "the folder of Kafka's jars; Kafka runs only if -systems names it")
	r.Flags.DurationVar(&s.kafkaWarmUp, "kafka-warm-up", time.Minute, "how long Kafka's JVM is warmed up before the first row")
	if err := r.Parse(); err != nil {
		return err
	}
	s.duration = time.Duration(*seconds * float64(time.Second))
	if s.duration <= 0 || s.rounds < 1 || s.sustain < minIntervals*time.Second {
		return errors.New("-seconds and -rounds must be positive, and -sustain must be at least 3s")
	}
	return compare(ctx, s)
}
