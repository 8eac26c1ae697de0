package process

import (
	"slices"
	"strings"
	"testing"

	"github.com/busq/busq/api/client/clienttest"
)

func TestAReportReachesOnlyItsOwnRunningJob(t *testing.T) {
	var socket progressSocket
	defer socket.close()
	first := clienttest.NewJob(t.Context(), "jobs", 1)
	second := clienttest.NewJob(t.Context(), "jobs", 2)
	variable, remove := socket.add(first.Message)
	socket.add(second.Message)
	variable = strings.TrimPrefix(variable, socketVariable+"=")

	if err := report(variable, []byte(`{"rows": 40}`)); err != nil {
		t.Fatal(err)
	}
	refused := func(variable, value, want string) {
		t.Helper()
		if err := report(variable, []byte(value)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.20s: got %v, want %q", value, err, want)
		}
	}
	refused(variable, `{`, "not one JSON value")
	refused(variable, `"`+strings.Repeat("x", 1023)+`"`, "at most 1024")
	refused("wrong"+variable, `1`, "the job has ended")
	refused("", `1`, "only a job of 'busq work'")
	refused(" no socket", `1`, "cannot take progress: no socket")
	remove()
	refused(variable, `1`, "the job has ended")
	if !slices.Equal(first.Progress(), []string{`{"rows": 40}`}) || second.Progress() != nil {
		t.Errorf("the jobs got %q and %q", first.Progress(), second.Progress())
	}
}
