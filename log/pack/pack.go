// Package pack writes and reads the msgpack records that busq stores and sends
// between nodes.
//
// A record is a version followed by its fields in a fixed order. A type lists
// its fields once, in a method that both directions share, so the writer and
// the reader cannot drift apart. Reading compares every length with the bytes
// that are left, which msgpack's reflection does not, refuses trailing bytes,
// and returns byte fields as slices of the input rather than copies.
//
// A version is the number of a format. Fields that a later format added follow a call
// to Codec.Since, and a record is written at the oldest version that holds all that it
// has. Its bytes therefore depend on its contents alone, never on the binary.
package pack

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"sync"

	"github.com/vmihailenco/msgpack/v5/msgpcode"

	"github.com/vmihailenco/msgpack/v5"
)

const (
	// Version is the first format. This build reads it, and raises it before serving.
	Version = 1
	// OldestServed is the format of the last release, beside which this build runs during an upgrade.
	OldestServed = 2
	// MaxVersion is the newest format that this build knows.
	MaxVersion = 3
)

// ErrTooNew marks a record written by a later release.
var ErrTooNew = errors.New("written by a newer busq; upgrade this node")

// maxPooledBytes keeps one huge record from pinning its buffer for good.
const maxPooledBytes = 1 << 20

// A Record names its fields, in order, to a Codec.
type Record interface {
	Fields(c *Codec)
}

// A Codec either writes a record's fields or reads them. The comments here say "moves" for both. After the first error
// it does nothing.
type Codec struct {
	reading bool
	version int
	// fixed means that the writer was given its version, and leaves out newer fields.
	fixed   bool
	err     error
	out     output
	scratch []byte
	pieces  *Pieces // if large byte fields are borrowed
	encoder *msgpack.Encoder
	input   []byte
	in      bytes.Reader
	// lastText lets the items of a list share a string that they repeat.
	lastText string
	decoder  *msgpack.Decoder
}

var codecs = sync.Pool{New: func() any {
	c := new(Codec)
	c.encoder = msgpack.NewEncoder(&c.out)
	c.encoder.UseArrayEncodedStructs(true)
	c.encoder.UseCompactInts(true)
	c.decoder = msgpack.NewDecoder(&c.in)
	return c
}}

func (c *Codec) release() {
	c.err = nil
	c.input, c.out, c.pieces = nil, nil, nil
	c.lastText = ""
	c.in.Reset(nil)
	if cap(c.scratch) > maxPooledBytes {
		c.scratch = nil
	}
	codecs.Put(c)
}

// Append adds the encoded record to dst.
func Append(dst []byte, record Record) []byte { return appendRecord(dst, Version, false, record) }

// Encode returns the encoded record.
func Encode(record Record) []byte { return Append(nil, record) }

// AppendAs is Append at a given version. It leaves out the fields of later ones.
func AppendAs(dst []byte, version int, record Record) []byte {
	return appendRecord(dst, version, true, record)
}

// VersionOf returns the version of an encoded record, which is its first byte.
func VersionOf(encoded []byte) int { return int(encoded[0]) }

func appendRecord(dst []byte, version int, fixed bool, record Record) []byte {
	c := codecs.Get().(*Codec)
	defer c.release()
	c.reading, c.version, c.fixed = false, version, fixed
	if len(dst) < cap(dst) {
		return c.write(dst, record)
	}
	c.scratch = c.write(c.scratch[:0], record) // so that dst grows once
	if len(dst) == 0 && cap(c.scratch) > maxPooledBytes {
		return c.scratch // release lets go of it
	}
	return append(dst, c.scratch...)
}

// errLaterField starts the writing of a record again, at a later version.
var errLaterField = errors.New("a field of a later version is in use")

func (c *Codec) write(dst []byte, record Record) []byte {
	for {
		c.out = append(dst, byte(c.version))
		c.err = nil
		if c.pieces != nil {
			c.pieces.dropBorrowed()
		}
		record.Fields(c)
		switch {
		case c.err == nil:
			return c.out
		case !errors.Is(c.err, errLaterField):
			panic(fmt.Sprintf("pack: encoding %T: %v", record, c.err)) // writing to memory cannot fail
		}
	}
}

// Decode fills record from data. Its byte fields point into data.
func Decode(data []byte, record Record) error {
	if len(data) == 0 || data[0] == 0 || data[0] > msgpcode.PosFixedNumHigh {
		return fmt.Errorf("decoding %T: no version", record)
	}
	return DecodeAs(data[1:], VersionOf(data), record)
}

// DecodeAs is Decode for fields whose version was sent apart from them.
func DecodeAs(fields []byte, version int, record Record) error {
	if version > MaxVersion {
		return fmt.Errorf("record version %d: %w", version, ErrTooNew)
	}
	c := codecs.Get().(*Codec)
	defer c.release()
	c.reading, c.version, c.input = true, version, fields
	c.in.Reset(fields)
	record.Fields(c)
	if c.in.Len() > 0 {
		c.Fail(fmt.Errorf("%d bytes follow the record", c.in.Len()))
	}
	if c.err != nil {
		return fmt.Errorf("decoding %T: %w", record, c.err)
	}
	return nil
}

// Since reports whether to move the fields that a version added. A writer says whether any of them is in use,
// which raises the record to that version.
func (c *Codec) Since(version int, used bool) bool {
	if used && c.version < version && !c.reading && !c.fixed && c.err == nil {
		c.version, c.err = version, errLaterField
	}
	return c.version >= version
}

