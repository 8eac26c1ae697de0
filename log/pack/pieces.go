package pack

// minBorrowedBytes is the size from which a byte field is worth a piece of its own.
const minBorrowedBytes = 8 << 10

// Pieces is an encoded record that borrows its large byte fields, so that they are copied only to where it goes.
// The zero value is ready for use.
type Pieces struct {
	own      []byte
	borrowed []borrowedField
}

// A borrowedField is bytes that belong before a position in the rest.
type borrowedField struct {
	before int
	bytes  []byte
}

// Encode starts again with a record, whose byte fields must not change until Reset.
func (p *Pieces) Encode(record Record) {
	c := codecs.Get().(*Codec)
	defer c.release()
	c.reading, c.version, c.fixed, c.pieces = false, Version, false, p
	p.own = c.write(p.own[:0], record)
}

// Reset lets go of the record, and keeps a small buffer for the next.
func (p *Pieces) Reset() {
	p.dropBorrowed()
	if cap(p.own) > maxPooledBytes {
		p.own = nil
	}
}

func (p *Pieces) dropBorrowed() {
	clear(p.borrowed)
	p.borrowed = p.borrowed[:0]
}

// Len returns the size of the whole.
func (p *Pieces) Len() int {
	size := len(p.own)
	for _, field := range p.borrowed {
		size += len(field.bytes)
	}
	return size
}

// All yields the pieces in order.
func (p *Pieces) All(yield func([]byte) bool) {
	from := 0
	for _, field := range p.borrowed {
		if !yield(p.own[from:field.before]) || !yield(field.bytes) {
			return
		}
		from = field.before
	}
	yield(p.own[from:])
}

// CopyTo fills a slice of the size of the whole.
func (p *Pieces) CopyTo(whole []byte) {
	for piece := range p.All {
		whole = whole[copy(whole, piece):]
	}
}
