package auth

import (
	"bytes"
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"
	"sync"

	"github.com/busq/busq/log"
	"github.com/busq/busq/log/pack"
	"github.com/busq/busq/log/problem"
	"github.com/busq/busq/raft"
)

const (
	// tokenPrefix and a token's id make its key in the state.
	tokenPrefix = 'a'
	// maxTokensPerProject bounds memory, and the work of one revocation.
	maxTokensPerProject = 100_000
	// idHashBytes is how much of a token's hash ends its id, to tell apart the tokens that one log entry makes.
	idHashBytes = 6
)

// A command does one of four things: it stores seals, makes a rotation, revokes the token whose id is Revoke, or else
// issues Token.
type command struct {
	Revoke string
	Token  record
	// Lifetime is in milliseconds. Zero is as long as the issuer lives.
	Lifetime int64
	seals    []seal
	rotation *rotation
}

func (c *command) Fields(codec *pack.Codec) {
	pack.String(codec, &c.Revoke)
	c.Token.Fields(codec)
	pack.Int(codec, &c.Lifetime)
	if codec.Since(3, len(c.seals) > 0 || c.rotation != nil) {
		pack.Records(codec, &c.seals)
		rotates := c.rotation != nil
		pack.Bool(codec, &rotates)
		if rotates {
			c.rotation = cmp.Or(c.rotation, new(rotation))
			c.rotation.Fields(codec)
		}
	}
}

// Repeatable is true for an issue, because a repeat finds the token of the first attempt by its hash.
func (c command) Repeatable() bool { return c.Revoke == "" }

// An outcome is the token that a command issued or revoked, and the index of the log entry that did so.
type outcome struct {
	Grant   Grant
	Index   uint64
	refusal error
	// box is the encrypted secret that answers a repeated rotation.
	box []byte
}

// A machine mirrors the stored tokens in memory.
type machine struct {
	now func() int64
	// flush asks for the state to be written to disk.
	flush func()
	// adminHashes has the hashes of this node's admin tokens.
	adminHashes []digest

	// Only the goroutine that applies uses the next three fields. No token expires before firstExpiry.
	firstExpiry int64
	// mustFlush means that a token was revoked or rotated since the last commit.
	mustFlush  bool
	perProject map[string]int

	mutex  sync.RWMutex
	byHash map[digest]*Token
	// tokens is sorted by id, which is oldest first.
	tokens []*identity
	// seals has the stored seals, oldest first, and unsealed the secrets in those that this node can open.
	seals    []seal
	unsealed []digest
}

func storedKey(id string) []byte { return append([]byte{tokenPrefix}, id...) }

// Open loads the stored tokens. It keeps the values that it already has for them, so that their polls and streams
// go on when the node installs a snapshot.
func (m *machine) Open(stored log.Reader) error {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	earlier := map[string]*identity{}
	for _, t := range m.tokens {
		earlier[t.ID] = t
	}
	m.byHash = map[digest]*Token{}
	m.tokens = nil
	m.perProject = map[string]int{}
	m.firstExpiry = math.MaxInt64
	it := stored.Range([]byte{tokenPrefix}, []byte{tokenPrefix + 1})
	defer it.Close()
	for ok := it.First(); ok; ok = it.Next() {
		var r record
		if err := pack.Decode(bytes.Clone(it.Value()), &r); err != nil {
			return err
		}
		t := earlier[r.ID]
		if t == nil {
			t = newIdentity(r.Grant, m.now)
		}
		delete(earlier, r.ID)
		m.add(t, r)
	}
	for _, t := range earlier {
		t.life.end(errRevoked)
	}
	return m.loadSeals(stored)
}

func (m *machine) Apply(tx *log.Tx, entry raft.Entry, encoded []byte) (any, error) {
	var c command
	if err := pack.Decode(bytes.Clone(encoded), &c); err != nil {
		return nil, err
	}
	m.mutex.Lock()
	defer m.mutex.Unlock()
	if m.firstExpiry <= entry.Time {
		m.remove(tx, errExpired, func(t *identity) bool { return t.expiredAt(entry.Time) })
	}
	if len(c.seals) > 0 {
		return outcome{Index: entry.Index}, m.storeSeals(tx, entry.Index, c.seals)
	}
	if c.rotation != nil {
		return m.rotate(tx, entry, c.rotation), nil
	}
	if c.Revoke != "" {
		return m.revoke(tx, entry, c.Revoke), nil
	}
	return m.issue(tx, entry, &c), nil
}

func (*machine) Flush(*log.Tx) {}

// Committed flushes a revocation or a rotation, so that a node that restarts while cut off
// from the leader still knows of it.
func (m *machine) Committed() {
	if m.mustFlush {
		m.mustFlush = false
		m.flush()
	}
}

