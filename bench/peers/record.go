package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"slices"

	"github.com/busq/busq/bench/load"
)

// A record holds every run. It is written as peers.json.
type record struct {
	Machine  string        `json:"machine"`
	Versions []string      `json:"versions"`
	Sync     syncTimes     `json:"disk_sync"`
	Runs     []measurement `json:"runs"`
}

// A measurement is one run of a row on one contender.
type measurement struct {
	Row       string      `json:"row"`
	System    string      `json:"system"`
	Result    load.Result `json:"result,omitzero"`
	Cost      messageCost `json:"cost,omitzero"`
	Intervals []interval  `json:"intervals,omitzero"`
	Error     string      `json:"error,omitzero"`
}

func newRecord(s settings, systems map[product]system) *record {
	rec := &record{Machine: describeMachine()}
	for _, c := range s.systems {
		if system := systems[c.product]; system != nil && !slices.Contains(rec.Versions, system.version()) {
			rec.Versions = append(rec.Versions, system.version())
		}
	}
	return rec
}

func (rec *record) add(r row, m measurement, err error) {
	if err != nil {
		m.Error = err.Error()
	} else {
		log.Printf("  %s, with a p50 of %.2f ms; a message: %s", r.format(r.figure(m)), m.Result.Call.P50, m.Cost)
	}
	rec.Runs = append(rec.Runs, m)
}

// passed returns the contender's runs of a row that did not fail.
func (rec *record) passed(r row, c contender) []measurement {
	return slices.DeleteFunc(slices.Clone(rec.Runs), func(m measurement) bool {
		return m.Row != r.name || m.System != c.String() || m.Error != ""
	})
}

// values returns one figure of each run that passed.
func (rec *record) values(r row, c contender, figure func(measurement) float64) (values []float64) {
	for _, m := range rec.passed(r, c) {
		values = append(values, figure(m))
	}
	return values
}

// median returns the median of a figure over the runs that passed, or 0 if none did.
func (rec *record) median(r row, c contender, figure func(measurement) float64) float64 {
	if values := rec.values(r, c, figure); len(values) > 0 {
		return load.Median(values)
	}
	return 0
}

func (rec *record) failures() (err error) {
	for _, m := range rec.Runs {
		if m.Error != "" {
			err = errors.Join(err, fmt.Errorf("%s on %s: %s", m.Row, m.System, m.Error))
		}
	}
	return err
}

func (rec *record) write(s settings) error {
	tables := rec.markdown(s)
	fmt.Fprint(s.Out, tables)
	runs, err := json.MarshalIndent(rec, "", "  ")
	return errors.Join(err, os.MkdirAll(s.reports, 0o755),
		os.WriteFile(filepath.Join(s.reports, "peers.md"), []byte(tables), 0o644),
		os.WriteFile(filepath.Join(s.reports, "peers.svg"), []byte(rec.chart(s)), 0o644),
		os.WriteFile(filepath.Join(s.reports, "peers.json"), runs, 0o644))
}
