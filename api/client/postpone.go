package client

import (
	"cmp"
	"errors"
	"time"
)

type postponedError struct {
	error
	delay time.Duration
}

func (e postponedError) Unwrap() error { return e.error }

// Postpone marks a handler's error as work that was put off rather than failed. The message is ready again after the delay,
// and spends no attempt.
func Postpone(err error, delay time.Duration) error {
	return postponedError{error: cmp.Or(err, errors.New("postponed by its handler")), delay: max(delay, 0)}
}
