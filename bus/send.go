package bus

import (
	"context"
	"slices"
)

// maxFrameBytes is where a frame to a peer is closed and another begun. One more
// message and its receivers still fit within a link's limit.
const maxFrameBytes = 4 << 20

// Send sends messages from a project, in order, and returns how many receivers
// each had. It waits only if a link to another node has no room.
func (b *Bus) Send(ctx context.Context, project string, messages []Message) []int {
	d := fanOut{bus: b, transmit: func(p *peer, frame []byte) bool { return b.transmit(ctx, p, frame) }}
	return d.run(sent, project, messages)
}

func (b *Bus) match(found []*route, k kind, project string, m *Message) []*route {
	b.mu.RLock()
	defer b.mu.RUnlock()
	return b.router.match(found, k, project, m)
}

// transmit sends a frame, and rather than lose it to a full link waits for room.
func (b *Bus) transmit(ctx context.Context, p *peer, frame []byte) bool {
	if b.link.Send(p.name, frame) {
		return true
	}
	_, err := b.link.Call(ctx, p.name, frame)
	return err == nil
}

// A fanOut takes one call's messages to their receivers. It works in runs of
// messages that have the same receivers, so that a batch usually costs each
// subscription one lock and one wake-up, and each peer one frame.
type fanOut struct {
	bus      *Bus
	transmit func(*peer, []byte) bool
	outboxes []*outbox
}

// An outbox gathers the frame for one peer.
type outbox struct {
	peer  *peer
	runs  []run
	bytes int
	// counts has, for each run, its messages' counts of receivers.
	counts [][]int
}

func (d *fanOut) run(k kind, project string, messages []Message) []int {
	d.bus.sent.Add(uint64(len(messages)))
	counts := make([]int, len(messages))
	var (
		matched, chosen, receivers []*route
		fields                     [][]byte // the run so far
		runBytes                   int
		common                     sharedFields
	)
	for i := range messages {
		m := &messages[i]
		if i == 0 || m.Subject != messages[i-1].Subject || m.Broadcast != messages[i-1].Broadcast {
			matched = d.bus.match(matched[:0], k, project, m)
		}
		chosen = d.bus.choose(chosen[:0], matched)
		if runBytes > maxFrameBytes || !slices.Equal(chosen, receivers) {
			d.deliver(receivers, fields, counts[i-len(fields):i])
			receivers, chosen, fields, runBytes = chosen, receivers, nil, 0
		}
		if counts[i] = len(receivers); counts[i] == 0 {
			continue
		}
		if common == nil {
			common = newSharedFields(project, 0)
		}
		fields = append(fields, m.encode(common))
		runBytes += len(fields[len(fields)-1])
	}
	d.deliver(receivers, fields, counts[len(counts)-len(fields):])
	for _, o := range d.outboxes {
		d.flush(o)
	}
	return counts
}

func (d *fanOut) deliver(receivers []*route, fields [][]byte, counts []int) {
	var messages []*bufferedMessage
	for _, r := range receivers {
		if r.local == nil {
			d.outboxFor(r.peer).add(r.serial, fields, counts)
			continue
		}
		if messages == nil {
			messages = wrap(fields)
		}
		r.local.offer(messages)
	}
	d.bus.shed()
	for _, o := range d.outboxes {
		if o.bytes > maxFrameBytes {
			d.flush(o)
		}
	}
}

func wrap(fields [][]byte) []*bufferedMessage {
	messages := make([]*bufferedMessage, len(fields))
	for i := range fields {
		messages[i] = &bufferedMessage{fields: fields[i]}
	}
	return messages
}

func (d *fanOut) outboxFor(p *peer) *outbox {
	for _, o := range d.outboxes {
		if o.peer == p {
			return o
		}
	}
	o := &outbox{peer: p}
	d.outboxes = append(d.outboxes, o)
	return o
}

// add names one more receiver of a run, which is known by its place in counts.
func (o *outbox) add(serial uint64, fields [][]byte, counts []int) {
	if len(o.runs) == 0 || &o.counts[len(o.runs)-1][0] != &counts[0] {
		o.runs, o.counts = append(o.runs, run{messages: fields}), append(o.counts, counts)
		for _, message := range fields {
			o.bytes += len(message)
		}
	}
	last := &o.runs[len(o.runs)-1]
	last.serials = append(last.serials, serial)
	o.bytes += serialBytes
}

// flush sends what an outbox holds. Receivers that it cannot reach do not count.
func (d *fanOut) flush(o *outbox) {
	if len(o.runs) > 0 && !d.transmit(o.peer, encodeFrame(&messagesFrame{o.runs})) {
		for i, lost := range o.runs {
			d.bus.dropped.Add(uint64(len(lost.serials) * len(lost.messages)))
			for j := range o.counts[i] {
				o.counts[i][j] -= len(lost.serials)
			}
		}
	}
	*o = outbox{peer: o.peer}
}

// accept buffers what a peer sent.
func (b *Bus) accept(f *messagesFrame) {
	for _, r := range f.runs {
		messages := wrap(r.messages)
		if len(f.runs) > 1 || len(messages) > 1 {
			for _, p := range messages {
				p.fields = slices.Clone(p.fields) // or one message would pin the whole frame
			}
		}
		for _, serial := range r.serials {
			if s := b.subscriptionAt(serial); s != nil {
				s.offer(messages)
			}
		}
		b.shed()
	}
}

func (b *Bus) subscriptionAt(serial uint64) *subscription {
	b.mu.RLock()
	defer b.mu.RUnlock()
	return b.bySerial[serial]
}
