package load

import (
	"bytes"
	"encoding/base64"
	"encoding/binary"
	"encoding/hex"
	"math/rand/v2"
	"sync"
	"time"
)

// A payload is a JSON string: its number and the time that it was due, in hexadecimal, and then filler. The filler
// is random text that differs between messages, so that a system which compresses gains no more than on real data.
const (
	stampBytes = 16
	// MinSize is the smallest payload: the stamp and two quotes.
	MinSize = 2*stampBytes + 2

	noiseBytes = 6 << 20
	// noiseStride is a prime that puts consecutive messages' fillers far apart.
	noiseStride = 1_299_709
)

var noise = sync.OnceValue(func() []byte {
	random := make([]byte, noiseBytes)
	_, _ = rand.NewChaCha8([32]byte{}).Read(random) // This read never fails.
	return base64.RawURLEncoding.AppendEncode(nil, random)
})

func filler(number int64, size int) []byte {
	return noise()[uint64(number)*noiseStride%noiseBytes:][:size-MinSize]
}

// AppendPayload appends the payload of a message with that number, of size bytes.
func AppendPayload(dst []byte, number int64, size int) []byte {
	return appendStamped(dst, number, 0, size)
}

func appendStamped(dst []byte, number int64, due time.Duration, size int) []byte {
	var stamp [stampBytes]byte
	binary.BigEndian.PutUint64(stamp[:], uint64(number))
	binary.BigEndian.PutUint64(stamp[8:], uint64(due))
	dst = hex.AppendEncode(append(dst, '"'), stamp[:])
	return append(append(dst, filler(number, size)...), '"')
}

// PayloadNumber returns the number of a payload of size bytes, and whether it is intact.
func PayloadNumber(payload []byte, size int) (int64, bool) {
	number, _, intact := readStamp(payload, size)
	return number, intact
}

func readStamp(payload []byte, size int) (number int64, due time.Duration, intact bool) {
	if len(payload) != size || payload[0] != '"' || payload[size-1] != '"' {
		return 0, 0, false
	}
	var stamp [stampBytes]byte
	_, err := hex.Decode(stamp[:], payload[1:MinSize-1])
	number = int64(binary.BigEndian.Uint64(stamp[:]))
	due = time.Duration(binary.BigEndian.Uint64(stamp[8:]))
	return number, due, err == nil && number >= 0 && bytes.Equal(payload[MinSize-1:size-1], filler(number, size))
}
