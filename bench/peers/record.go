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
	Machine  string    `json:"machine"`
	Versions []string  `json:"versions"`
	Sync     syncTimes `json:"disk_sync"`
	Runs     []run     `json:"runs"`
}

type run struct {
	Row    string      `json:"row"`
	System string      `json:"system"`
	Result load.Result `json:"result,omitzero"`
	Error  string      `json:"error,omitzero"`
}

func newRecord(s settings, systems map[string]system) *record {
	rec := &record{Machine: describeMachine()}
	for _, c := range s.systems {
		if system := systems[c.name]; system != nil && !slices.Contains(rec.Versions, system.version()) {
			rec.Versions = append(rec.Versions, system.version())
		}
	}
	return rec
}

func (rec *record) add(round int, r row, system string, result load.Result, err error) {
	added, outcome := run{Row: r.name, System: system, Result: result}, r.format(r.figure(result))
	if err != nil {
		added.Error, outcome = err.Error(), "failed: "+err.Error()
	}
	rec.Runs = append(rec.Runs, added)
	log.Printf("round %d  %-14s %-9s %9s  (p50 %.2f ms)", round+1, r.name, system, outcome, result.Call.P50)
}

// values gives one figure of each run that passed.
func (rec *record) values(r row, system string, figure func(load.Result) float64) (values []float64) {
	for _, run := range rec.Runs {
		if run.Row == r.name && run.System == system && run.Error == "" {
			values = append(values, figure(run.Result))
		}
	}
	return values
}

// median is the row's figure for a system, or 0 if it has none.
func (rec *record) median(r row, system string) float64 {
	if values := rec.values(r, system, r.figure); len(values) > 0 {
		return load.Median(values)
	}
	return 0
}

func (rec *record) failures() (err error) {
	for _, run := range rec.Runs {
		if run.Error != "" {
			err = errors.Join(err, fmt.Errorf("%s on %s: %s", run.Row, run.System, run.Error))
		}
	}
	return err
}

func (rec *record) write(s settings) error {
	table := rec.markdown(s)
	fmt.Print(table)
	runs, err := json.MarshalIndent(rec, "", "  ")
	return errors.Join(err, os.MkdirAll(s.out, 0o755),
		os.WriteFile(filepath.Join(s.out, "peers.md"), []byte(table), 0o644),
		os.WriteFile(filepath.Join(s.out, "peers.svg"), []byte(rec.chart(s)), 0o644),
		os.WriteFile(filepath.Join(s.out, "peers.json"), runs, 0o644))
}
