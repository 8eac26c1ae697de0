//go:build !linux

package bench

import "time"

func nap(duration time.Duration) { time.Sleep(duration) }
