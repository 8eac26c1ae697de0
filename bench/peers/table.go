package main

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/busq/busq/bench/load"
)

// format keeps three digits of a rate, which is more than a noisy machine can repeat.
func (r row) format(figure float64) string {
	if r.fault != nil {
		return fmt.Sprintf("%.2f s", figure/1000)
	}
	unit := math.Pow(10, max(math.Floor(math.Log10(figure))-2, 0))
	return humanize.Comma(int64(math.Round(figure/unit) * unit))
}

func (rec *record) markdown(s settings) string {
	var text strings.Builder
	line := func(cells ...string) { fmt.Fprintf(&text, "| %s |\n", strings.Join(cells, " | ")) }
	heading := func(cells ...string) {
		text.WriteString("\n")
		line(cells...)
		line(slices.Repeat([]string{"---"}, len(cells))...)
	}
	fmt.Fprintf(&text, "%s. %s.\nThree nodes of each system and the load share the machine. Runs last %s.\n",
		rec.Machine, strings.Join(rec.Versions, "; "), s.duration)
	text.WriteString("Figures are messages a second unless marked: the median (lowest to highest).\n")

	titles := []string{"workload, 256-byte messages", "runs"}
	for _, c := range s.systems {
		titles = append(titles, c.title)
	}
	heading(append(titles, "busq's goal")...)
	for _, r := range s.rows {
		if r.load.Rate == 0 {
			line(rec.cells(s, r)...)
		}
	}
	for _, r := range s.rows {
		if r.load.Rate == 0 {
			continue
		}
		heading(r.title+"; ms from when a call was due", "p50", "p99", "p99.9")
		line(latencyCells("the disk: sync an append", rec.Sync.Append)...)
		line(latencyCells("the disk: sync an overwrite", rec.Sync.Overwrite)...)
		for _, c := range s.systems {
			if rec.median(r, c.name) > 0 {
				line(latencyCells(c.title+": push", rec.latency(r, c.name, func(r load.Result) load.Latency { return r.Call }))...)
				line(latencyCells(c.title+": push to arrival", rec.arrival(r, c.name))...)
			}
		}
		for _, g := range r.goals {
			fmt.Fprintf(&text, "\nbusq's goal, from push to arrival: %s.\n", rec.judgeArrival(r, g))
		}
	}
	if err := rec.failures(); err != nil {
		fmt.Fprintf(&text, "\nThese runs failed, and are not in the figures:\n\n```text\n%v\n```\n", err)
	} else {
		text.WriteString("\nIn every run, each acknowledged message came out exactly once.\n")
	}
	return text.String()
}

func (rec *record) cells(s settings, r row) []string {
	var figures, verdicts []string
	runs := 0
	for _, c := range s.systems {
		cell, values := "", rec.values(r, c.name, r.figure)
		if len(values) > 0 {
			cell = r.format(load.Median(values))
		}
		if len(values) > 1 {
			cell += fmt.Sprintf(" (%s to %s)", r.format(slices.Min(values)), r.format(slices.Max(values)))
		}
		figures, runs = append(figures, cell), max(runs, len(values))
	}
	for _, g := range r.goals {
		verdicts = append(verdicts, rec.judge(r, g))
	}
	return slices.Concat([]string{r.title, fmt.Sprint(runs)}, figures, []string{strings.Join(verdicts, "; ")})
}

func (rec *record) judge(r row, g goal) string {
	ours, theirs, wanted := rec.median(r, busq), 1.0, "under "+r.format(g.times)
	if g.of != "" {
		theirs, wanted = rec.median(r, g.of), fmt.Sprintf("%g x %s", g.times, g.peerTitle())
		if r.fault != nil {
			wanted = "under " + wanted
		}
	}
	if ours == 0 || theirs == 0 {
		return wanted + ": not measured"
	}
	met := (ours >= g.times*theirs) == (r.fault == nil)
	if g.of == "" {
		return wanted + ": " + verdict(met)
	}
	return fmt.Sprintf("%s: %s (%.2f x)", wanted, verdict(met), ours/theirs)
}

func (rec *record) judgeArrival(r row, g goal) string {
	wanted := fmt.Sprintf("a median %g x as quick as %s", g.times, g.peerTitle())
	if rec.median(r, busq) == 0 || rec.median(r, g.of) == 0 {
		return wanted + ": not measured"
	}
	ours, theirs := rec.arrival(r, busq), rec.arrival(r, g.of)
	median, tail := theirs.P50/ours.P50, theirs.P99/ours.P99
	return fmt.Sprintf("%s: %s (%.2f x); a p99 as quick: %s (%.2f x)", wanted, verdict(median >= g.times), median, verdict(tail >= 1), tail)
}

func (g goal) peerTitle() string {
	return contenders[slices.IndexFunc(contenders, func(c contender) bool { return c.name == g.of })].title
}

func verdict(met bool) string {
	if met {
		return "met"
	}
	return "**missed**"
}

func (rec *record) arrival(r row, system string) load.Latency {
	return rec.latency(r, system, func(result load.Result) load.Latency { return result.EndToEnd })
}

// latency takes the median of each percentile.
func (rec *record) latency(r row, system string, of func(load.Result) load.Latency) load.Latency {
	return load.Latency{
		P50:  load.Median(rec.values(r, system, func(result load.Result) float64 { return of(result).P50 })),
		P99:  load.Median(rec.values(r, system, func(result load.Result) float64 { return of(result).P99 })),
		P999: load.Median(rec.values(r, system, func(result load.Result) float64 { return of(result).P999 })),
	}
}

func latencyCells(title string, l load.Latency) []string {
	return []string{title, fmt.Sprintf("%.2f", l.P50), fmt.Sprintf("%.2f", l.P99), fmt.Sprintf("%.2f", l.P999)}
}
