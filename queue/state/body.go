package state

import (
	"encoding/binary"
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

// Copies share a body of at least minSharedBytes. It is kept under the first one's number with sharedBit set, and has
// a count of the blocks that use it. One that shrinks leaves it for a body of its own.
const (
	minSharedBytes = 4 << 10
	sharedBit      = 1 << 63
)

// Content is what a message carries. Meta is JSON that the edge has checked, and so is Payload unless it is
// Binary. Both are opaque here.
type Content struct {
	Payload, Meta []byte
	Hops          int
	Binary        bool `format:"2"`
	// Origin is the subject that a binding's copy was pushed to.
	Origin string `format:"2"`
	// firstID is the number that a moved message had in its first queue.
	firstID uint64
	// movedFrom is its last queue.
	movedFrom string
}

// Fields lists the stored fields.
func (content *Content) Fields(c *pack.Codec) {
	pack.Bytes(c, &content.Payload)
	pack.Bytes(c, &content.Meta)
	pack.Int(c, &content.Hops)
	if c.Since(2, content.Binary || content.provenanceBytes() > 0) {
		pack.Bool(c, &content.Binary)
		pack.String(c, &content.Origin)
		if pack.Uint(c, &content.firstID); content.firstID != 0 {
			pack.String(c, &content.movedFrom)
		}
	}
}

func (content *Content) size() int { return len(content.Payload) + len(content.Meta) }

// provenanceBytes is what its origin and first id take in an answer.
func (content *Content) provenanceBytes() int {
	if content.Origin == "" && content.firstID == 0 {
		return 0
	}
	return len(content.Origin) + len(`,"origin":"","first_id":""`) + idCharacters
}

// A body is the contents of a block, by slot.
type body []Content

func (b *body) Fields(c *pack.Codec) { pack.Records(c, b) }

func (b body) weight() (bytes int) {
	for i := range b {
		bytes += 96 + b[i].size()
	}
	return bytes
}

func loadBody(stored log.Reader, name blockName) (contents body) {
	if !load(stored, newKey(name.project, tableBody).number(name.number), &contents) {
		panic(fmt.Sprintf("block %d of project %s has no body", name.number, name.project))
	}
	return contents
}

func (b *block) bodyName() blockName {
	if b.sharedBody != 0 {
		return blockName{b.project, b.sharedBody | sharedBit}
	}
	return b.blockName
}

func (s *step) writeBody(b *block, contents body) {
	s.tx.SetLarge(s.scratchKey(tableBody).number(b.bodyName().number), &contents)
}

// dropBody ends a block's use of its body.
func (s *step) dropBody(b *block) {
	if b.sharedBody == 0 || s.countUsers(b, -1) == 0 {
		// The size tells the store how much it can reclaim.
		s.tx.DeleteSized(s.scratchKey(tableBody).number(b.bodyName().number), b.bodyBytes)
		s.bodies.remove(b.bodyName())
	}
	b.sharedBody = 0
}

// countUsers changes the count of the blocks that share a body, and returns it.
func (s *step) countUsers(b *block, change int64) int64 {
	at := newKey(b.project, tableBodyUsers).number(b.sharedBody)
	stored, _ := s.tx.Get(at)
	users, _ := binary.Varint(stored)
	if users += change; users == 0 {
		s.tx.Delete(at)
	} else {
		s.tx.Set(at, binary.AppendVarint(nil, users))
	}
	return users
}

func (s *step) planShrink(b *block, liveBytes int) {
	if waste := b.bodyBytes - liveBytes; b.shrinkAt == 0 && waste > liveBytes && waste >= minShrinkBytes {
		b.shrinkAt = after(s.now, shrinkDelay)
	}
}

func (s *step) shrink(b *block) {
	s.budget -= b.bodyBytes / budgetBytes
	contents := slices.Clone(s.body(b))
	s.dropBody(b)
	b.bodyBytes, b.shrinkAt = 0, 0
	for i := range contents {
		if !b.has(i) {
			contents[i] = Content{}
		}
		b.bodyBytes += contents[i].size()
	}
	s.writeBody(b, contents)
}
