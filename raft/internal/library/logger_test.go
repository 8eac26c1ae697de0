package library

import (
	"bytes"
	"encoding/json"
	"log/slog"
	"testing"
	"time"
)

func TestTheLibrarysFieldsDoNotReplaceARecordsOwn(t *testing.T) {
	var line bytes.Buffer
	logger := slog.New(slog.NewJSONHandler(&line, &slog.HandlerOptions{Level: slog.LevelDebug}))
	NewLogger(logger).Warn("failed to contact", "time", time.Second)
	var record struct {
		Time time.Time
		Raft struct{ Time time.Duration }
	}
	if err := json.Unmarshal(line.Bytes(), &record); err != nil || record.Time.IsZero() || record.Raft.Time != time.Second {
		t.Fatalf("%v: %s", err, &line)
	}
}
