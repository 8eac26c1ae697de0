package main

import (
	"encoding/xml"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/busq/busq/bench/harness"
	"github.com/busq/busq/bench/harness/runner"
	"github.com/busq/busq/bench/load"
)

func named[T fmt.Stringer](all []T, name string) T {
	return all[slices.IndexFunc(all, func(item T) bool { return item.String() == name })]
}

func TestTheReportShowsMediansRatiosCostsAndFailures(t *testing.T) {
	s := settings{rows: rows, systems: contenders, sustain: 12 * time.Minute}
	rec := &record{}
	add := func(row, system string, m measurement, err error) {
		m.Row = row
		m.System = system
		rec.add(named(rows, row), m, err)
	}
	rate := func(perSecond float64) measurement { return measurement{Result: load.Result{PerSecond: perSecond}} }
	for _, perSecond := range []float64{90_000, 10_000, 60_049} {
		add("cycle-batch", "busq", rate(perSecond), nil)
	}
	add("cycle-batch", "nats-sync", rate(15_000), nil)
	add("cycle-batch", "rabbitmq", rate(7), errors.New("message 9 came out twice"))
	add("failover", "busq", measurement{Result: load.Result{LongestGap: 200}}, nil)
	add("sustained", "busq-lean", measurement{Intervals: []interval{{PerSecond: 8000}, {PerSecond: 6000}}}, nil)
	add("sustained", "rabbitmq", measurement{Intervals: []interval{{PerSecond: 3000}, {PerSecond: 3000}}}, nil)
	add("trickle", "busq", measurement{Cost: messageCost{CPUMicroseconds: 900, WrittenBytes: 13_040}}, nil)

	tables := rec.markdown(s)
	for _, want := range []string{
		"| 3 | 60,000 (10,000 to 90,000) |  |  |  | 15,000 |  |  |  |",
		"4 + 4 clients | busq |  |  | 4.00 x |  |  |",
		"long run | busq, lean |  |  |  |  | 2.00 x |",
		"| the last against the first |  | 75% |  |  |  |  | 100% |",
		"10 a second | 900 µs; 13,000 B |",
		"| 0.20 s |",
		"cycle-batch on rabbitmq: message 9 came out twice",
	} {
		if !strings.Contains(tables, want) {
			t.Errorf("no %q in:\n%s", want, tables)
		}
	}
	var chart struct {
		Bars []struct{} `xml:"rect"`
	}
	if err := xml.Unmarshal([]byte(rec.chart(s)), &chart); err != nil || len(chart.Bars) != 1+5 {
		t.Errorf("the chart has %d rectangles for a background and 5 figures: %v", len(chart.Bars), err)
	}
}

// The rows cover single messages, batches, large answers and intervals. Package load checks every message.
func TestTheLeanDriverLosesNothing(t *testing.T) {
	harness.SkipIfShort(t)
	var tables strings.Builder
	err := runner.Run(t.Context(), measurePeers, []string{
		"-systems", "busq-lean", "-rows", "push-separate,cycle-batch,large,sustained",
		"-rounds", "1", "-seconds", "0.1", "-sustain", "3s", "-data", t.TempDir(), "-out", t.TempDir(),
	}, &tables)
	if err != nil || !strings.Contains(tables.String(), "\n| 2 | ") {
		t.Errorf("got %v, and:\n%s", err, &tables)
	}
}
