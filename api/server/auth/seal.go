package auth

import (
	"bytes"
	"cmp"
	"crypto/aes"
	"crypto/cipher"
	"crypto/hmac"
	"crypto/sha256"
	"slices"

	"github.com/busq/busq/log"
	"github.com/busq/busq/log/pack"
)

// SQS keys are derived under a secret, which by default is the hash of the admin token that the cluster had when it first
// gave out keys. So that the keys outlive that token, the state stores the secret, encrypted once under each admin token.
// A node that has both an old and a new admin token, as every node does during a rotation, decrypts the secret with the
// old one and stores it again under the new one. A backup holds only these seals, and no admin token to open them.

const (
	// sealPrefix and a seal's id make its key in the state.
	sealPrefix = 'k'
	// maxSeals bounds the stored seals. The oldest, whose admin token has long been replaced, make room.
	maxSeals = 64
)

// A seal is a list of secrets for SQS keys, encrypted under one admin token.
type seal struct {
	// ID is derived from the admin token, so that a node can find the seals that it can open.
	ID []byte
	// Index is the log entry that first stored a seal with this ID.
	Index uint64
	// Count is the number of secrets in Box.
	Count int
	Box   []byte
}

func (s *seal) Fields(c *pack.Codec) {
	if c.Since(3, true) {
		pack.Bytes(c, &s.ID)
		pack.Uint(c, &s.Index)
		pack.Int(c, &s.Count)
		pack.Bytes(c, &s.Box)
	}
}

func (s *seal) storedKey() []byte { return append([]byte{sealPrefix}, s.ID...) }

func deriveFrom(secret digest, purpose string) []byte {
	mac := hmac.New(sha256.New, secret[:])
	mac.Write([]byte(purpose))
	return mac.Sum(nil)
}

func sealID(secret digest) []byte { return deriveFrom(secret, "busq seal id") }

func sealCipher(secret digest) cipher.AEAD {
	// Neither call can fail, since the key has 32 bytes and the block is AES.
	block, _ := aes.NewCipher(deriveFrom(secret, "busq seal key"))
	gcm, _ := cipher.NewGCMWithRandomNonce(block)
	return gcm
}

func newSeal(adminHash digest, secrets []digest) seal {
	var plain []byte
	for _, secret := range secrets {
		plain = append(plain, secret[:]...)
	}
	return seal{ID: sealID(adminHash), Count: len(secrets), Box: sealCipher(adminHash).Seal(nil, nil, plain, nil)}
}

// open returns the seal's secrets, or none if it was made under another admin token.
func (s *seal) open(adminHash digest) (secrets []digest) {
	plain, err := sealCipher(adminHash).Open(nil, nil, s.Box, nil)
	if err != nil {
		return nil
	}
	for secret := range slices.Chunk(plain, sha256.Size) {
		secrets = append(secrets, digest(secret))
	}
	return secrets
}

// appendNew appends those of more that secrets does not have yet.
func appendNew(secrets, more []digest) []digest {
	for _, secret := range more {
		if !slices.Contains(secrets, secret) {
			secrets = append(secrets, secret)
		}
	}
	return secrets
}

// loadSeals reads the stored seals, and opens those that this node can. The caller holds the mutex.
func (m *machine) loadSeals(stored log.Reader) error {
	m.seals = nil
	it := stored.Range([]byte{sealPrefix}, []byte{sealPrefix + 1})
	defer it.Close()
	for ok := it.First(); ok; ok = it.Next() {
		var s seal
		if err := pack.Decode(bytes.Clone(it.Value()), &s); err != nil {
			return err
		}
		m.seals = append(m.seals, s)
	}
	slices.SortStableFunc(m.seals, func(a, b seal) int { return cmp.Compare(a.Index, b.Index) })
	m.unsealed = nil
	for _, s := range m.seals {
		for _, adminHash := range m.adminHashes {
			m.unsealed = appendNew(m.unsealed, s.open(adminHash))
		}
	}
	return nil
}

// findSeal returns the stored seal with an id, or the zero seal.
func (m *machine) findSeal(id []byte) seal {
	for _, s := range m.seals {
		if bytes.Equal(s.ID, id) {
			return s
		}
	}
	return seal{}
}

// storeSeals applies a command that stores seals. A seal replaces another only if it holds more secrets, so that of
// several nodes which seal at once, the first wins.
func (m *machine) storeSeals(tx *log.Tx, index uint64, seals []seal) error {
	for _, s := range seals {
		old := m.findSeal(s.ID)
		if s.Count > old.Count {
			s.Index = cmp.Or(old.Index, index)
			tx.Set(s.storedKey(), pack.Encode(&s))
		}
	}
	if err := m.loadSeals(tx); err != nil {
		return err
	}
	for _, oldest := range m.seals[:max(len(m.seals)-maxSeals, 0)] {
		tx.Delete(oldest.storedKey())
	}
	return m.loadSeals(tx)
}

// keySecrets returns the secrets under which this node accepts SQS keys. The first is the one that makes them.
func (m *machine) keySecrets() []digest {
	m.mutex.RLock()
	defer m.mutex.RUnlock()
	return appendNew(slices.Clone(m.unsealed), m.adminHashes)
}

// missingSeals returns the seals to store so that each of this node's admin tokens alone opens all its secrets.
func (m *machine) missingSeals() (missing []seal) {
	m.mutex.RLock()
	defer m.mutex.RUnlock()
	secrets := m.unsealed
	if len(secrets) == 0 {
		secrets = appendNew(nil, m.adminHashes)
	}
	for _, adminHash := range m.adminHashes {
		if m.findSeal(sealID(adminHash)).Count < len(secrets) {
			missing = append(missing, newSeal(adminHash, secrets))
		}
	}
	return missing
}

// mayHaveKeys reports whether someone may hold SQS keys that should outlive the admin token. The last release stored
// no seal when it gave out keys, so any issued token may have some.
func (m *machine) mayHaveKeys() bool {
	m.mutex.RLock()
	defer m.mutex.RUnlock()
	return len(m.tokens) > 0 || len(m.seals) > 0
}
