package pack

import (
	"bytes"
	"errors"
	"reflect"
	"testing"
)

type sample struct {
	small    uint8
	signed   int64
	flag     bool
	text     string
	raw      []byte
	children []sample
}

func (s *sample) Fields(c *Codec) {
	Uint(c, &s.small)
	Int(c, &s.signed)
	Bool(c, &s.flag)
	String(c, &s.text)
	Bytes(c, &s.raw)
	Records(c, &s.children)
}

var full = sample{255, -1 << 63, true, "é", []byte{0, 1}, []sample{{raw: []byte{}, children: []sample{}}, {}}}

func TestARecordComesBackWithNilApartFromEmpty(t *testing.T) {
	var got sample
	if err := Decode(Encode(&full), &got); err != nil || !reflect.DeepEqual(got, full) {
		t.Fatalf("got %+v, %v", got, err)
	}
}

func TestBadRecordsAreRefused(t *testing.T) {
	whole := Encode(&full)
	bad := map[string][]byte{
		"trailing byte":     append(bytes.Clone(whole), 0),
		"no version":        append([]byte{0}, whole[1:]...),
		"number too large":  {1, 0xcd, 1, 0, 0, 0xc2, 0xa0, 0xc0, 0xc0},
		"4 GiB of bytes":    {1, 0, 0, 0xc2, 0xa0, 0xc6, 0xff, 0xff, 0xff, 0xff, 0xc0},
		"4 billion records": {1, 0, 0, 0xc2, 0xa0, 0xc0, 0xdd, 0xff, 0xff, 0xff, 0xff},
	}
	for name, data := range bad {
		if Decode(data, new(sample)) == nil {
			t.Errorf("%s: accepted", name)
		}
	}
	for length := range whole {
		if Decode(whole[:length], new(sample)) == nil {
			t.Errorf("cut to %d bytes: accepted", length)
		}
	}
	if err := Decode(append([]byte{MaxVersion + 1}, whole[1:]...), new(sample)); !errors.Is(err, ErrTooNew) {
		t.Errorf("a later version: got %v", err)
	}
}

func FuzzDecode(f *testing.F) {
	f.Add(Encode(&full))
	f.Fuzz(func(t *testing.T, data []byte) {
		var first, second sample
		if Decode(data, &first) != nil {
			return
		}
		if err := Decode(Encode(&first), &second); err != nil || !reflect.DeepEqual(first, second) {
			t.Fatalf("%+v came back as %+v, %v", first, second, err)
		}
	})
}
