package rest

import (
	"crypto/sha256"
	"sync"
	"time"

	"github.com/busq/busq/api/wire"
	"github.com/busq/busq/log/problem"
)

// A browser sends a request again by itself when a kept connection closes before
// the answer, even a POST, and its page cannot stop it. So the page marks each
// request that must not happen twice with a nonce, and a node refuses one that it
// has seen.
const (
	// nonceLife outlasts the longest call, at whose end a repeat may come.
	nonceLife = 2 * wire.MaxWait
	// maxNonces bounds one generation. Past it, nonces are forgotten sooner.
	maxNonces = 100_000
)

var errRepeated = problem.New(wire.CodeOutcomeUnknown,
	"this call has arrived before, so its answer was lost; it was not carried out again")

type nonce [16]byte

// nonces remembers nonces in two generations. It forgets old ones by dropping the older generation whole.
type nonces struct {
	mu           sync.Mutex
	recent, past map[nonce]struct{}
	startedAt    time.Time // when the recent generation began
}

// add remembers a nonce, and reports whether it is new.
func (s *nonces) add(n nonce, now time.Time) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	_, recent := s.recent[n]
	if _, past := s.past[n]; recent || past {
		return false
	}
	if now.Sub(s.startedAt) > nonceLife || len(s.recent) == maxNonces {
		s.past = s.recent
		s.recent = map[nonce]struct{}{}
		s.startedAt = now
	}
	s.recent[n] = struct{}{}
	return true
}

// refuseRepeat refuses a call whose Busq-Once nonce has been seen. It must run after the body has been read, since a
// request whose body was cut short had no effect, and may be sent again.
func (c *Call) refuseRepeat() error {
	given := c.Request.Header[wire.HeaderOnce]
	if given == nil {
		return nil
	}
	sum := sha256.Sum256([]byte(c.Token.ID + "\x00" + given[0]))
	if isNew := c.nonces.add(nonce(sum[:]), time.Now()); !isNew {
		return errRepeated
	}
	return nil
}
