//go:build linux

package main

import (
	"strings"
	"testing"
)

func TestATinyRunIsMeasuredAndJudged(t *testing.T) {
	var table strings.Builder
	if err := run(t.Context(), []string{"-scenarios", "old-message-down", "-size", "0.002", "-data", t.TempDir()}, &table); err != nil {
		t.Fatal(err)
	}
	if strings.Count(table.String(), "| under 512 MiB | met |") != 2 {
		t.Errorf("got:\n%s", &table)
	}
}

func TestAMissedLimitIsShownAndFailsTheTrial(t *testing.T) {
	var table strings.Builder
	trial := &trial{title: "deep", out: &table}
	trial.judgeShare("the rate", 6000, 10_000, 0.7)
	if want := "| deep | the rate | 60% (6,000 against 10,000 a second) | at least 70% | **missed** |\n"; table.String() != want || trial.misses == nil {
		t.Errorf("got %q and %v", &table, trial.misses)
	}
}
