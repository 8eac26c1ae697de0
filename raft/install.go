package raft

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"sync"
	"sync/atomic"
	"time"

	hashicorp "github.com/hashicorp/raft"

	"github.com/busq/busq/log"
)

const (
	// progressInterval is how often a node that is busy with a snapshot tells the sender so.
	progressInterval = time.Second
	// While a snapshot arrives, the disk is looked at after each spaceCheckBytes. It is short of room within
	// stagingMarginBytes of the minimum, which covers what Pebble has yet to write, or an eighth of a small disk.
	spaceCheckBytes    = 1 << 20
	stagingMarginBytes = 128 << 20
)

// A receiver takes one snapshot at a time.
type receiver struct {
	receiving atomic.Bool
	// staged belongs to whoever takes it: Restore, or the connection if Raft declines.
	staged atomic.Pointer[log.Staged]
}

func (t *transport) receiveSnapshot(w *wire, offer *message, from nodeID) (message, error) {
	n := t.node
	if !t.receiver.receiving.CompareAndSwap(false, true) {
		return message{}, errors.New("another snapshot is arriving")
	}
	defer t.receiver.receiving.Store(false)
	if term := n.store.Vote().Term; offer.term < term || n.store.holds(offer.index, offer.indexTerm) {
		return message{kind: kindAnswer, term: term, yes: offer.term >= term}, n.store.synced()
	}
	if err := w.send(&message{kind: kindAnswer, again: true}); err != nil {
		return message{}, err
	}
	arriving := &arrival{node: n, from: w}
	if offer.patient {
		defer arriving.reportProgress(w)()
	}
	answer, err := t.install(arriving, offer, from)
	switch {
	case answer.yes:
		n.config.Logger.Info("installed a snapshot", "peer", from.name(), "index", offer.index)
	case arriving.droppedState:
		n.fail(fmt.Errorf("this node dropped its state to make room for a snapshot, which then failed (%w); it will rebuild when it is started again", err))
	default:
		n.config.Logger.Warn("a snapshot was not installed", "peer", from.name(), "error", err)
	}
	return answer, err
}

func (t *transport) install(archive io.Reader, offer *message, from nodeID) (message, error) {
	staged, err := t.node.folder.Stage(archive)
	if err != nil {
		return message{}, err
	}
	t.receiver.staged.Store(staged)
	defer func() {
		if declined := t.receiver.staged.Swap(nil); declined != nil {
			declined.Discard()
		}
	}()
	members, err := readRoster(staged.Reader())
	if err != nil {
		return message{}, err
	}
	request := offer.request(from).(*hashicorp.InstallSnapshotRequest)
	request.Configuration, request.ConfigurationIndex = hashicorp.EncodeConfiguration(hashicorp.Configuration{Servers: members.servers}), members.index
	return t.deliver(request, new(bytes.Reader))
}

// An arrival reads a snapshot, and makes room for it on the disk as it comes.
type arrival struct {
	node *Node
	from io.Reader
	// waiting means that the next step is the sender's.
	waiting      atomic.Bool
	unchecked    int
	droppedState bool
}

func (a *arrival) Read(data []byte) (int, error) {
	if a.unchecked >= spaceCheckBytes {
		if err := a.makeRoom(); err != nil {
			return 0, err
		}
		a.unchecked = 0
	}
	a.waiting.Store(true)
	defer a.waiting.Store(false)
	n, err := a.from.Read(data)
	a.unchecked += n
	return n, err
}

// makeRoom gives up the old state if the disk cannot hold two. That loses nothing: the snapshot is committed and this
// node lacks it, so a majority without this node holds all of it.
func (a *arrival) makeRoom() error {
	n := a.node
	for {
		used, free, err := n.folder.Space()
		if err != nil || free >= n.config.MinFreeDisk+min(stagingMarginBytes, (used+free)/8) {
			return nil
		}
		if !a.droppedState && n.Applied() > 0 {
			n.config.Logger.Warn("the disk cannot hold two copies of the state, so the old one goes before the new one is whole")
			a.droppedState, err = true, n.fsm.dropState()
		} else if found, failure := n.folder.DropDamaged(); found {
			n.config.Logger.Warn("the damaged data that was set aside has been removed, to make room for a snapshot")
			err = failure
		} else if free < n.config.MinFreeDisk {
			return fmt.Errorf("the state does not fit on this disk, which has %d bytes free; give it more space", free)
		} else {
			return nil
		}
		if err != nil {
			return err
		}
	}
}

// reportProgress keeps the link from looking idle while this node, and not the sender, is what the snapshot waits for.
func (a *arrival) reportProgress(w *wire) (stop func()) {
	ctx, cancel := context.WithCancel(a.node.ctx)
	var reporting sync.WaitGroup
	reporting.Go(func() {
		for pause(ctx, progressInterval) && (a.waiting.Load() || w.send(&message{kind: kindProgress}) == nil) {
		}
	})
	return func() {
		cancel()
		reporting.Wait()
	}
}

func (f *fsm) dropState() error {
	f.writing.Lock()
	defer f.writing.Unlock()
	f.dropped = true
	f.verifying.close()
	return f.node.folder.DropState()
}
