package rest

import (
	"testing"
	"time"
)

func TestTheLongestWaitsEndBeforeAProxyGivesUp(t *testing.T) {
	for asked, want := range map[string]time.Duration{
		"25s": 25 * time.Second, "57s": 57 * time.Second, "59s": 57 * time.Second, "1m": 57 * time.Second,
	} {
		c := &Call{endpoint: &endpoint{optionNames: []string{"wait"}}, options: [maxOptions]option{{value: asked, given: true}}}
		if got := c.Wait(); got != want || c.Err != nil {
			t.Errorf("wait=%s lasts %s (%v), want %s", asked, got, c.Err, want)
		}
	}
}
