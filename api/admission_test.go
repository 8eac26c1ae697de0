package api

import (
	"errors"
	"testing"
)

func TestAFullNodeRefusesAndRecovers(t *testing.T) {
	a := newAdmission()
	expect := func(got, want error) {
		t.Helper()
		if !errors.Is(got, want) {
			t.Fatalf("got %v, want %v", got, want)
		}
	}
	for range maxWorkingCalls {
		expect(a.enter(false, false), nil)
	}
	expect(a.enter(false, false), errTooManyCalls)
	for range maxWaitingCalls {
		expect(a.enter(true, false), nil)
	}
	expect(a.enter(true, false), errTooManyWaits)
	expect(a.reserve(maxBytesInFlight), nil)
	expect(a.reserve(1), errTooManyBytes)

	a.leave(false, maxBytesInFlight)
	expect(a.enter(false, true), nil)
	expect(a.reserve(1), nil)
}
