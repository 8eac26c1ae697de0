package main

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
)

// Each folder of testdata/released was written by a release with that format version, and is never made again.
func TestWhatEachReleaseStoredStillOpens(t *testing.T) {
	t.Parallel()
	releases, err := filepath.Glob("testdata/released/v*")
	if len(releases) == 0 {
		t.Fatalf("no fixtures: %v", err)
	}
	for _, release := range releases {
		for _, from := range []string{"data", "backup"} {
			t.Run(filepath.Base(release)+" "+from, func(t *testing.T) {
				setUp := func(env *testscript.Env) error {
					env.Setenv("FROM", from)
					return os.CopyFS(env.WorkDir, os.DirFS(release))
				}
				runScripts(t, "testdata/released", setUp)
				if own, _ := filepath.Glob(release + "/*.txtar"); len(own) > 0 {
					runScripts(t, release, setUp)
				}
			})
		}
	}
}
