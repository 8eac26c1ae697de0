package link

import (
	"context"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
)

// A message keeps the expiry that it has left, although the two clusters' clocks may disagree, and although a lock's answer
// or a push may be held up for any time. The link takes what is left from the latest time that the source's clock can show.
// It has the target count that from the earliest time that the target's clock can show at the same moment. So a message may
// lose a round trip of its life, but never gains any.

const (
	// clockReadingLife is how long a reading is used. It bounds the harm that a step of the target's clock can do.
	clockReadingLife = 10 * time.Second
	// maxClockError is the most that a reading may be off and still be used for a second run.
	maxClockError = time.Second
)

// A clockReading is a time that a cluster's clock showed between two moments on this machine.
type clockReading struct{ shown, askedAt, answeredAt time.Time }

func (r clockReading) latest() time.Time   { return r.shown.Add(time.Since(r.askedAt)) }
func (r clockReading) earliest() time.Time { return r.shown.Add(time.Since(r.answeredAt)) }

func (r clockReading) uncertainty() time.Duration { return r.answeredAt.Sub(r.askedAt) }

func (r clockReading) isReusable() bool {
	return time.Since(r.askedAt) < clockReadingLife && r.uncertainty() < maxClockError
}

// readClock reads a cluster's clock. If the call was held up, it tries once more, and returns the better reading.
func (end cluster) readClock(ctx context.Context) (best clockReading, err error) {
	for try := range 2 {
		askedAt := time.Now()
		checkpoint, err := end.Checkpoint(ctx, sourceCheckpoint) // Any checkpoint will do, even one that does not exist.
		if err != nil {
			return best, err
		}
		reading := clockReading{shown: checkpoint.Now.Time, askedAt: askedAt, answeredAt: time.Now()}
		if try == 0 || reading.uncertainty() < best.uncertainty() {
			best = reading
		}
		if best.uncertainty() < maxClockError {
			break
		}
	}
	return best, nil
}

// latestAtSource returns the latest time that the source's clock can show. If that clock has been set back since the lock, the
// messages' expiries are still by the clock as it was.
func (x *crossing) latestAtSource() time.Time {
	return slices.MaxFunc([]time.Time{x.sourceClock.latest(), x.Now()}, time.Time.Compare)
}

// readClocks reads both clocks, unless the last readings will do. If it fails, it drops the ledger, which ends the crossing
// and has the lane wait for the target. The caller holds mu.
func (x *crossing) readClocks(ctx context.Context) {
	agreesWithLock := x.sourceClock.latest().Sub(x.Now()).Abs() < maxClockError
	if agreesWithLock && x.sourceClock.isReusable() && x.targetClock.isReusable() {
		return
	}
	var calls errgroup.Group
	read := func(end cluster, reading *clockReading) {
		calls.Go(func() (err error) {
			*reading, err = end.readClock(ctx)
			if err != nil && ctx.Err() == nil {
				x.flow.Peer(end.name).Down(err)
			}
			return err
		})
	}
	read(x.source, &x.sourceClock)
	read(x.target, &x.targetClock)
	if calls.Wait() != nil {
		x.ledger = nil
	}
}
