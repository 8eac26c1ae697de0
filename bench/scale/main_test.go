//go:build linux

package main

import (
	"strings"
	"testing"

	"github.com/busq/busq/bench/harness"
	"github.com/busq/busq/bench/harness/runner"
)

// wantFigures runs a scenario at a tiny size, and checks that its table has the figures.
func wantFigures(t *testing.T, scenario string, figures ...string) {
	var table strings.Builder
	arguments := []string{"-scenarios", scenario, "-size", "0.002", "-window", "100ms", "-data", t.TempDir()}
	if err := runner.Run(t.Context(), measureScale, arguments, &table); err != nil {
		t.Fatal(err)
	}
	for _, figure := range figures {
		if !strings.Contains(table.String(), "| "+figure+" |") {
			t.Errorf("the table of %s lacks %q:\n%s", scenario, figure, &table)
		}
	}
}

func TestTinyScenariosReportTheirFigures(t *testing.T) {
	harness.SkipIfShort(t)
	wantFigures(t, "old-message-down", "disk", "disk, once the node is back")
	wantFigures(t, "screens", "every screen has all the values", "peak resident memory")
	wantFigures(t, "singles", "the nodes' processor time, against a batched backlog")
	wantFigures(t, "children", "push, lock and delete, against a plain queue", "peak resident memory")
	wantFigures(t, "statuses", "peak resident memory")
	wantFigures(t, "link-backlog", "carried, against local batches", "the link's peak resident memory")
	wantFigures(t, "scattered", "lock and delete, against a plain queue")
}

func TestATinyUpgradeIsTimed(t *testing.T) {
	harness.ReleasedTest(t)
	wantFigures(t, "upgrade", "the format rises, from when the last node is ready")
}
