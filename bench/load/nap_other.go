//go:build !linux

package load

import "time"

func nap(duration time.Duration) { time.Sleep(duration) }
