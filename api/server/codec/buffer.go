package codec

import (
	"slices"
	"strconv"
	"sync"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/busq/busq/api/wire"
)

// maxPooledBytes keeps one huge answer from pinning its buffer for good.
const maxPooledBytes = 1 << 20

// A Buffer builds an answer by appending. An encoder would reformat payloads,
// which must come back byte for byte.
type Buffer struct {
	Bytes []byte
	// Skew is subtracted from a cluster time, in milliseconds, to make the time that callers are shown.
	Skew int64
}

var buffers = sync.Pool{New: func() any { return new(Buffer) }}

// NewBuffer returns an empty buffer from a pool.
func NewBuffer() *Buffer { return buffers.Get().(*Buffer) }

// Time converts cluster time, where zero is no time, to that of the wall clocks.
func Time(clusterTime, skew int64) wire.Time {
	if clusterTime == 0 {
		return wire.Time{}
	}
	return wire.TimeOf(clusterTime - skew)
}

// Free returns the buffer to its pool.
func (b *Buffer) Free() {
	if cap(b.Bytes) <= maxPooledBytes {
		b.Bytes = b.Bytes[:0]
		buffers.Put(b)
	}
}

func (b *Buffer) grow(bytes int) { b.Bytes = slices.Grow(b.Bytes, bytes) }

// Raw appends JSON syntax.
func (b *Buffer) Raw(syntax string) *Buffer {
	b.Bytes = append(b.Bytes, syntax...)
	return b
}

// JSON appends a value that is JSON already.
func (b *Buffer) JSON(value []byte) *Buffer {
	b.Bytes = append(b.Bytes, value...)
	return b
}

// Text appends a string. Bytes that are not UTF-8 become U+FFFD.
func (b *Buffer) Text(text string) *Buffer {
	b.Bytes, _ = jsontext.AppendQuote(b.Bytes, text)
	return b
}

// Word appends a string that needs no escapes: an id, a receipt or a subject.
func (b *Buffer) Word(word string) *Buffer {
	return b.Raw(`"`).Raw(word).Raw(`"`)
}

// Number appends a whole number.
func (b *Buffer) Number(n int64) *Buffer {
	b.Bytes = strconv.AppendInt(b.Bytes, n, 10)
	return b
}

// Time appends a cluster time, or zero as null.
func (b *Buffer) Time(unixMilli int64) *Buffer {
	b.Bytes = Time(unixMilli, b.Skew).AppendJSON(b.Bytes)
	return b
}

// Comma separates a list's item from the one before, if there is one.
func (b *Buffer) Comma(position int) *Buffer {
	if position > 0 {
		b.Raw(",")
	}
	return b
}

func (b *Buffer) optionalText(prefix, text string) *Buffer {
	if text != "" {
		b.Raw(prefix).Text(text)
	}
	return b
}

// OptionalNumber appends a prefix and a number, unless the number is zero.
func (b *Buffer) OptionalNumber(prefix string, n int64) *Buffer {
	if n != 0 {
		b.Raw(prefix).Number(n)
	}
	return b
}

// Next appends a page's field next, which is null on the last page.
func (b *Buffer) Next(after string) *Buffer {
	if after == "" {
		return b.Raw(`,"next":null`)
	}
	return b.Raw(`,"next":`).Word(after)
}

// OptionalJSON appends a prefix and a JSON value, unless the value is empty.
func (b *Buffer) OptionalJSON(prefix string, value []byte) *Buffer {
	if len(value) > 0 {
		b.Raw(prefix).JSON(value)
	}
	return b
}

// OptionalTime appends a prefix and a cluster time, unless the time is zero.
func (b *Buffer) OptionalTime(prefix string, unixMilli int64) *Buffer {
	if unixMilli != 0 {
		b.Raw(prefix).Time(unixMilli)
	}
	return b
}
