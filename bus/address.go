package bus

import (
	"crypto/rand"
	"encoding/base64"
	"strings"
)

// An address is a subscription's id or a reply_to: a letter for its kind, 130
// random bits, and the name of its home node in a form that is safe in a URL.
const (
	subscriptionPrefix = "s"
	replyPrefix        = "b"

	addressSeparator = "-" // not in the random part's alphabet
	minRandomLength  = 26
)

func addressSuffix(node string) string {
	return addressSeparator + base64.RawURLEncoding.EncodeToString([]byte(node))
}

func (b *Bus) newAddress(prefix string) string { return prefix + rand.Text() + b.suffix }

// homeOf is false for text that no node can have made with this prefix.
func homeOf(address, prefix string) (node string, ok bool) {
	rest, ok := strings.CutPrefix(address, prefix)
	random, encoded, _ := strings.Cut(rest, addressSeparator)
	name, err := base64.RawURLEncoding.DecodeString(encoded)
	return string(name), ok && len(random) >= minRandomLength && err == nil && len(name) > 0
}
