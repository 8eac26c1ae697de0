package bus

import (
	"crypto/rand"
	"encoding/base64"
	"strings"
)

// An address is a subscription's id or a reply_to. It has a letter for its kind, 130 random bits, and the name of its
// home node in a form that is safe in a URL.
const (
	subscriptionPrefix = "s"
	replyPrefix        = "b"

	addressSeparator = "-" // the random part never contains it
	minRandomLength  = 26
)

// addressSuffix returns the end of every address that a node makes.
func addressSuffix(node string) string {
	return addressSeparator + base64.RawURLEncoding.EncodeToString([]byte(node))
}

func (b *Bus) newAddress(prefix string) string { return prefix + rand.Text() + b.addressSuffix }

// homeOf returns the node that made an address. ok is false if no node can have made it with this prefix.
func homeOf(address, prefix string) (node string, ok bool) {
	rest, ok := strings.CutPrefix(address, prefix)
	random, encoded, _ := strings.Cut(rest, addressSeparator)
	name, err := base64.RawURLEncoding.DecodeString(encoded)
	return string(name), ok && len(random) >= minRandomLength && err == nil && len(name) > 0
}
