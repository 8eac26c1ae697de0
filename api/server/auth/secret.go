package auth

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"encoding/binary"
	"strings"
)

const (
	// secretPrefix lets people and secret scanners recognise a token.
	secretPrefix = "busq_"
	randomBytes  = 28
	indexBytes   = 8
	secretBytes  = randomBytes + indexBytes
	// secretCharacters is exact because secretBytes is a multiple of three.
	secretCharacters = secretBytes / 3 * 4
)

// A secret is random bytes, then the index of the log entry that made its
// token. It never leaves the node that drew it, except to the caller.
type secret [secretBytes]byte

func drawSecret() (s secret) {
	_, _ = rand.Read(s[:randomBytes]) // It never fails.
	return s
}

func parseSecret(text string) (s secret, ok bool) {
	encoded, ok := strings.CutPrefix(text, secretPrefix)
	if !ok || len(encoded) != secretCharacters {
		return s, false
	}
	n, err := base64.RawURLEncoding.Decode(s[:], []byte(encoded))
	return s, err == nil && n == secretBytes
}

// hash returns what is stored of the secret. It needs no salt or stretching, because the secret is random and long.
func (s *secret) hash() digest { return sha256.Sum256(s[:randomBytes]) }

func (s *secret) index() uint64 { return binary.BigEndian.Uint64(s[randomBytes:]) }

func (s *secret) format(index uint64) string {
	binary.BigEndian.PutUint64(s[randomBytes:], index)
	return secretPrefix + base64.RawURLEncoding.EncodeToString(s[:])
}
