// Package rpc is the form in which Raft's requests and answers travel between nodes.
package rpc

import (
	"encoding/binary"
	"fmt"
	"io"

	hashicorp "github.com/hashicorp/raft"

	"github.com/busq/busq/log/pack"
	"github.com/busq/busq/raft/internal/membership"
)

// maxMessageBytes holds maxAppendBytes and then the largest entry.
const maxMessageBytes = 64 << 20

type Kind uint8

// The numbers are sent between nodes.
const (
	KindAppend Kind = iota + 1
	KindVote
	KindPreVote
	KindCampaign
	KindSnapshot
	KindAnswer
	KindProgress // the answer is still to come
)

// A Message is any of Raft's requests, or the answer to one. They have so much in
// common that one record serves. The sender is known from the connection.
type Message struct {
	Kind Kind
	Term uint64
	// Index and IndexTerm name the entry before an append, a candidate's or a
	// follower's last, or a snapshot's.
	Index, IndexTerm uint64
	Commit           uint64
	Entries          []*hashicorp.Log
	// KnownIndex is how much of the committed log the sender has seen the receiver hold.
	KnownIndex uint64
	// OK is an answer's success or grant, or says that a vote is for a transfer.
	OK bool
	// Proceed asks the leader to retry a refused append at once, or to send the snapshot that it offered.
	Proceed bool
	// WantsProgress says that the sender of a snapshot reads KindProgress.
	WantsProgress bool
}

func (m *Message) Fields(c *pack.Codec) {
	pack.Uint(c, &m.Kind)
	pack.Uint(c, &m.Term)
	pack.Uint(c, &m.Index)
	pack.Uint(c, &m.IndexTerm)
	pack.Uint(c, &m.Commit)
	pack.Uint(c, &m.KnownIndex)
	pack.List(c, &m.Entries, func(c *pack.Codec, entry **hashicorp.Log) {
		if c.Reading() {
			*entry = new(hashicorp.Log)
		}
		pack.Uint(c, &(*entry).Index)
		pack.Uint(c, &(*entry).Term)
		pack.Uint(c, &(*entry).Type)
		pack.Bytes(c, &(*entry).Data)
		pack.Bytes(c, &(*entry).Extensions)
	})
	pack.Bool(c, &m.OK)
	pack.Bool(c, &m.Proceed)
	if c.Since(2, m.WantsProgress) {
		pack.Bool(c, &m.WantsProgress)
	}
}

// Request is the library's form of a message from a node.
func (m *Message) Request(from membership.ID) any {
	header := hashicorp.RPCHeader{ProtocolVersion: hashicorp.ProtocolVersionMax, ID: []byte(from), Addr: []byte(from)}
	switch m.Kind {
	case KindAppend:
		return &hashicorp.AppendEntriesRequest{
			RPCHeader: header, Term: m.Term, PrevLogEntry: m.Index, PrevLogTerm: m.IndexTerm,
			Entries: m.Entries, LeaderCommitIndex: m.Commit,
		}
	case KindVote:
		return &hashicorp.RequestVoteRequest{
			RPCHeader: header, Term: m.Term, LastLogIndex: m.Index, LastLogTerm: m.IndexTerm, LeadershipTransfer: m.OK,
		}
	case KindPreVote:
		return &hashicorp.RequestPreVoteRequest{RPCHeader: header, Term: m.Term, LastLogIndex: m.Index, LastLogTerm: m.IndexTerm}
	case KindCampaign:
		return &hashicorp.TimeoutNowRequest{RPCHeader: header}
	case KindSnapshot:
		return &hashicorp.InstallSnapshotRequest{
			RPCHeader: header, SnapshotVersion: hashicorp.SnapshotVersionMax, Term: m.Term, LastLogIndex: m.Index, LastLogTerm: m.IndexTerm,
		}
	default:
		return nil
	}
}

func AnswerOf(response any) Message {
	switch r := response.(type) {
	case *hashicorp.AppendEntriesResponse:
		return Message{Kind: KindAnswer, Term: r.Term, Index: r.LastLog, OK: r.Success, Proceed: r.NoRetryBackoff}
	case *hashicorp.RequestVoteResponse:
		return Message{Kind: KindAnswer, Term: r.Term, OK: r.Granted}
	case *hashicorp.RequestPreVoteResponse:
		return Message{Kind: KindAnswer, Term: r.Term, OK: r.Granted}
	case *hashicorp.InstallSnapshotResponse:
		return Message{Kind: KindAnswer, Term: r.Term, OK: r.Success}
	default:
		return Message{Kind: KindAnswer}
	}
}

// A Stream carries messages, each after its length.
type Stream struct {
	io.ReadWriter
	pieces pack.Pieces
	out    []byte
	length [4]byte
}

// gatheredBytes is how much of a message is gathered for one write. Most of a larger piece is written from where it lies.
const gatheredBytes = 64 << 10

func (w *Stream) Send(m *Message) error {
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
			w.out = w.out[:0]
			piece = piece[whole:]
		}
		w.out = append(w.out, piece...)
	}
	_, err := w.Write(w.out)
	return err
}

// Receive gives each message memory of its own, since the log keeps its entries.
func (w *Stream) Receive() (m Message, err error) {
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
