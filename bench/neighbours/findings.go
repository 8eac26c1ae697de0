package main

import (
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/busq/busq/bench/internal/heavy"
)

const (
	maxP99Milliseconds = 100
	maxResidentMiB     = 512
)

const heading = `At scale %g. A small queue's figures are the p99 of a push, and of a push's arrival at a worker, in ms from when it was due.

| heavy load | same project | other project | elections | peak memory | lost | the load's own figures | |
| --- | --- | --- | --- | --- | --- | --- | --- |
`

// findings are what one trial measured.
type findings struct {
	small        smallQueues
	elections    int
	peakResident int64
	load         heavy.Result
}

// print writes a row of the table. It returns the trial's failure, if any, and each limit that was missed.
func (f findings) print(out io.Writer, title string, failure error) error {
	misses := errors.Join(failure, f.load.Err())
	// judged marks a figure that misses its limit.
	judged := func(name, figure string, met bool) string {
		if met {
			return figure
		}
		misses = errors.Join(misses, fmt.Errorf("%s: %s", name, figure))
		return "**" + figure + "**"
	}

	cells := []string{title}
	for i, queue := range f.small {
		name := "the small queue of project " + smallProjects[i]
		if queue.Error != "" {
			misses = errors.Join(misses, fmt.Errorf("%s: %s", name, queue.Error))
		}
		if queue.Push == 0 || queue.Arrival == 0 {
			cells = append(cells, judged(name, "not measured", false))
			continue
		}
		cells = append(cells, judged(name+", p99 of a push in ms", number(queue.Push), queue.Push <= maxP99Milliseconds)+"; "+
			judged(name+", p99 of an arrival in ms", number(queue.Arrival), queue.Arrival <= maxP99Milliseconds))
	}
	lost := fmt.Sprintf("%s of %s", humanize.Comma(f.load.Lost), humanize.Comma(f.load.Acknowledged))
	if failure != nil {
		lost = "not counted"
	}
	cells = append(cells,
		judged("elections", fmt.Sprint(f.elections), f.elections == 0),
		judged("peak memory", humanize.Comma(f.peakResident>>20)+" MiB", f.peakResident <= maxResidentMiB<<20), lost)

	var own []string
	for _, figure := range f.load.Figures {
		met := figure.Limit == 0 || figure.Value < figure.Limit
		own = append(own, figure.Name+" "+judged(figure.Name, number(figure.Value)+" "+figure.Unit, met))
	}
	if f.load.Refused > 0 {
		own = append(own, humanize.Comma(f.load.Refused)+" refused and repeated")
	}
	if f.load.Failed > 0 {
		own = append(own, "**"+humanize.Comma(f.load.Failed)+" failed**")
	}
	verdict := "met"
	if misses != nil {
		verdict = "**missed**"
	}
	fmt.Fprintf(out, "| %s | %s | %s |\n", strings.Join(cells, " | "), strings.Join(own, "; "), verdict)
	return misses
}

// number keeps a decimal only where it matters.
func number(value float64) string {
	if value < 10 {
		return fmt.Sprintf("%.1f", value)
	}
	return humanize.Comma(int64(value + 0.5))
}
