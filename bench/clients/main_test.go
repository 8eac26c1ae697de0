package main

import (
	"strings"
	"testing"

	"github.com/busq/busq/bench/harness"
	"github.com/busq/busq/bench/harness/runner"
)

func TestTheGoClientAndTheCommandLineRunTheirRows(t *testing.T) {
	harness.SkipIfShort(t)
	var report strings.Builder
	err := runner.Run(t.Context(), measureClients, []string{
		"-systems", "go,cli", "-seconds", "0.02", "-data", t.TempDir(),
	}, &report)
	if err != nil {
		t.Fatal(err)
	}
	for _, r := range rows {
		if !strings.Contains(report.String(), "| "+r.title+" | ") || strings.Contains(report.String(), "| "+r.title+" |  |") {
			t.Errorf("%s has no figure in\n%s", r, &report)
		}
	}
}

func TestACellGivesTheRatioToBullMQInTheSameLanguage(t *testing.T) {
	b := &bench{systems: systems}
	rates := map[string]float64{"node": 3000, "bullmq-node": 2000, "bullmq-python": 1}
	var cells []string
	for _, s := range systems[:3] {
		cells = append(cells, b.cell(s, rows[0], rates))
	}
	if got := strings.Join(cells, " | "); got != "3,000 (1.50 x) | 2,000 | failed" {
		t.Errorf("got %s", got)
	}
}
