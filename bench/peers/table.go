package main

import (
	"fmt"
	"io"
	"math"
	"slices"
	"strings"

	"github.com/busq/busq/bench/harness/runner"
	"github.com/busq/busq/bench/load"
)

// formatRate keeps three digits of a rate, which is more than a noisy machine can repeat.
func formatRate(rate float64) string {
	unit := math.Pow(10, max(math.Floor(math.Log10(rate))-2, 0))
	return runner.Commas(int64(math.Round(rate/unit) * unit))
}

func (r row) format(figure float64) string {
	if r.fault != nil {
		return fmt.Sprintf("%.2f s", figure/1000)
	}
	return formatRate(figure)
}

func (c messageCost) String() string {
	return fmt.Sprintf("%s µs; %s B", formatRate(c.CPUMicroseconds), formatRate(c.WrittenBytes))
}

func (rec *record) markdown(s settings) string {
	text := new(strings.Builder)
	fmt.Fprintf(text, "%s. %s.\nThree nodes of each system and the load share the machine. Runs last %s.\n",
		rec.Machine, strings.Join(rec.Versions, "; "), s.duration)
	text.WriteString("Figures are messages a second unless marked: the median (lowest to highest).\n")
	rec.writeRates(text, s)
	rec.writeRatios(text, s)
	rec.writeCosts(text, s)
	for _, r := range s.rows {
		if r.sustained {
			rec.writeIntervals(text, s, r)
		}
		if r.load.Rate > 0 {
			rec.writeLatencies(text, s, r)
		}
	}
	if err := rec.failures(); err != nil {
		fmt.Fprintf(text, "\nThese runs failed, and are not in the figures:\n\n```text\n%v\n```\n", err)
	} else {
		text.WriteString("\nIn every run, each acknowledged message came out exactly once.\n")
	}
	return text.String()
}

// across returns the cells of one line: the leading ones, and then one for each contender.
func across(contenders []contender, cell func(contender) string, leading ...string) []string {
	for _, c := range contenders {
		leading = append(leading, cell(c))
	}
	return leading
}

func titleOf(c contender) string { return c.title }

func (rec *record) writeRates(out io.Writer, s settings) {
	table := runner.NewTable(out, across(s.systems, titleOf, "workload, 256-byte messages", "runs")...)
	for _, r := range s.rows {
		if r.load.Rate > 0 {
			continue
		}
		runs := 0
		for _, c := range s.systems {
			runs = max(runs, len(rec.passed(r, c)))
		}
		table.Row(across(s.systems, func(c contender) string { return rec.rateCell(r, c) }, r.title, fmt.Sprint(runs))...)
	}
}

func (rec *record) rateCell(r row, c contender) string {
	values := rec.values(r, c, r.figure)
	switch len(values) {
	case 0:
		return ""
	case 1:
		return r.format(values[0])
	default:
		return fmt.Sprintf("%s (%s to %s)", r.format(load.Median(values)), r.format(slices.Min(values)),
			r.format(slices.Max(values)))
	}
}

// writeRatios divides the medians of this build by those of each other contender.
func (rec *record) writeRatios(out io.Writer, s settings) {
	others := slices.DeleteFunc(slices.Clone(s.systems), func(c contender) bool { return c.product == thisBuild })
	if len(others) == 0 || len(others) == len(s.systems) {
		return
	}
	table := runner.NewTable(out, across(others, titleOf, "busq's median as a multiple of", "client")...)
	for _, r := range s.rows {
		for _, ours := range s.systems {
			figure := rec.median(r, ours, r.figure)
			if ours.product != thisBuild || figure == 0 || r.load.Rate > 0 {
				continue
			}
			table.Row(across(others, func(c contender) string {
				theirs := rec.median(r, c, r.figure)
				if theirs == 0 {
					return ""
				}
				return fmt.Sprintf("%.2f x", figure/theirs)
			}, r.title, ours.title)...)
		}
	}
}

func (rec *record) writeCosts(out io.Writer, s settings) {
	const heading = "one message: the three nodes' processor time; the bytes that one node writes to disk"
	table := runner.NewTable(out, across(s.systems, titleOf, heading)...)
	for _, r := range s.rows {
		if r.fault != nil {
			continue
		}
		table.Row(across(s.systems, func(c contender) string {
			cost := messageCost{
				CPUMicroseconds: rec.median(r, c, func(m measurement) float64 { return m.Cost.CPUMicroseconds }),
				WrittenBytes:    rec.median(r, c, func(m measurement) float64 { return m.Cost.WrittenBytes }),
			}
			if cost == (messageCost{}) {
				return ""
			}
			return cost.String()
		}, r.title)...)
	}
}

// writeIntervals shows how the rate of a sustained row changed as it ran.
func (rec *record) writeIntervals(out io.Writer, s settings, r row) {
	intervals := map[contender][]interval{}
	count := 0
	for _, c := range s.systems {
		for _, m := range rec.passed(r, c) {
			intervals[c] = m.Intervals
			count = max(count, len(m.Intervals))
		}
	}
	heading := fmt.Sprintf("the long run, in intervals of %v: the rate (the cost of a message)", intervalOf(s.sustain))
	table := runner.NewTable(out, across(s.systems, titleOf, heading)...)
	for i := range count {
		table.Row(across(s.systems, func(c contender) string {
			if i >= len(intervals[c]) {
				return ""
			}
			return fmt.Sprintf("%s (%v)", formatRate(intervals[c][i].PerSecond), intervals[c][i].Cost)
		}, fmt.Sprint(i+1))...)
	}
	table.Row(across(s.systems, func(c contender) string {
		own := intervals[c]
		if len(own) == 0 {
			return ""
		}
		return fmt.Sprintf("%.0f%%", 100*own[len(own)-1].PerSecond/own[0].PerSecond)
	}, "the last against the first")...)
}

func (rec *record) writeLatencies(out io.Writer, s settings, r row) {
	table := runner.NewTable(out, r.title+"; ms from when a call was due", "p50", "p99", "p99.9")
	line := func(title string, l load.Latency) {
		table.Row(title, fmt.Sprintf("%.2f", l.P50), fmt.Sprintf("%.2f", l.P99), fmt.Sprintf("%.2f", l.P999))
	}
	line("the disk: sync an append", rec.Sync.Append)
	line("the disk: sync an overwrite", rec.Sync.Overwrite)
	for _, c := range s.systems {
		if len(rec.passed(r, c)) > 0 {
			line(c.title+": push", rec.latency(r, c, func(r load.Result) load.Latency { return r.Call }))
			line(c.title+": push to arrival", rec.latency(r, c, func(r load.Result) load.Latency { return r.EndToEnd }))
		}
	}
}

// latency takes the median of each percentile.
func (rec *record) latency(r row, c contender, of func(load.Result) load.Latency) load.Latency {
	return load.Latency{
		P50:  rec.median(r, c, func(m measurement) float64 { return of(m.Result).P50 }),
		P99:  rec.median(r, c, func(m measurement) float64 { return of(m.Result).P99 }),
		P999: rec.median(r, c, func(m measurement) float64 { return of(m.Result).P999 }),
	}
}
