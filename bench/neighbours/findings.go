package main

import (
	"errors"
	"fmt"
	"strings"

	"github.com/busq/busq/bench/harness/runner"
	"github.com/busq/busq/bench/neighbours/heavy"
)

var columns = []string{
	"heavy load", "same project", "other project", "elections", "peak memory", "lost", "the load's own figures",
}

// findings are what one trial measured.
type findings struct {
	small        smallQueues
	elections    int
	peakResident int64
	load         heavy.Result
	// failure is the error that kept the trial from being carried out to its end, if there was one.
	failure error
}

// err reports whatever was lost or failed in the trial. Slow answers and elections are figures, and not errors.
func (f findings) err() error {
	err := errors.Join(f.failure, f.load.Err())
	for i, queue := range f.small {
		if queue.Error != "" {
			err = errors.Join(err, fmt.Errorf("the small queue of project %s: %s", smallProjects[i], queue.Error))
		}
	}
	return err
}

// cells returns the trial's row of the table.
func (f findings) cells(title string) []string {
	cells := []string{title}
	for _, queue := range f.small {
		if queue.Push == 0 || queue.Arrival == 0 {
			cells = append(cells, "not measured")
		} else {
			cells = append(cells, runner.Number(queue.Push)+"; "+runner.Number(queue.Arrival))
		}
	}
	lost := runner.Commas(f.load.Lost) + " of " + runner.Commas(f.load.Acknowledged)
	if f.failure != nil {
		lost = "not counted"
	}
	var own []string
	for _, figure := range f.load.Figures {
		own = append(own, figure.Name+" "+runner.Number(figure.Value)+" "+figure.Unit)
	}
	if f.load.Refused > 0 {
		own = append(own, runner.Commas(f.load.Refused)+" refused and repeated")
	}
	if f.err() != nil {
		own = append(own, "**failed**")
	}
	return append(cells, fmt.Sprint(f.elections), runner.Mebibytes(f.peakResident), lost, strings.Join(own, "; "))
}
