package peer

import (
	"errors"
	"log/slog"
	"sync"
	"time"
)

const (
	// refusalWindow is how long a refusal is not logged again.
	refusalWindow = 30 * time.Second
	// maxRefusalLines bounds the different refusals logged in one window.
	maxRefusalLines = 32
)

// A RefusedError says that two nodes reached each other and one said no.
type RefusedError struct {
	Remote Identity // who answered; zero if the secrets differ
	Reason string
}

func (e *RefusedError) Error() string { return "peer connection refused: " + e.Reason }

// refusalLog keeps a node that redials for ever from flooding the log.
type refusalLog struct {
	logger *slog.Logger
	mu     sync.Mutex
	since  time.Time
	seen   map[[2]string]bool
}

// record logs a handshake's error if it is a refusal, and returns it as callers
// should see it.
func (l *refusalLog) record(name, address string, err error) error {
	if wrongSecret(err) {
		err = &RefusedError{Reason: errWrongSecret.Error()}
	}
	if refusal, ok := errors.AsType[*RefusedError](err); ok && l.first(name, refusal.Reason) {
		l.logger.Warn("peer connection refused", "peer", name, "address", address, "reason", refusal.Reason)
	}
	return err
}

func (l *refusalLog) first(name, reason string) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if time.Since(l.since) > refusalWindow {
		l.since, l.seen = time.Now(), map[[2]string]bool{}
	}
	key := [2]string{name, reason}
	if l.seen[key] || len(l.seen) >= maxRefusalLines {
		return false
	}
	l.seen[key] = true
	return true
}
