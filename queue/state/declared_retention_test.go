package state

import (
	"testing"
	"time"
)

// declareRetention creates or changes the queue q, and returns its new version.
func (r *rig) declareRetention(version uint64, retention time.Duration) uint64 {
	return r.do(&Declare{Declaration: Declaration{Subject: "q", Version: version, Expiry: retention}}).Declaration.Version
}

// sendSingly sends messages to q as the SQS API does, each in a block of its own.
func (r *rig) sendSingly(version uint64, retention time.Duration, count int) {
	for range count {
		messages := drafts("q", 1, "1")
		messages[0].Expiry = retention
		r.do(&Push{Declared: version, Messages: messages})
	}
}

func TestRaisingRetentionSavesABacklogBeforeItHasAllBeenVisited(t *testing.T) {
	const backlog = 2 * stepBudget
	r := newRig(t)
	version := r.declareRetention(0, time.Minute)
	r.sendSingly(version, time.Minute, backlog)
	r.advance(59 * time.Second)
	r.declareRetention(version, time.Hour)
	r.advance(time.Minute)
	r.restart()

	received := r.once(&HandOut{Subjects: []string{"q"}, Max: 100, Lease: time.Second, Declared: true}).Messages
	if len(received) != 100 || received[99].ExpiresAt != rigStart+time.Hour.Milliseconds() {
		t.Fatalf("the first receive after the change got %d messages", len(received))
	}
	r.advance(time.Second)
	r.tick()
	if ready := r.counts("q").Ready; ready != backlog {
		t.Errorf("%d of %d messages are left", ready, backlog)
	}
	r.advance(time.Hour)
	if ready := r.counts("q").Ready; ready != 0 {
		t.Errorf("%d messages outlived the new retention", ready)
	}
}

func TestTicksFinishLoweringRetention(t *testing.T) {
	r := newRig(t)
	version := r.declareRetention(0, time.Hour)
	r.sendSingly(version, time.Hour, 2*stepBudget)
	r.advance(2 * time.Minute)
	r.declareRetention(version, time.Minute)
	if keys, _ := r.tables(); keys[tableBlock] < stepBudget {
		t.Fatalf("one command left only %d blocks, so its work was not bounded", keys[tableBlock])
	}
	r.tick()
	if keys, _ := r.tables(); keys[tableBlock] != 0 {
		t.Errorf("%d blocks are left", keys[tableBlock])
	}
}

func TestRetentionLengthensButNeverShortensWhatFormat2Stored(t *testing.T) {
	r := newRig(t)
	r.format = 2
	version := r.declareRetention(0, time.Hour)
	r.sendSingly(version, time.Hour, 1)
	r.format = 3
	for _, change := range []struct{ retention, expiry time.Duration }{
		{retention: time.Minute, expiry: time.Hour},
		{retention: 24 * time.Hour, expiry: 24 * time.Hour},
	} {
		version = r.declareRetention(version, change.retention)
		if got := r.peekAll("q")[0].ExpiresAt; got != after(rigStart, change.expiry) {
			t.Errorf("under a retention of %s it expires after %d ms", change.retention, got-rigStart)
		}
	}
}
