package peer

import (
	"bytes"
	"testing"
)

func FuzzFrames(f *testing.F) {
	f.Add(appendFrame(appendFrame(nil, frame{kind: framePing}), frame{kind: frameCall, call: 7, body: []byte("hi")}))
	f.Add(bytes.Repeat([]byte{byte(frameSend)}, 20))
	f.Fuzz(func(t *testing.T, data []byte) {
		frames := frameReader{in: bytes.NewReader(data)}
		var again []byte
		for decoded, err := frames.next(); err == nil; decoded, err = frames.next() {
			again = appendFrame(again, decoded)
		}
		if !bytes.HasPrefix(data, again) {
			t.Fatalf("%x was read as %x", data, again)
		}
	})
}

func FuzzHello(f *testing.F) {
	var seed bytes.Buffer
	_ = writeHello(&seed, hello{Channel: Bus, From: Identity{"a", "1", "c"}, WantName: "b", Refusal: "no"})
	f.Add(seed.Bytes())
	f.Add([]byte{0, 0, 0, 7, 1, 1, 0xdb, 0xff, 0xff, 0xff, 0xff})
	f.Fuzz(func(t *testing.T, data []byte) {
		decoded, err := readHello(bytes.NewReader(data))
		if err != nil || len(decoded.Refusal) > maxReasonBytes {
			return
		}
		var encoded bytes.Buffer
		_ = writeHello(&encoded, decoded)
		if again, err := readHello(&encoded); err != nil || again != decoded {
			t.Fatalf("%v came back as %v, %v", decoded, again, err)
		}
	})
}
