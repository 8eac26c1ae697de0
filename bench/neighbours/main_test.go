//go:build linux

package main

import (
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/busq/busq/bench/harness"
	"github.com/busq/busq/bench/harness/runner"
	"github.com/busq/busq/bench/neighbours/heavy"
)

// The test's program must be able to act as the probe.
func TestMain(m *testing.M) {
	if os.Getenv(probeURLVariable) != "" {
		main()
		return
	}
	m.Run()
}

func TestATinyRunIsMeasuredAndProfiled(t *testing.T) {
	harness.SkipIfShort(t)
	var table strings.Builder
	profiles := t.TempDir()
	arguments := []string{"-loads", "unmatched", "-size", "0.01", "-data", t.TempDir(), "-profiles", profiles}
	err := runner.Run(t.Context(), measureNeighbours, arguments, &table)
	row := regexp.MustCompile(`other queues (\| [\d,.]+; [\d,.]+ ){2}\| \d+ \| [1-9]\d+ MiB \| 0 of 1,000 \| an empty lock`)
	if err != nil || !row.MatchString(table.String()) {
		t.Errorf("got %v, and:\n%s", err, &table)
	}
	for _, name := range []string{"unmatched-leader-cpu-001.pprof", "unmatched-leader-heap.pprof"} {
		if _, err := os.Stat(filepath.Join(profiles, name)); err != nil {
			t.Error(err)
		}
	}
}

func TestOnlyALossOrAnErrorFailsATrial(t *testing.T) {
	slow := findings{small: smallQueues{{Push: 5, Arrival: 9000}, {Push: 5, Arrival: 6}}, elections: 2, peakResident: 1 << 30}
	row := strings.Join(slow.cells("load"), "|")
	if slow.err() != nil || row != "load|5.0; 9,000|5.0; 6.0|2|1,024 MiB|0 of 0|" {
		t.Errorf("got %q and %v", row, slow.err())
	}
	for want, spoil := range map[string]func(*findings){
		"other: came out twice": func(f *findings) { f.small[1].Error = "came out twice" },
		"2 of 9 acknowledged":   func(f *findings) { f.load = heavy.Result{Lost: 2, Acknowledged: 9} },
		"1 calls failed":        func(f *findings) { f.load = heavy.Result{Failed: 1, Failure: errors.New("cut")} },
		"no leader":             func(f *findings) { f.failure = errors.New("no leader") },
	} {
		bad := slow
		spoil(&bad)
		row := strings.Join(bad.cells("load"), "|")
		if err := bad.err(); err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(row, "**failed**") {
			t.Errorf("got %q and %v, want %q", row, err, want)
		}
	}
}
