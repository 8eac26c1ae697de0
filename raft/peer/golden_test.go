package peer

import (
	"testing"

	"github.com/busq/busq/log/pack"
	"github.com/busq/busq/log/pack/packtest"
)

func TestFormat1KeepsItsBytes(t *testing.T) {
	var frames []byte
	for _, kind := range []frameKind{framePing, frameSend, frameCall, frameReply, frameBusy, frameOversize, frameCancel} {
		frames = appendFrame(frames, frame{kind: kind, call: 300, body: []byte("body")})
	}
	packtest.Golden(t, "testdata/format1.golden", map[string]pack.Record{
		"hello": &hello{
			Channel: Control, From: Identity{Name: "n1", Incarnation: "a", Cluster: "c"}, WantName: "n2",
			WantIncarnation: "b", Refusal: "no",
		},
		"channels": &verbatim{[]byte{byte(Raft), byte(Calls), byte(Bus), byte(Control)}},
		"frames":   &verbatim{frames},
	})
}

type verbatim struct{ bytes []byte }

func (v *verbatim) Fields(c *pack.Codec) {
	pack.Bytes(c, &v.bytes)
}
