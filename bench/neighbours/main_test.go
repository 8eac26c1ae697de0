//go:build linux

package main

import (
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/busq/busq/bench/internal/heavy"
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
	var table strings.Builder
	profiles := t.TempDir()
	// A busy machine may miss the limits on time, so those are left to the next test.
	misses := run(t.Context(), []string{"-loads", "unmatched", "-scale", "0.01", "-data", t.TempDir(), "-profiles", profiles}, &table)
	row := regexp.MustCompile(`other queues (\| [\d,.*]+; [\d,.*]+ ){2}\| [\d*]+ \| [1-9]\d+ MiB \| 0 of 1,000 \| an empty lock`)
	if !row.MatchString(table.String()) {
		t.Errorf("got %v, and:\n%s", misses, &table)
	}
	for _, name := range []string{"unmatched-leader-cpu-001.pprof", "unmatched-leader-heap.pprof"} {
		if _, err := os.Stat(filepath.Join(profiles, name)); err != nil {
			t.Error(err)
		}
	}
}

func TestEachMissedLimitIsShownAndFailsTheRun(t *testing.T) {
	good := findings{small: smallQueues{{Push: 5, Arrival: 100}, {Push: 5, Arrival: 6}}, peakResident: 512 << 20}
	var table strings.Builder
	if err := good.print(&table, "load", nil); err != nil || table.String() != "| load | 5.0; 100 | 5.0; 6.0 | 0 | 512 MiB | 0 of 0 |  | met |\n" {
		t.Errorf("got %q and %v", &table, err)
	}
	for want, spoil := range map[string]func(*findings){
		"default, p99 of a push in ms: 101":   func(f *findings) { f.small[0].Push = 101 },
		"other, p99 of an arrival in ms: 101": func(f *findings) { f.small[1].Arrival = 101 },
		"other: not measured":                 func(f *findings) { f.small[1] = smallQueue{} },
		"other: came out twice":               func(f *findings) { f.small[1].Error = "came out twice" },
		"elections: 1":                        func(f *findings) { f.elections = 1 },
		"peak memory: 513 MiB":                func(f *findings) { f.peakResident = 513 << 20 },
		"2 of 9 acknowledged":                 func(f *findings) { f.load = heavy.Result{Lost: 2, Acknowledged: 9} },
		"1 calls failed":                      func(f *findings) { f.load = heavy.Result{Failed: 1, Failure: errors.New("cut")} },
		"ratio: 5.0 x":                        func(f *findings) { f.load.Figures = []heavy.Figure{{Name: "ratio", Unit: "x", Value: 5, Limit: 5}} },
	} {
		bad := good
		spoil(&bad)
		table.Reset()
		if err := bad.print(&table, "load", nil); err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(table.String(), "**missed**") {
			t.Errorf("got %q and %v, want %q", &table, err, want)
		}
	}
}
