package state

import (
	"encoding/binary"
	"fmt"
	"slices"
	"time"

	"github.com/busq/busq/log"
	"github.com/busq/busq/log/pack"
)

// A body is rewritten without its gone messages once they make up more than half of it, and at least minShrinkBytes, so
// that one old message does not keep its neighbours' payloads on disk. The rewrite waits for shrinkDelay, because a
// block that is being consumed will usually be gone by then.
const (
	shrinkDelay    = 20 * time.Second
	minShrinkBytes = 512
)

// Blocks of copies of the same messages share one body if it has at least minSharedBytes. That body is stored under the
// first block's number with sharedBit set, and tableBodyUsers counts the blocks that use it. A block that shrinks stops
// using it, and gets a body of its own.
const (
	minSharedBytes = 4 << 10
	sharedBit      = 1 << 63
)

// A body that is younger than unflushedAge has most likely not been flushed, so it is retracted, which leaves no trace
// on the disk. An older one gets a tombstone, whose size tells the store how much a compaction would reclaim.
const unflushedAge = 2 * time.Second

// Content is what a message carries. Meta is JSON that the API has checked, and so is Payload unless Binary is set. This
// package does not look inside either.
type Content struct {
	Payload, Meta []byte
	Hops          int
	Binary        bool `format:"2"`
	// Origin is set in a binding's copy. It is the subject that the original was pushed to.
	Origin string `format:"2"`
	// By is the name of the token that pushed the message. Applying the push sets it, and the body stores it; see sender.go.
	By string `format:"-"`
	// firstID is set in a moved message. It is the number that the message had in its first queue.
	firstID uint64
	// movedFrom is the queue that a moved message was in last.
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
		pack.Uint(c, &content.firstID)
		if content.firstID != 0 {
			pack.String(c, &content.movedFrom)
		}
	}
}

// size returns the bytes that count towards a queue's size and a project's quota.
func (content *Content) size() int { return len(content.Payload) + len(content.Meta) }

// provenanceBytes returns the bytes that the message's origin and first id add to an answer.
func (content *Content) provenanceBytes() int {
	if content.Origin == "" && content.firstID == 0 {
		return 0
	}
	return len(content.Origin) + len(`,"origin":"","first_id":""`) + idCharacters
}

// A body is the contents of a block, by slot.
type body []Content

func (b *body) Fields(c *pack.Codec) {
	// The version is chosen first, so that the payloads are not written twice.
	hasSenders := c.Since(3, b.hasSender())
	pack.Records(c, b)
	if hasSenders {
		b.senderFields(c)
	}
}

// weight estimates the body's bytes in memory, for the cache.
func (b body) weight() (bytes int) {
	for i := range b {
		bytes += 112 + b[i].size()
	}
	return bytes
}

func loadBody(stored log.Reader, name blockName) (contents body) {
	if !load(stored, newKey(name.project, tableBody).number(name.number), &contents) {
		panic(fmt.Sprintf("block %d of project %s has no body", name.number, name.project))
	}
	return contents
}

// bodyName returns the name under which the block's body is stored.
func (b *block) bodyName() blockName {
	if b.sharedBody != 0 {
		return blockName{project: b.project, number: b.sharedBody | sharedBit}
	}
	return b.blockName
}

// clone returns a body that shares no memory with this one, whose contents may be parts of a much larger command.
func (b body) clone() (cloned body) {
	mustDecode(pack.Append(make([]byte, 0, b.weight()), &b), &cloned)
	return cloned
}

// dropBody deletes a block's body, unless other blocks still share it.
func (s *step) dropBody(b *block) {
	var users int64
	if b.sharedBody != 0 {
		users = s.countUsers(b, -1)
	}
	if users == 0 {
		at := s.scratchKey(tableBody).number(b.bodyName().number)
		switch {
		case b.unwritten != nil:
			b.unwritten = nil
		case s.now < after(b.pushedAt, unflushedAge):
			s.tx.RetractSized(at, b.bodyBytes)
		default:
			s.tx.DeleteSized(at, b.bodyBytes)
		}
		s.bodies.remove(b.bodyName())
	}
	b.sharedBody = 0
}

// countUsers changes the count of the blocks that share a body, and returns it.
func (s *step) countUsers(b *block, change int64) int64 {
	at := newKey(b.project, tableBodyUsers).number(b.sharedBody)
	stored, _ := s.tx.Get(at)
	users, _ := binary.Varint(stored)
	users += change
	if users == 0 {
		s.tx.Delete(at)
	} else {
		s.tx.Set(at, binary.AppendVarint(nil, users))
	}
	return users
}

// planShrink sets a time to rewrite a block's body, if enough of it belongs to messages that are gone.
func (s *step) planShrink(b *block, liveBytes int) {
	if waste := b.bodyBytes - liveBytes; b.shrinkAt == 0 && waste > liveBytes && waste >= minShrinkBytes {
		b.shrinkAt = after(s.now, shrinkDelay)
	}
}

// shrink rewrites a block's body without the messages that are gone.
func (s *step) shrink(b *block) {
	s.budget -= b.bodyBytes / budgetBytes
	contents := slices.Clone(s.body(b))
	s.dropBody(b)
	b.bodyBytes = 0
	b.shrinkAt = 0
	for i := range contents {
		if !b.has(i) {
			contents[i] = Content{}
		}
		b.bodyBytes += contents[i].size()
	}
	b.unwritten = contents
}
