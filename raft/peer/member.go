package peer

import (
	"context"
	"errors"
	"time"
)

const (
	minRedial = 2 * time.Millisecond
	maxRedial = 200 * time.Millisecond
	// refusedRedial is longer, because a refusal costs both ends a handshake.
	refusedRedial = 500 * time.Millisecond
)

// A member is a peer that the mesh dials whenever it has no link to it.
type member struct {
	target   Target
	stop     context.CancelFunc
	lostLink bool // since it was last reported gone; guarded by Mesh.mu
}

// SetMembers says whom to dial; this node's own name is skipped. A link to a
// peer that is dropped, or that is now wanted in another incarnation, is closed.
// Who may dial us is for Config.Vet to say.
func (m *Mesh) SetMembers(targets []Target) {
	wanted := map[string]Target{}
	for _, target := range targets {
		wanted[target.Name] = target
	}
	delete(wanted, m.endpoint.config.Identity().Name)

	m.mu.Lock()
	defer m.mu.Unlock()
	for name, old := range m.members {
		target, stays := wanted[name]
		if target == old.target {
			delete(wanted, name)
			continue
		}
		old.stop()
		delete(m.members, name)
		if l := m.links[name]; l != nil && !stays {
			l.conn.Close()
		}
	}
	for name, target := range wanted {
		if l := m.links[name]; l != nil && target.Incarnation != "" && target.Incarnation != l.conn.remote.Incarnation {
			l.conn.Close()
		}
		ctx, stop := context.WithCancel(m.endpoint.ctx)
		added := &member{target: target, stop: stop}
		m.members[name] = added
		m.endpoint.spawn(func() { m.keepLinked(ctx, added) })
	}
}

// OnGone sets a function that is called, once per outage, when a member's link
// has ended and its address refuses connections. That is good evidence that its
// process is dead, long before silence would show it.
func (m *Mesh) OnGone(gone func(peer string)) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.gone = gone
}

func (m *Mesh) keepLinked(ctx context.Context, peer *member) {
	for _, ready := range []chan struct{}{m.endpoint.started, m.attached} {
		select {
		case <-ready:
		case <-ctx.Done():
			return
		}
	}
	for wait := minRedial; sleep(ctx, wait); {
		if l := m.link(peer.target.Name); l != nil {
			select {
			case <-l.done:
			case <-ctx.Done():
			}
			wait = minRedial
			continue
		}
		wait = min(2*wait, maxRedial)
		conn, err := m.endpoint.Dial(ctx, m.channel, peer.target)
		if _, refused := errors.AsType[*RefusedError](err); refused {
			wait = refusedRedial
		} else if Gone(err) {
			m.reportGone(peer)
		} else if err == nil && m.runLink(conn) {
			wait = minRedial
		}
	}
}

func (m *Mesh) reportGone(peer *member) {
	m.mu.Lock()
	gone := m.gone
	newlyGone := peer.lostLink && m.links[peer.target.Name] == nil
	peer.lostLink = false
	m.mu.Unlock()
	if newlyGone && gone != nil {
		gone(peer.target.Name)
	}
}
