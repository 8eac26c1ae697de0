package link

import (
	"hash/fnv"
	"slices"
	"strconv"
	"time"

	"github.com/busq/busq/api/client"
	"github.com/busq/busq/cmd/busq/internal/relay"
)

// A stream is the messages of one queue at the source that go to one subject at the target. When the target has no room for
// a stream, its messages must wait, in order, while all others go on.
//
// Usually a queue has one stream. The link then leaves the messages locked for a moment, which holds up that queue alone.
// But an outbox that a binding fills has a stream for each origin. There the link sets the full stream aside: it releases each
// of the stream's messages that it meets until one and the same time, so that they come back together and in order. That time
// is in the ledger, since any process that meets a later message of the stream before then must set it aside too.

const (
	// A queue is held for a quarter of the time that it has been full, within these bounds.
	minHold = time.Second
	maxHold = 5 * time.Second
	// asideAfter is how long a full stream may hold up the others of its queue.
	asideAfter = 2 * time.Second
	// A stream that moves at least goodProgress messages in a run has not held up the others for nothing.
	goodProgress = 100
	// A stream is set aside for asideFactor times as long as it took to set its backlog aside, within these bounds.
	minAside    = 5 * time.Second
	maxAsideFor = time.Hour
	asideFactor = 4

	reasonNoRoom = "the other end of the link has no room"
)

// A fullStream is what a lane remembers of a stream that the target had no room for.
type fullStream struct {
	// queue is its queue at the source, and subject its subject at the target.
	queue, subject string
	// since is when the stream last made good progress, and seenAt when it was last refused.
	since, seenAt time.Time
	// asideAt is when it was last set aside. backlogSeenAt is the last time since then that it came in a run of full size.
	asideAt, backlogSeenAt time.Time
}

// streamOf returns a short name for a message's stream.
func streamOf(m *client.Message) string {
	hash := fnv.New64a()
	_, _ = hash.Write([]byte(m.Subject + " " + targetOf(m)))
	return strconv.FormatUint(hash.Sum64(), 36)
}

// isUntried reports whether a message's stream was full, and none of it has been stored in this run.
func (x *crossing) isUntried(m *client.Message) bool {
	if len(x.fullStreams) == 0 {
		return false
	}
	stream := streamOf(m)
	return x.fullStreams[stream] != nil && x.stored[stream] == 0
}

// asideUntil reports whether earlier messages of a message's stream were still set aside when it was locked, and until when.
func (x *crossing) asideUntil(m *client.Message) (until time.Time, aside bool) {
	if len(x.ledger.Aside) == 0 {
		return time.Time{}, false
	}
	stream := streamOf(m)
	until = time.UnixMilli(x.ledger.Aside[stream])
	// A time that is further off than any that the link chooses is from before the source's clock was set back.
	if !x.LockedAt.Before(until) || until.Sub(x.LockedAt) > 2*maxAsideFor {
		return time.Time{}, false
	}
	if full := x.fullStreams[stream]; full != nil && len(x.Messages) == x.maxRun {
		full.backlogSeenAt = time.Now()
	}
	return until, true
}

// noteFull notes that the target has refused a message for now, and returns its stream.
func (x *crossing) noteFull(m *client.Message, err error) *fullStream {
	full := x.fullStreams[streamOf(m)]
	if full == nil {
		full = &fullStream{queue: m.Subject, subject: targetOf(m), since: time.Now()}
		x.fullStreams[streamOf(m)] = full
		x.flow.Log.Warn("waiting for room", "queue", full.queue, "subject", full.subject, "error", err)
	}
	full.seenAt = time.Now()
	return full
}

// refuseForNow takes the stream of the first pending message out of the pending ones.
func (x *crossing) refuseForNow(err error) {
	first := x.pending[0].Message
	stream := streamOf(first)
	x.noteFull(first, err)
	x.pending = slices.DeleteFunc(x.pending, func(p parcel) bool {
		inStream := p.Subject == first.Subject && targetOf(p.Message) == targetOf(first)
		if inStream {
			x.refused[stream] = append(x.refused[stream], p.position)
		}
		return inStream
	})
}

// refuseAllForNow has every pending message wait.
func (x *crossing) refuseAllForNow(err error) {
	first := x.pending[0].Message
	hold := relay.Wait(x.noteFull(first, err).hold(), reasonNoRoom)
	for _, p := range x.pending {
		x.outcomes[p.position] = hold
	}
	x.pending = nil
	delete(x.stored, streamOf(first))
}

func (f *fullStream) hold() time.Duration {
	return min(max(time.Since(f.since)/4, minHold), maxHold).Truncate(time.Second)
}

// planWaits decides how the refused messages wait. It returns the outcomes that hold only once the ledger has been stored.
func (x *crossing) planWaits() (setAside map[int]relay.Outcome) {
	x.forgetStreamsWithRoom()
	setAside = map[int]relay.Outcome{}
	now := x.Now()
	for stream, positions := range x.refused {
		full := x.fullStreams[stream]
		if x.stored[stream] >= goodProgress {
			full.since = time.Now()
		}
		hold := relay.Wait(full.hold(), reasonNoRoom)
		for _, position := range positions {
			x.outcomes[position] = hold
		}
		if x.Messages[positions[0]].Origin == "" || time.Since(full.since) < asideAfter || !x.hasRoomAside(stream) {
			continue
		}
		period := min(max(asideFactor*full.backlogSeenAt.Sub(full.asideAt), minAside), maxAsideFor)
		full.asideAt = time.Now()
		full.backlogSeenAt = full.asideAt
		until := now.Add(period).Truncate(time.Millisecond)
		x.ledger.Aside[stream] = until.UnixMilli()
		x.unsaved = true
		for _, position := range positions {
			setAside[position] = relay.SetAside(until, reasonNoRoom)
		}
	}
	return setAside
}

func (x *crossing) hasRoomAside(stream string) bool {
	_, listed := x.ledger.Aside[stream]
	return listed || len(x.ledger.Aside) < maxAside
}

// forgetStreamsWithRoom forgets the streams that were stored whole in this run, and those that have not been seen for long.
func (x *crossing) forgetStreamsWithRoom() {
	// Another lane may be holding a run that was locked a while ago, so a stream's time is kept for a good while after it.
	x.ledger.forgetAsideBefore(x.LockedAt.Add(-maxAsideFor))
	for stream, full := range x.fullStreams {
		switch {
		case x.refused[stream] != nil:
		case x.stored[stream] > 0:
			x.flow.Log.Info("there is room again", "queue", full.queue, "subject", full.subject)
			delete(x.fullStreams, stream)
		case time.Since(full.seenAt) > 2*maxAsideFor:
			delete(x.fullStreams, stream)
		}
	}
}
