package native

import (
	"bytes"
	"context"
	"runtime"
	"runtime/pprof"
	"runtime/trace"
	"time"

	"github.com/busq/busq/api/server/rest"
	"github.com/busq/busq/api/wire"
	"github.com/busq/busq/log/problem"
)

const (
	defaultProfileSeconds = 10
	maxProfileSeconds     = 60
)

// Profile answers in the formats of go tool pprof and go tool trace. It avoids
// net/http/pprof, whose errors are plain text.
func Profile(c *rest.Call) error {
	name := c.Param(0)
	debug := c.Number("debug", 0, 0, 2)
	collect := c.Number("gc", 0, 0, 1)
	length := time.Duration(c.Number("seconds", defaultProfileSeconds, 1, maxProfileSeconds)) * time.Second
	if c.Err != nil {
		return c.Err
	}
	if collect == 1 {
		runtime.GC()
	}
	var profile bytes.Buffer
	var err error
	switch snapshot := pprof.Lookup(name); {
	case name == "cpu":
		err = record(c.Ctx, length, pprof.StartCPUProfile(&profile), pprof.StopCPUProfile)
	case name == "trace":
		err = record(c.Ctx, length, trace.Start(&profile), trace.Stop)
	case snapshot == nil:
		return problem.New(wire.CodeNotFound, "there is no profile %.40q; try cpu, heap, allocs, goroutine or trace", name)
	default:
		err = snapshot.WriteTo(&profile, debug)
	}
	if err != nil {
		return err
	}
	_, err = download{call: c, filename: name + ".pprof"}.Write(profile.Bytes())
	return err
}

// record waits for the length of a recording, and then stops it. startErr is the result of starting it.
func record(ctx context.Context, length time.Duration, startErr error, stop func()) error {
	if startErr != nil {
		return problem.New(wire.CodeOverloaded, "%v; wait for that recording to end", startErr)
	}
	defer stop()
	select {
	case <-time.After(length):
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}