// Version returns the version of the record that is being moved.
func (c *Codec) Version() int { return c.version }

// SkipRest lets a reader leave the remaining fields of a record unread.
func (c *Codec) SkipRest() { c.in.Reset(nil) }

// Reading reports whether fields are being filled rather than written.
func (c *Codec) Reading() bool { return c.reading }

// Fail rejects the record, unless an earlier error already has.
func (c *Codec) Fail(err error) {
	if c.err == nil {
		c.err = err
	}
}

// Most fields are small numbers, flags and short strings, for which the library's calls cost more than their bytes.
// A number up to smallNumber is its own byte.
const smallNumber = 0x7f

func (c *Codec) atSmallNumber() bool {
	return c.reading && c.in.Len() > 0 && c.input[len(c.input)-c.in.Len()] <= smallNumber
}

func (c *Codec) takeByte() byte {
	b, _ := c.in.ReadByte() // it has been seen
	return b
}

// Int moves a signed number.
func Int[T ~int | ~int32 | ~int64](c *Codec, v *T) {
	switch {
	case c.err != nil:
	case c.atSmallNumber():
		*v = T(c.takeByte())
	case c.reading:
		n, err := c.decoder.DecodeInt64()
		*v, c.err = T(n), err
		if int64(*v) != n {
			c.Fail(fmt.Errorf("%d is out of range", n))
		}
	case *v >= 0 && int64(*v) <= smallNumber:
		c.out = append(c.out, byte(*v))
	default:
		c.err = c.encoder.EncodeInt(int64(*v))
	}
}

// Uint moves an unsigned number.
func Uint[T ~uint8 | ~uint16 | ~uint32 | ~uint64](c *Codec, v *T) {
	switch {
	case c.err != nil:
	case c.atSmallNumber():
		*v = T(c.takeByte())
	case c.reading:
		n, err := c.decoder.DecodeUint64()
		*v, c.err = T(n), err
		if uint64(*v) != n {
			c.Fail(fmt.Errorf("%d is out of range", n))
		}
	case uint64(*v) <= smallNumber:
		c.out = append(c.out, byte(*v))
	default:
		c.err = c.encoder.EncodeUint(uint64(*v))
	}
}

// Bool moves a flag.
func Bool(c *Codec, v *bool) {
	switch {
	case c.err != nil:
	case c.reading:
		*v, c.err = c.decoder.DecodeBool()
	case *v:
		c.out = append(c.out, msgpcode.True)
	default:
		c.out = append(c.out, msgpcode.False)
	}
}

// Bytes moves a byte string, keeping nil apart from empty.
func Bytes(c *Codec, v *[]byte) {
	switch {
	case c.err != nil:
	case c.reading:
		*v = nil
		if n := c.length(c.decoder.DecodeBytesLen()); n >= 0 {
			start := len(c.input) - c.in.Len()
			*v = c.input[start : start+n : start+n]
			_, c.err = c.in.Seek(int64(n), io.SeekCurrent)
		}
	case c.pieces != nil && len(*v) >= minBorrowedBytes:
		c.err = c.encoder.EncodeBytesLen(len(*v))
		c.pieces.borrowed = append(c.pieces.borrowed, borrowedField{len(c.out), *v})
	default:
		c.err = c.encoder.EncodeBytes(*v)
	}
}

// String moves text.
func String[T ~string](c *Codec, v *T) {
	switch {
	case c.err != nil:
	case c.reading:
		var raw []byte
		Bytes(c, &raw)
		if len(raw) == 0 {
			*v = ""
			return
		}
		if c.lastText != string(raw) {
			c.lastText = string(raw)
		}
		*v = T(c.lastText)
	case len(*v) <= int(msgpcode.FixedStrMask):
		c.out = append(append(c.out, msgpcode.FixedStrLow|byte(len(*v))), *v...)
	default:
		c.err = c.encoder.EncodeString(string(*v))
	}
}

// List moves a slice, keeping nil apart from empty. Each item must move at
// least one field.
func List[S ~[]T, T any](c *Codec, v *S, item func(*Codec, *T)) {
	switch {
	case c.err != nil:
		return
	case c.reading:
		*v = nil
		if n := c.length(c.decoder.DecodeArrayLen()); n >= 0 {
			*v = make(S, n)
		}
	case *v == nil:
		c.err = c.encoder.EncodeNil()
	default:
		c.err = c.encoder.EncodeArrayLen(len(*v))
	}
	for i := 0; i < len(*v) && c.err == nil; i++ {
		item(c, &(*v)[i])
	}
}

// Records moves a slice of records.
func Records[S ~[]T, T any, P interface {
	*T
	Record
}](c *Codec, v *S) {
	List(c, v, func(c *Codec, item *T) { P(item).Fields(c) })
}

// length checks a decoded length against the bytes that are left. It returns -1 for nil, or after an error.
func (c *Codec) length(n int, err error) int {
	if err == nil && n == -1 && c.input[len(c.input)-c.in.Len()-1] == msgpcode.Nil {
		return -1
	}
	// Where an int has 32 bits, the decoder gives a length of 2 GiB or more as a negative number.
	if err == nil && (n < 0 || n > c.in.Len()) {
		err = fmt.Errorf("a length of %d with %d bytes left", uint32(n), c.in.Len())
	}
	if err != nil {
		c.err = err
		return -1
	}
	return n
}
