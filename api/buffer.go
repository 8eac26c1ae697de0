package api

import (
	"slices"
	"strconv"
	"sync"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/busq/busq/api/wire"
)

// maxPooledBytes keeps one huge answer from pinning its buffer for good.
const maxPooledBytes = 1 << 20

// A buffer builds an answer by appending. An encoder would reformat payloads,
// which must come back byte for byte.
type buffer struct {
	bytes []byte
	// skew is what turns cluster time into the time that callers are shown.
	skew int64
}

var buffers = sync.Pool{New: func() any { return new(buffer) }}

func newBuffer() *buffer { return buffers.Get().(*buffer) }

// newBuffer returns a buffer that can show cluster times.
func (c *call) newBuffer() *buffer {
	b := newBuffer()
	b.skew = c.api.node.Skew()
	return b
}

// shownTime converts cluster time, where zero is no time, to that of the wall clocks.
func shownTime(clusterTime, skew int64) wire.Time {
	if clusterTime == 0 {
		return wire.Time{}
	}
	return wire.TimeOf(clusterTime - skew)
}

func (c *call) shownTime(clusterTime int64) wire.Time {
	return shownTime(clusterTime, c.api.node.Skew())
}

func (b *buffer) free() {
	if cap(b.bytes) <= maxPooledBytes {
		b.bytes = b.bytes[:0]
		buffers.Put(b)
	}
}

func (b *buffer) grow(bytes int) { b.bytes = slices.Grow(b.bytes, bytes) }

// raw appends JSON syntax.
func (b *buffer) raw(syntax string) *buffer {
	b.bytes = append(b.bytes, syntax...)
	return b
}

// json appends a value that is JSON already.
func (b *buffer) json(value []byte) *buffer {
	b.bytes = append(b.bytes, value...)
	return b
}

// text appends a string. Bytes that are not UTF-8 become U+FFFD.
func (b *buffer) text(text string) *buffer {
	b.bytes, _ = jsontext.AppendQuote(b.bytes, text)
	return b
}

// word appends a string that needs no escapes: an id, a receipt or a subject.
func (b *buffer) word(word string) *buffer {
	b.bytes = append(append(append(b.bytes, '"'), word...), '"')
	return b
}

func (b *buffer) number(n int64) *buffer {
	b.bytes = strconv.AppendInt(b.bytes, n, 10)
	return b
}

// time appends a cluster time, or zero as null.
func (b *buffer) time(unixMilli int64) *buffer {
	b.bytes = shownTime(unixMilli, b.skew).AppendJSON(b.bytes)
	return b
}

// comma separates a list's item from the one before, if there is one.
func (b *buffer) comma(position int) *buffer {
	if position > 0 {
		b.raw(",")
	}
	return b
}

func (b *buffer) optionalText(prefix, text string) *buffer {
	if text != "" {
		b.raw(prefix).text(text)
	}
	return b
}

func (b *buffer) optionalNumber(prefix string, n int64) *buffer {
	if n != 0 {
		b.raw(prefix).number(n)
	}
	return b
}

// next appends a page's next, which is null on the last.
func (b *buffer) next(after string) *buffer {
	if after == "" {
		return b.raw(`,"next":null`)
	}
	return b.raw(`,"next":`).word(after)
}

func (b *buffer) optionalJSON(prefix string, value []byte) *buffer {
	if len(value) > 0 {
		b.raw(prefix).json(value)
	}
	return b
}

func (b *buffer) optionalTime(prefix string, unixMilli int64) *buffer {
	if unixMilli != 0 {
		b.raw(prefix).time(unixMilli)
	}
	return b
}
