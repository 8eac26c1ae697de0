package state

import (
	"encoding/base64"
	"encoding/binary"
	"hash/crc32"

	"github.com/busq/busq/log/pack"
)

// A Receipt names one lock on one message. The zero Receipt is valid for no message.
//
// Its text is a letter, followed by the two numbers and a checksum. The checksum also covers the letter, the project and
// the cluster's epoch. A receipt that is mistyped, is from another project or is from before a restore therefore fails,
// even if its message is gone. A receipt is not a secret: a token's rights decide which messages it may settle.
type Receipt struct{ id, serial uint64 }

// These letters start the text of a receipt, and of a queued request's reply_to.
const (
	receiptLetter = 'r'
	replyLetter   = 'q'
)

const (
	maxReceiptBytes      = 2*binary.MaxVarintLen64 + crc32.Size
	maxReceiptCharacters = 1 + (maxReceiptBytes+2)/3*4
)

var receiptEncoding = base64.RawURLEncoding.Strict()

// Fields lists the fields in a command.
func (r *Receipt) Fields(c *pack.Codec) {
	pack.Uint(c, &r.id)
	pack.Uint(c, &r.serial)
}

// A Seal writes and checks the receipts of one project in one epoch.
type Seal struct {
	tag uint32
	raw []byte // a buffer that each call reuses
}

// NewSeal returns a seal. It is not safe for concurrent use.
func NewSeal(project string, epoch uint64) *Seal {
	return &Seal{tag: epochTag(project, epoch), raw: make([]byte, 0, maxReceiptCharacters)}
}

func (s *Seal) checksum(letter byte, numbers []byte) uint32 {
	return crc32.Update(s.tag^uint32(letter), crc32.IEEETable, numbers)
}

func (s *Seal) format(letter byte, r Receipt) string {
	raw := binary.AppendUvarint(binary.AppendUvarint(s.raw, r.id), r.serial)
	raw = binary.BigEndian.AppendUint32(raw, s.checksum(letter, raw))
	text := [maxReceiptCharacters]byte{letter}
	return string(receiptEncoding.AppendEncode(text[:1], raw))
}

func (s *Seal) parse(letter byte, text string) Receipt {
	if len(text) == 0 || len(text) > maxReceiptCharacters || text[0] != letter {
		return Receipt{}
	}
	raw, err := receiptEncoding.AppendDecode(s.raw, []byte(text[1:]))
	if err != nil || len(raw) < crc32.Size {
		return Receipt{}
	}
	numbers, sum := raw[:len(raw)-crc32.Size], raw[len(raw)-crc32.Size:]
	id, idLength := binary.Uvarint(numbers)
	if idLength <= 0 || binary.BigEndian.Uint32(sum) != s.checksum(letter, numbers) {
		return Receipt{}
	}
	serial, serialLength := binary.Uvarint(numbers[idLength:])
	if serial == 0 || idLength+serialLength != len(numbers) {
		return Receipt{}
	}
	return Receipt{id: id, serial: serial}
}

// Receipts parses receipts. One that is malformed, or was written by another seal, becomes the zero Receipt.
func (s *Seal) Receipts(texts []string) []Receipt {
	receipts := make([]Receipt, len(texts))
	for i, text := range texts {
		receipts[i] = s.parse(receiptLetter, text)
	}
	return receipts
}

// ReplyTo parses a queued request's reply_to. Like Receipts, it returns the zero Receipt for any other text.
func (s *Seal) ReplyTo(text string) Receipt { return s.parse(replyLetter, text) }

// IsReplyTo reports whether a reply_to belongs to a queued request, rather than to a request on the bus.
func IsReplyTo(text string) bool { return text != "" && text[0] == replyLetter }

// holds reports whether the receipt is from the latest lock on its message, and that lock has not been released. The
// message must belong to block b.
func (r Receipt) holds(b *block) bool {
	_, i := splitID(r.id)
	return r.serial != 0 && b.has(i) && b.slots[i].serial == r.serial
}
