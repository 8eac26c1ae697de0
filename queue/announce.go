package queue

import (
	"sync"
	"sync/atomic"

	"github.com/busq/busq/bus"
	"github.com/busq/busq/queue/state"
)

const (
	// maxUnannouncedBytes bounds what one project has waiting to be announced. Past it, subscribers go without.
	maxUnannouncedBytes = 32 << 20
	// announcementBytes is what a message takes there beside its content.
	announcementBytes = 128
)

// An announcer tells subscribers of pushes, in order within a project. Each project that has something waiting
// has a goroutine, so that its subscribers delay neither the log nor other projects' subscribers.
type announcer struct {
	send    func(project string, pushed []bus.Pushed)
	dropped atomic.Uint64

	mutex    sync.Mutex
	projects map[string]*unannounced
}

func newAnnouncer(send func(project string, pushed []bus.Pushed)) *announcer {
	return &announcer{send: send, projects: map[string]*unannounced{}}
}

type unannounced struct {
	waiting []state.Announcement
	bytes   int
}

func announcedBytes(announcement *state.Announcement) (bytes int) {
	for _, content := range announcement.Contents {
		bytes += len(content.Payload) + len(content.Meta) + announcementBytes
	}
	return bytes
}

// enqueue is false if there is no room.
func (a *announcer) enqueue(project string, announcement state.Announcement) bool {
	a.mutex.Lock()
	defer a.mutex.Unlock()
	u := a.projects[project]
	if u == nil {
		u = new(unannounced)
		a.projects[project] = u
		go a.announce(project, u)
	}
	if u.bytes > maxUnannouncedBytes {
		a.dropped.Add(uint64(len(announcement.Contents)))
		return false
	}
	u.waiting, u.bytes = append(u.waiting, announcement), u.bytes+announcedBytes(&announcement)
	return true
}

// announce sends all that has gathered as one batch, which wakes each subscriber once.
func (a *announcer) announce(project string, u *unannounced) {
	for bytes := 0; ; {
		a.mutex.Lock()
		batch := u.waiting
		if u.waiting, u.bytes = nil, u.bytes-bytes; len(batch) == 0 {
			delete(a.projects, project)
			a.mutex.Unlock()
			return
		}
		bytes = u.bytes
		a.mutex.Unlock()

		var pushed []bus.Pushed
		for i := range batch {
			pushed = appendPushed(pushed, &batch[i])
		}
		a.send(project, pushed)
	}
}

func appendPushed(pushed []bus.Pushed, a *state.Announcement) []bus.Pushed {
	for i, id := range a.IDs() {
		content := &a.Contents[i]
		entity, priority := a.Rank(i)
		pushed = append(pushed, bus.Pushed{
			ID: id, Subject: a.Subject, Payload: content.Payload, Meta: content.Meta, Hops: content.Hops, Binary: content.Binary,
			Origin: content.Origin, Entity: entity, Priority: priority, Retained: a.Retained, Order: a.Order(i),
		})
	}
	return pushed
}
