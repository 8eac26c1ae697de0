package pack

import (
	"bytes"
	"reflect"
	"testing"
	"time"
)

type inner struct {
	Name  string
	Small uint8
}

type call struct {
	inner
	Wait   time.Duration
	Body   []byte
	Items  []inner
	Next   *call
	Counts map[string]int
	At     time.Time
	hidden int
	Later  string `format:"2"`
}

func (v *call) Fields(c *Codec) { Value(c, v) }

func TestAValueIsWrittenAtTheOldestVersionThatHoldsIt(t *testing.T) {
	first := call{
		inner: inner{"a", 200}, Wait: -time.Second, Body: []byte{}, Items: []inner{{Name: "b"}}, Next: &call{At: time.Unix(1, 0)},
		Counts: map[string]int{"c": 1}, At: time.Unix(2, 0),
	}
	second := first
	second.Next = &call{At: time.Unix(1, 0), Later: "deep inside"}
	for version, want := range map[int]call{1: first, 2: second} {
		var got call
		encoded := Encode(&want)
		if err := Decode(encoded, &got); err != nil || VersionOf(encoded) != version || !reflect.DeepEqual(got, want) {
			t.Errorf("version %d came back as version %d, %+v (error: %v)", version, VersionOf(encoded), got, err)
		}
	}
	second.hidden = 1
	if !bytes.Equal(AppendAs(nil, 1, &second), Encode(&first)) {
		t.Error("at version 1, a later field was not left out")
	}
}

func FuzzValue(f *testing.F) {
	f.Add(Encode(&call{Items: []inner{{}}, Next: &call{Later: "x"}}))
	f.Add([]byte{1, 0x98, 0xa0, 0, 0, 0xc6, 0xff, 0xff, 0xff, 0xff})
	f.Fuzz(func(t *testing.T, data []byte) {
		var first, second call
		if Decode(data, &first) != nil {
			return
		}
		if err := Decode(Encode(&first), &second); err != nil || second.Name != first.Name || second.Later != first.Later {
			t.Fatalf("%x does not survive a round trip: %v", data, err)
		}
	})
}
