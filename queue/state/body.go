package state

import (
	"fmt"
	"slices"
	"time"

	"github.com/busq/busq/log"
	"github.com/busq/busq/log/pack"
)

// A body is rewritten without its gone messages once they are more than half of
// it, so one old message does not pin its neighbours. The wait lets a block
// that is merely being consumed finish first.
const (
	shrinkDelay    = 20 * time.Second
	minShrinkBytes = 512
)

// Content is what a message carries. Payload and Meta are JSON that the edge
// has checked, and opaque here.
type Content struct {
	Payload, Meta []byte
	Hops          int
}

// Fields lists the stored fields.
func (content *Content) Fields(c *pack.Codec) {
	pack.Bytes(c, &content.Payload)
	pack.Bytes(c, &content.Meta)
	pack.Int(c, &content.Hops)
}

func (content *Content) size() int { return len(content.Payload) + len(content.Meta) }

// A body is the contents of a block, by slot.
type body []Content

func (b *body) Fields(c *pack.Codec) { pack.Records(c, b) }

func (b body) weight() (bytes int) {
	for i := range b {
		bytes += 64 + b[i].size()
	}
	return bytes
}

func loadBody(stored log.Reader, name blockName) (contents body) {
	if !load(stored, newKey(name.project, tableBody).number(name.number), &contents) {
		panic(fmt.Sprintf("block %d of project %s has no body", name.number, name.project))
	}
	return contents
}

func (s *step) writeBody(b *block, contents body) {
	b.bodyBytes = 0
	for i := range contents {
		b.bodyBytes += contents[i].size()
	}
	s.put(s.tx, s.scratchKey(tableBody).number(b.number), &contents)
}

func (s *step) planShrink(b *block, liveBytes int) {
	if waste := b.bodyBytes - liveBytes; b.shrinkAt == 0 && waste > liveBytes && waste >= minShrinkBytes {
		b.shrinkAt = after(s.now, shrinkDelay)
	}
}

func (s *step) shrink(b *block) {
	s.budget -= b.bodyBytes / budgetBytes
	contents := slices.Clone(s.body(b))
	for i := range contents {
		if !b.has(i) {
			contents[i] = Content{}
		}
	}
	s.bodies.remove(b.blockName)
	// The delete tells the store how much it can reclaim.
	s.tx.DeleteSized(s.scratchKey(tableBody).number(b.number), b.bodyBytes)
	s.writeBody(b, contents)
	b.shrinkAt = 0
}
