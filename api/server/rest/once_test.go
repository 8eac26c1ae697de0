package rest

import (
	"encoding/binary"
	"testing"
	"time"
)

func TestNoncesAreKeptForTheirLifeAndWithinTheirBound(t *testing.T) {
	var seen nonces
	add := func(number int, at time.Duration) bool {
		var n nonce
		binary.BigEndian.PutUint64(n[:], uint64(number))
		return seen.add(n, time.Unix(0, 0).Add(at))
	}
	if !add(1, 0) || !add(2, nonceLife) || !add(3, nonceLife+1) || add(2, 2*nonceLife) {
		t.Error("a nonce was forgotten within its life, or a new one refused")
	}
	for number := range 3 * maxNonces {
		add(number, 2*nonceLife)
	}
	if kept := len(seen.recent) + len(seen.past); kept > 2*maxNonces {
		t.Errorf("%d nonces are kept", kept)
	}
}
