package state

import (
	"encoding/base32"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"hash/crc32"
	"strings"

	"github.com/busq/busq/log/pack"
)

// An id, as callers see it, is a message's number followed by a tag, written in an alphabet that sorts as the bytes do.
//
// The number alone could name two messages, because each project counts on its own, and because a restore makes the count
// continue from the backup. The tag is a hash of the project and the cluster's epoch, which tells those apart.
var idEncoding = base32.NewEncoding("0123456789abcdefghjkmnpqrstvwxyz").WithPadding(base32.NoPadding)

const (
	idBytes      = 12
	idCharacters = 20
)

// An epoch records the tag in the ids of the messages in block firstBlock and later ones.
type epoch struct {
	firstBlock uint64
	tag        uint32
}

func (e *epoch) Fields(c *pack.Codec) {
	pack.Uint(c, &e.firstBlock)
	pack.Uint(c, &e.tag)
}

func epochTag(project string, clusterEpoch uint64) uint32 {
	return crc32.ChecksumIEEE(binary.BigEndian.AppendUint64([]byte(project), clusterEpoch))
}

// enterEpoch makes the project's future blocks use a tag.
func (p *project) enterEpoch(tag uint32) {
	if len(p.epochs) == 0 || p.epochs[len(p.epochs)-1].tag != tag {
		p.epochs = append(p.epochs, epoch{firstBlock: p.lastBlock + 1, tag: tag})
	}
}

// lastID returns a number that no stored message exceeds, and that every future message will.
func (p *project) lastID() uint64 { return (p.lastBlock+1)<<slotBits - 1 }

func (p *project) tagOf(id uint64) uint32 {
	number, _ := splitID(id)
	for i := len(p.epochs) - 1; i >= 0; i-- {
		if p.epochs[i].firstBlock <= number {
			return p.epochs[i].tag
		}
	}
	return 0
}

func (p *project) appendID(text []byte, id uint64) []byte {
	var raw [idBytes]byte
	binary.BigEndian.PutUint64(raw[:], id)
	binary.BigEndian.PutUint32(raw[8:], p.tagOf(id))
	return idEncoding.AppendEncode(text, raw[:])
}

func (p *project) formatID(id uint64) string {
	return string(p.appendID(make([]byte, 0, idCharacters), id))
}

// parseID returns the message number in an id, and whether this project could have given that id out.
func (p *project) parseID(text string) (id uint64, ok bool) {
	text = NativeID(text)
	if len(text) != idCharacters {
		return 0, false
	}
	raw, err := idEncoding.DecodeString(text)
	if err != nil || len(raw) != idBytes {
		return 0, false
	}
	id = binary.BigEndian.Uint64(raw)
	return id, p.formatID(id) == text
}

// An idList is a list of message numbers. Consecutive numbers are stored as a range.
type idList []uint64

// maxListedIDs bounds an idList. No call names more messages, and history splits a larger change into several events.
const maxListedIDs = 1000

func (l *idList) Fields(c *pack.Codec) {
	var ranges []uint64 // pairs of a first number and a count
	for i, id := range *l {
		if i > 0 && id == (*l)[i-1]+1 {
			ranges[len(ranges)-1]++
		} else {
			ranges = append(ranges, id, 1)
		}
	}
	pack.List(c, &ranges, pack.Uint)
	for i := 0; c.Reading() && i+1 < len(ranges); i += 2 {
		for n := range ranges[i+1] {
			*l = append(*l, ranges[i]+n)
		}
	}
}

func (p *project) formatIDs(ids idList) []string {
	all := make([]byte, 0, len(ids)*idCharacters)
	for _, id := range ids {
		all = p.appendID(all, id)
	}
	joined := string(all) // one allocation for all the ids
	texts := make([]string, len(ids))
	for i := range texts {
		texts[i] = joined[i*idCharacters : (i+1)*idCharacters]
	}
	return texts
}

// UUID writes an id as a version 4 UUID, for SQS clients that require one. Calls that take an id also accept this form.
func UUID(id string) string {
	var raw [idBytes]byte
	_, _ = idEncoding.Decode(raw[:], []byte(id[:min(len(id), idCharacters)]))
	return fmt.Sprintf("%x-%x-4000-8000-%x", raw[:4], raw[4:6], raw[6:])
}

// NativeID turns the result of UUID back into an id. It returns any other text unchanged.
func NativeID(text string) string {
	const uuidCharacters = 36
	if len(text) != uuidCharacters {
		return text
	}
	raw, err := hex.DecodeString(text[:8] + text[9:13] + text[24:])
	if id := idEncoding.EncodeToString(raw); err == nil && strings.EqualFold(UUID(id), text) {
		return id
	}
	return text
}

// Sequence returns the number in an id, which grows with each message that its project stores.
func Sequence(id string) uint64 {
	var raw [idBytes]byte
	_, _ = idEncoding.Decode(raw[:], []byte(id[:min(len(id), idCharacters)]))
	return binary.BigEndian.Uint64(raw[:])
}
