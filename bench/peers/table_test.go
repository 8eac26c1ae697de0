package main

import (
	"encoding/xml"
	"errors"
	"strings"
	"testing"

	"github.com/busq/busq/bench/load"
)

func TestTheReportJudgesMediansAndShowsFailures(t *testing.T) {
	s := settings{rows: rows, systems: contenders}
	cycle, arrival, failover, silent := rows[0], rows[len(rows)-3], rows[len(rows)-2], rows[len(rows)-1]
	rec := &record{}
	for round, rate := range []float64{90_000, 10_000, 60_049} {
		rec.add(round, cycle, busq, load.Result{PerSecond: rate}, nil)
	}
	rec.add(0, cycle, natsSyncing, load.Result{PerSecond: 15_000}, nil)
	rec.add(0, cycle, natsDefault, load.Result{PerSecond: 50_000}, nil)
	rec.add(0, cycle, rabbitMQ, load.Result{PerSecond: 7}, errors.New("message 9 came out twice"))
	rec.add(0, failover, busq, load.Result{LongestGap: 200}, nil)
	rec.add(0, failover, rabbitMQ, load.Result{LongestGap: 400}, nil)
	rec.add(0, silent, busq, load.Result{LongestGap: 2500}, nil)
	rec.add(0, arrival, busq, load.Result{PerSecond: 200, EndToEnd: load.Latency{P50: 2, P99: 10}}, nil)
	rec.add(0, arrival, rabbitMQ, load.Result{PerSecond: 200, EndToEnd: load.Latency{P50: 3, P99: 8}}, nil)

	table := rec.markdown(s)
	for _, want := range []string{
		"| 3 | 60,000 (10,000 to 90,000) | 15,000 | 50,000 |  | 3 x NATS syncing: met (4.00 x); 1.5 x NATS default: **missed** (1.20 x) |",
		"under 1 x RabbitMQ: met (0.50 x)", "under 2.00 s: **missed**", "0.9 x NATS syncing: not measured",
		"a median 1.2 x as quick as RabbitMQ: met (1.50 x); a p99 as quick: **missed** (0.80 x)",
		"cycle-batch on rabbitmq: message 9 came out twice",
	} {
		if !strings.Contains(table, want) {
			t.Errorf("no %q in:\n%s", want, table)
		}
	}
	var chart struct {
		Bars []struct{} `xml:"rect"`
	}
	if err := xml.Unmarshal([]byte(rec.chart(s)), &chart); err != nil || len(chart.Bars) != 1+6 {
		t.Errorf("the chart has %d rectangles for a background and 6 figures: %v", len(chart.Bars), err)
	}
}
