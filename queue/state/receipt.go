package state

import (
	"encoding/base64"
	"encoding/binary"
	"hash/crc32"

	"github.com/busq/busq/log/pack"
)

// A Receipt names one lock on one message. The zero value holds nothing.
//
// As text it is a letter, then the two numbers and a checksum that also covers
// the letter, the project and the cluster's epoch. So one that is mistyped, of
// another project or from before a restore fails, even if its message is gone.
// It is no secret: tokens decide who may settle what.
type Receipt struct{ id, serial uint64 }

// The first letters of a receipt and of a queued request's reply_to.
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
	raw []byte // scratch space
}

// NewSeal returns a seal for one goroutine.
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
	return Receipt{id, serial}
}

// Receipts reads receipts; one that is not this seal's becomes the zero Receipt.
func (s *Seal) Receipts(texts []string) []Receipt {
	receipts := make([]Receipt, len(texts))
	for i, text := range texts {
		receipts[i] = s.parse(receiptLetter, text)
	}
	return receipts
}

// ReplyTo reads a queued request's reply_to, as Receipts does a receipt.
func (s *Seal) ReplyTo(text string) Receipt { return s.parse(replyLetter, text) }

// IsReplyTo reports whether a reply_to is the queue's rather than the bus's.
func IsReplyTo(text string) bool { return text != "" && text[0] == replyLetter }

// holds reports whether the receipt's lock is the last on its message, whose
// block this is.
func (r Receipt) holds(b *block) bool {
	_, i := splitID(r.id)
	return r.serial != 0 && b.has(i) && b.slots[i].serial == r.serial
}
