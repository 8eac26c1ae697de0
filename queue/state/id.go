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

// An id is a message's number and a tag, in an alphabet that sorts as the bytes
// do. Numbers go on from a backup after a restore, and each project has its own,
// so the tag, which follows from the project and the cluster's epoch, keeps an
// id from ever naming a second message.
var idEncoding = base32.NewEncoding("0123456789abcdefghjkmnpqrstvwxyz").WithPadding(base32.NoPadding)

const (
	idBytes      = 12
	idCharacters = 20
)

// An epoch gives the tag of the blocks from firstBlock on.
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

// enterEpoch gives the blocks to come this cluster's tag.
func (p *project) enterEpoch(tag uint32) {
	if len(p.epochs) == 0 || p.epochs[len(p.epochs)-1].tag != tag {
		p.epochs = append(p.epochs, epoch{p.lastBlock + 1, tag})
	}
}

// lastID is no lower than the number of any message so far, and lower than that of any to come.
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

// parseID returns the number of an id that this project could have given out.
func (p *project) parseID(text string) (id uint64, ok bool) {
	if text = NativeID(text); len(text) != idCharacters {
		return 0, false
	}
	raw, err := idEncoding.DecodeString(text)
	if err != nil || len(raw) != idBytes {
		return 0, false
	}
	id = binary.BigEndian.Uint64(raw)
	return id, p.formatID(id) == text
}

// An idList is message numbers in order, stored as runs.
type idList []uint64

// maxListedIDs bounds a list: no call names more, and history splits a sweep.
const maxListedIDs = 1000

func (l *idList) Fields(c *pack.Codec) {
	var runs []uint64 // first and count, in turn
	for i, id := range *l {
		if i > 0 && id == (*l)[i-1]+1 {
			runs[len(runs)-1]++
		} else {
			runs = append(runs, id, 1)
		}
	}
	pack.List(c, &runs, pack.Uint)
	for i := 0; c.Reading() && i+1 < len(runs); i += 2 {
		for n := range runs[i+1] {
			*l = append(*l, runs[i]+n)
		}
	}
}

func (p *project) formatIDs(ids idList) []string {
	all := make([]byte, 0, len(ids)*idCharacters)
	for _, id := range ids {
		all = p.appendID(all, id)
	}
	texts, rest := make([]string, len(ids)), string(all)
	for i := range texts {
		texts[i], rest = rest[:idCharacters], rest[idCharacters:]
	}
	return texts
}

// UUID writes an id as a UUID of version 4, for clients that insist on one. Calls that take an id take that too.
func UUID(id string) string {
	var raw [idBytes]byte
	_, _ = idEncoding.Decode(raw[:], []byte(id[:min(len(id), idCharacters)]))
	return fmt.Sprintf("%x-%x-4000-8000-%x", raw[:4], raw[4:6], raw[6:])
}

// NativeID undoes UUID, and returns any other text as it is.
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
