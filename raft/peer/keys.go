package peer

import (
	"crypto/ed25519"
	"crypto/hkdf"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"slices"
)

const (
	keyPurpose = "busq peer key 1"
	protocol   = "busq-peer"
	// callerPrefix marks the dialer's name among the protocols it offers. The
	// name is unproven, and serves only to say whose secret was wrong.
	callerPrefix = "node="
)

var errWrongSecret = errors.New("the cluster secrets differ; " +
	"the first secret in each node's BUSQ_CLUSTER_SECRET must be listed on every other node")

// A keyring holds one Ed25519 key per secret. Whoever can sign with one of them
// knows that secret, so the certificate is only the envelope that TLS demands:
// its names and dates mean nothing, and a wrong clock cannot split a cluster.
type keyring struct {
	presented tls.Certificate
	accepted  []ed25519.PublicKey
}

func deriveKeys(secrets []string) (*keyring, error) {
	if len(secrets) == 0 || slices.Contains(secrets, "") {
		return nil, errors.New("a peer port needs a cluster secret; set BUSQ_CLUSTER_SECRET")
	}
	keys := new(keyring)
	for i, secret := range secrets {
		seed, err := hkdf.Key(sha256.New, []byte(secret), nil, keyPurpose, ed25519.SeedSize)
		if err != nil {
			return nil, fmt.Errorf("deriving the peer key: %w", err)
		}
		private := ed25519.NewKeyFromSeed(seed)
		keys.accepted = append(keys.accepted, private.Public().(ed25519.PublicKey))
		if i == 0 {
			template := new(x509.Certificate)
			der, err := x509.CreateCertificate(rand.Reader, template, template, private.Public(), private)
			if err != nil {
				return nil, fmt.Errorf("making the peer certificate: %w", err)
			}
			keys.presented = tls.Certificate{Certificate: [][]byte{der}, PrivateKey: private}
		}
	}
	return keys, nil
}

// config serves for either end.
func (k *keyring) config() *tls.Config {
	return &tls.Config{
		MinVersion:                  tls.VersionTLS13,
		Certificates:                []tls.Certificate{k.presented},
		ClientAuth:                  tls.RequireAnyClientCert,
		InsecureSkipVerify:          true, // there is no chain; verify pins the key instead
		VerifyConnection:            k.verify,
		NextProtos:                  []string{protocol},
		SessionTicketsDisabled:      true,
		DynamicRecordSizingDisabled: true,
	}
}

func (k *keyring) verify(state tls.ConnectionState) error {
	if len(state.PeerCertificates) > 0 {
		for _, key := range k.accepted {
			if key.Equal(state.PeerCertificates[0].PublicKey) {
				return nil
			}
		}
	}
	return errWrongSecret
}

// wrongSecret reports whether either end's verify failed. The other end's
// failure arrives as an alert, whose type crypto/tls does not export.
func wrongSecret(err error) bool {
	var alert *net.OpError
	return errors.Is(err, errWrongSecret) ||
		errors.As(err, &alert) && alert.Op == "remote error" && alert.Err.Error() == "tls: bad certificate"
}
