package peer

import (
	"errors"
	"net"
	"testing"
	"testing/synctest"
	"time"
)

// A pausedConn loses a minute in its first read, as a stopped process does.
type pausedConn struct {
	net.Conn
	resumed bool
}

func (c *pausedConn) Read(p []byte) (int, error) {
	if !c.resumed {
		c.resumed = true
		time.Sleep(time.Minute)
	}
	return c.Conn.Read(p)
}

func TestOurOwnPauseIsNotThePeersSilence(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ours, theirs := net.Pipe()
		s := &socket{Conn: &pausedConn{Conn: ours}, watched: true}
		s.buffer()
		go func() { _, _ = theirs.Write([]byte{1}) }()
		if _, err := s.Read(make([]byte, 1)); err != nil {
			t.Fatal(err)
		}
		start := time.Now()
		if _, err := s.Read(make([]byte, 1)); !errors.Is(err, errSilent) || time.Since(start) > 1500*time.Millisecond {
			t.Fatalf("got %v after %v", err, time.Since(start))
		}
	})
}
