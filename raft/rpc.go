package raft

import (
	"encoding/binary"
	"fmt"
	"io"

	hashicorp "github.com/hashicorp/raft"

	"github.com/busq/busq/log/pack"
)

// maxMessageBytes holds maxAppendBytes and then the largest entry.
const maxMessageBytes = 64 << 20

type messageKind uint8

// The numbers are sent between nodes.
const (
	kindAppend messageKind = iota + 1
	kindVote
	kindPreVote
	kindCampaign
	kindSnapshot
	kindAnswer
	kindProgress // the answer is still to come
)

// A message is any of Raft's requests, or the answer to one. They have so much in
// common that one record serves. The sender is known from the connection.
type message struct {
	kind messageKind
	term uint64
	// index and indexTerm name the entry before an append, a candidate's or a
	// follower's last, or a snapshot's.
	index, indexTerm uint64
	commit           uint64
	entries          []*hashicorp.Log
	// knownIndex is how much of the committed log the sender has seen the receiver hold.
	knownIndex uint64
	// ok is an answer's success or grant, or says that a vote is for a transfer.
	ok bool
	// proceed asks the leader to go on at once after a no.
	proceed bool
	// wantsProgress says that the sender of a snapshot reads kindProgress.
	wantsProgress bool
}

func (m *message) Fields(c *pack.Codec) {
	pack.Uint(c, &m.kind)
	pack.Uint(c, &m.term)
	pack.Uint(c, &m.index)
	pack.Uint(c, &m.indexTerm)
	pack.Uint(c, &m.commit)
	pack.Uint(c, &m.knownIndex)
	pack.List(c, &m.entries, func(c *pack.Codec, entry **hashicorp.Log) {
		if c.Reading() {
			*entry = new(hashicorp.Log)
		}
		pack.Uint(c, &(*entry).Index)
		pack.Uint(c, &(*entry).Term)
		pack.Uint(c, &(*entry).Type)
		pack.Bytes(c, &(*entry).Data)
		pack.Bytes(c, &(*entry).Extensions)
	})
	pack.Bool(c, &m.ok)
	pack.Bool(c, &m.proceed)
	if c.Since(2, m.wantsProgress) {
		pack.Bool(c, &m.wantsProgress)
	}
}

// request is the library's form of a message from a node.
func (m *message) request(from nodeID) any {
	header := hashicorp.RPCHeader{ProtocolVersion: hashicorp.ProtocolVersionMax, ID: []byte(from), Addr: []byte(from)}
	switch m.kind {
	case kindAppend:
		return &hashicorp.AppendEntriesRequest{
			RPCHeader: header, Term: m.term, PrevLogEntry: m.index, PrevLogTerm: m.indexTerm, Entries: m.entries, LeaderCommitIndex: m.commit,
		}
	case kindVote:
		return &hashicorp.RequestVoteRequest{RPCHeader: header, Term: m.term, LastLogIndex: m.index, LastLogTerm: m.indexTerm, LeadershipTransfer: m.ok}
	case kindPreVote:
		return &hashicorp.RequestPreVoteRequest{RPCHeader: header, Term: m.term, LastLogIndex: m.index, LastLogTerm: m.indexTerm}
	case kindCampaign:
		return &hashicorp.TimeoutNowRequest{RPCHeader: header}
	case kindSnapshot:
		return &hashicorp.InstallSnapshotRequest{
			RPCHeader: header, SnapshotVersion: hashicorp.SnapshotVersionMax, Term: m.term, LastLogIndex: m.index, LastLogTerm: m.indexTerm,
		}
	default:
		return nil
	}
}

func answerOf(response any) message {
	switch r := response.(type) {
	case *hashicorp.AppendEntriesResponse:
		return message{kind: kindAnswer, term: r.Term, index: r.LastLog, ok: r.Success, proceed: r.NoRetryBackoff}
	case *hashicorp.RequestVoteResponse:
		return message{kind: kindAnswer, term: r.Term, ok: r.Granted}
	case *hashicorp.RequestPreVoteResponse:
		return message{kind: kindAnswer, term: r.Term, ok: r.Granted}
	case *hashicorp.InstallSnapshotResponse:
		return message{kind: kindAnswer, term: r.Term, ok: r.Success}
	default:
		return message{kind: kindAnswer}
	}
}

// A stream carries messages, each after its length.
type stream struct {
	io.ReadWriter
	pieces pack.Pieces
	out    []byte
	length [4]byte
}

// gatheredBytes is how much of a message is gathered for one write. Most of a larger piece is written from where it lies.
const gatheredBytes = 64 << 10

func (w *stream) send(m *message) error {
	defer w.pieces.Reset()
	w.pieces.Encode(m)
	w.out = binary.BigEndian.AppendUint32(w.out[:0], uint32(w.pieces.Len()))
	for piece := range w.pieces.All {
		if room := gatheredBytes - len(w.out); len(piece) > room {
			w.out = append(w.out, piece[:room]...)
			if _, err := w.Write(w.out); err != nil {
				return err
			}
			// The rest of its last write waits for what follows it.
			whole := room + (len(piece)-room)/gatheredBytes*gatheredBytes
			if _, err := w.Write(piece[room:whole]); err != nil {
				return err
			}
			w.out, piece = w.out[:0], piece[whole:]
		}
		w.out = append(w.out, piece...)
	}
	_, err := w.Write(w.out)
	return err
}

// receive gives each message memory of its own, since the log keeps its entries.
func (w *stream) receive() (m message, err error) {
	if _, err := io.ReadFull(w, w.length[:]); err != nil {
		return m, err
	}
	length := binary.BigEndian.Uint32(w.length[:])
	if length > maxMessageBytes {
		return m, fmt.Errorf("a message of %d bytes; the limit is %d", length, maxMessageBytes)
	}
	data := make([]byte, length)
	if _, err := io.ReadFull(w, data); err != nil {
		return m, err
	}
	err = pack.Decode(data, &m)
	return m, err
}