func (m *machine) issue(tx *log.Tx, entry raft.Entry, c *command) outcome {
	r := c.Token
	hash := digestOf(r.Hash)
	if t := m.byHash[hash]; t != nil {
		return outcome{Grant: t.Grant, Index: t.index}
	}
	if r.IssuedBy != rootID {
		issuer := m.find(r.IssuedBy)
		if issuer == nil {
			return outcome{refusal: errRevoked}
		}
		r.ExpiresAt = issuer.ExpiresAt
	}
	if m.perProject[r.Project] >= maxTokensPerProject {
		return outcome{refusal: problem.Refuse(problem.CodeForbidden,
			"project %q has %d tokens, which is the most; revoke some, and give new ones an expiry", r.Project,
			maxTokensPerProject)}
	}
	if end := entry.Time + c.Lifetime; c.Lifetime > 0 && !r.expiredAt(end) {
		r.ExpiresAt = end
	}
	r.ID = fmt.Sprintf("%012x%x", entry.Index, hash[:idHashBytes])
	r.Index = entry.Index
	r.IssuedAt = entry.Time
	tx.Set(storedKey(r.ID), pack.Encode(&r))
	m.add(newIdentity(r.Grant, m.now), r)
	return outcome{Grant: r.Grant, Index: r.Index}
}

func (m *machine) revoke(tx *log.Tx, entry raft.Entry, id string) outcome {
	target := m.find(id)
	if target == nil {
		return outcome{refusal: errNoSuchToken}
	}
	family := m.family(id)
	m.remove(tx, errRevoked, func(t *identity) bool { return family[t.ID] })
	m.mustFlush = true
	return outcome{Grant: target.Grant, Index: entry.Index}
}

// family returns the ids of a token and of all that it issued, directly or through others.
func (m *machine) family(id string) map[string]bool {
	family := map[string]bool{id: true}
	for size := 0; size < len(family); {
		size = len(family)
		for _, t := range m.tokens {
			if family[t.IssuedBy] {
				family[t.ID] = true
			}
		}
	}
	return family
}

func (m *machine) add(t *identity, r record) {
	i, _ := m.search(t.ID)
	m.tokens = slices.Insert(m.tokens, i, t)
	m.setSecrets(t, r)
	m.perProject[t.Project]++
	m.noteExpiry(t)
}

// setSecrets gives a token the secrets in its record. It keeps the Token values of those that the token has already, and
// ends the ones that the record lacks.
func (m *machine) setSecrets(t *identity, r record) {
	earlier := map[digest]*Token{}
	for _, proof := range t.proofs {
		earlier[proof.hash] = proof
	}
	t.secrets = r.secrets()
	t.proofs = nil
	for _, secret := range t.secrets {
		proof := earlier[digestOf(secret.hash)]
		if proof == nil {
			proof = t.newProof(secret)
		}
		delete(earlier, proof.hash)
		proof.secretLife.endAt(secret.endsAt)
		if secret.endedAt(r.rotatedAt) { // This node's clock may be a little behind the leader's.
			proof.secretLife.end(errRotated)
		}
		t.proofs = append(t.proofs, proof)
		m.byHash[proof.hash] = proof
	}
	for hash, proof := range earlier {
		delete(m.byHash, hash)
		proof.secretLife.end(errRotated)
	}
}

// remove deletes the chosen tokens, and ends their contexts with cause.
func (m *machine) remove(tx *log.Tx, cause error, chosen func(*identity) bool) {
	m.firstExpiry = math.MaxInt64
	m.tokens = slices.DeleteFunc(m.tokens, func(t *identity) bool {
		if !chosen(t) {
			m.noteExpiry(t)
			return false
		}
		tx.Delete(storedKey(t.ID))
		for _, proof := range t.proofs {
			delete(m.byHash, proof.hash)
		}
		m.perProject[t.Project]--
		if m.perProject[t.Project] == 0 {
			delete(m.perProject, t.Project)
		}
		t.life.end(cause)
		return true
	})
}

func (m *machine) noteExpiry(t *identity) {
	if t.ExpiresAt != 0 {
		m.firstExpiry = min(m.firstExpiry, t.ExpiresAt)
	}
}

func (m *machine) search(id string) (int, bool) {
	return slices.BinarySearchFunc(m.tokens, id, func(t *identity, id string) int { return strings.Compare(t.ID, id) })
}

func (m *machine) find(id string) *identity {
	if i, found := m.search(id); found {
		return m.tokens[i]
	}
	return nil
}

// withID returns a token as its newest secret proves it, or nil.
func (m *machine) withID(id string) *Token {
	m.mutex.RLock()
	defer m.mutex.RUnlock()
	t := m.find(id)
	if t == nil {
		return nil
	}
	return t.newest()
}

// proofsOf returns a Token for each of a token's secrets, oldest first. Some may have ended.
func (m *machine) proofsOf(t *Token) []*Token {
	m.mutex.RLock()
	defer m.mutex.RUnlock()
	return t.proofs
}

func (m *machine) withHash(hash digest) *Token {
	m.mutex.RLock()
	defer m.mutex.RUnlock()
	return m.byHash[hash]
}

func (m *machine) count() int {
	m.mutex.RLock()
	defer m.mutex.RUnlock()
	return len(m.tokens)
}

// page returns up to limit of the tokens that wanted accepts, starting after an id.
func (m *machine) page(after string, limit int, wanted func(*identity) bool) (page Page) {
	m.mutex.RLock()
	defer m.mutex.RUnlock()
	start, found := m.search(after)
	if found {
		start++
	}
	for _, t := range m.tokens[start:] {
		if !wanted(t) {
			continue
		}
		if len(page.Tokens) == limit {
			page.Next = page.Tokens[limit-1].ID
			break
		}
		page.Tokens = append(page.Tokens, t.Grant)
	}
	return page
}
