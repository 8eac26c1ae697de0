package peer

import (
	"encoding/binary"
	"fmt"
	"io"

	"github.com/busq/busq/log/pack"
)

const (
	maxHelloBytes  = 8 << 10
	maxReasonBytes = 2 << 10
)

// A hello is sent three times: the dialer introduces itself, the acceptor
// answers with its own identity and verdict, and the dialer gives its verdict.
// So whichever end refuses, both learn why.
type hello struct {
	Channel         Channel
	From            Identity
	WantName        string
	WantIncarnation string
	Refusal         string
	// version is the format in which the hello is written. Zero stands for format 1.
	version int
}

func (h *hello) Fields(c *pack.Codec) {
	pack.Uint(c, &h.Channel)
	pack.String(c, &h.From.Name)
	pack.String(c, &h.From.Incarnation)
	pack.String(c, &h.From.Cluster)
	pack.String(c, &h.WantName)
	pack.String(c, &h.WantIncarnation)
	pack.String(c, &h.Refusal)
}

func writeHello(w io.Writer, h hello) error {
	h.Refusal = h.Refusal[:min(len(h.Refusal), maxReasonBytes)]
	data := pack.AppendAs(make([]byte, 4), max(h.version, pack.Version), &h)
	binary.BigEndian.PutUint32(data, uint32(len(data)-4))
	_, err := w.Write(data)
	return err
}

func readHello(r io.Reader) (hello, error) {
	var length uint32
	if err := binary.Read(r, binary.BigEndian, &length); err != nil {
		return hello{}, err
	}
	if length > maxHelloBytes {
		return hello{}, fmt.Errorf("a hello of %d bytes; the limit is %d", length, maxHelloBytes)
	}
	data := make([]byte, length)
	if _, err := io.ReadFull(r, data); err != nil {
		return hello{}, err
	}
	var h hello
	if err := pack.Decode(data, &h); err != nil {
		return hello{}, err
	}
	return h, nil
}
