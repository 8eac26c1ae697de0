package queue

import (
	"sync"
	"sync/atomic"

	"github.com/busq/busq/bus"
	"github.com/busq/busq/queue/state"
)

const (
	// maxUnannouncedBytes bounds the messages that one project has waiting to be announced. Subscribers miss any more.
	maxUnannouncedBytes = 32 << 20
	// announcementBytes is what a waiting message takes beside its payload and meta.
	announcementBytes = 128
)

// An announcer tells subscribers of pushes, in order within a project. Each project that has something waiting has a
// goroutine, so that its subscribers delay neither the log nor other projects' subscribers.
type announcer struct {
	send func(project string, pushed []bus.Pushed)
	// dropped counts the messages for which there was no room.
	dropped atomic.Uint64

	mutex    sync.Mutex
	projects map[string]*unannounced
}

func newAnnouncer(send func(project string, pushed []bus.Pushed)) *announcer {
	return &announcer{send: send, projects: map[string]*unannounced{}}
}

// unannounced is one project's backlog of announcements.
type unannounced struct {
	waiting []state.Announcement
	// bytes is the size of the waiting announcements, and of those that are being sent.
	bytes int
}

func announcedBytes(announcement *state.Announcement) (bytes int) {
	for _, content := range announcement.Contents {
		bytes += len(content.Payload) + len(content.Meta) + announcementBytes
	}
	return bytes
}

// enqueue has an announcement sent soon. It returns false if the project's backlog has no room for it.
func (a *announcer) enqueue(project string, announcement state.Announcement) bool {
	a.mutex.Lock()
	defer a.mutex.Unlock()
	backlog := a.projects[project]
	if backlog == nil {
		backlog = new(unannounced)
		a.projects[project] = backlog
		go a.drain(project, backlog)
	}
	if backlog.bytes > maxUnannouncedBytes {
		a.dropped.Add(uint64(len(announcement.Contents)))
		return false
	}
	backlog.waiting = append(backlog.waiting, announcement)
	backlog.bytes += announcedBytes(&announcement)
	return true
}

// drain sends a project's announcements until none is left. All that have gathered go as one batch, which wakes each
// subscriber once.
func (a *announcer) drain(project string, backlog *unannounced) {
	sentBytes := 0
	for {
		a.mutex.Lock()
		batch := backlog.waiting
		backlog.waiting = nil
		backlog.bytes -= sentBytes
		if len(batch) == 0 {
			delete(a.projects, project)
			a.mutex.Unlock()
			return
		}
		sentBytes = backlog.bytes
		a.mutex.Unlock()

		var pushed []bus.Pushed
		for i := range batch {
			pushed = appendPushed(pushed, &batch[i])
		}
		a.send(project, pushed)
	}
}

// appendPushed appends an announcement's messages in the form that the bus takes.
func appendPushed(pushed []bus.Pushed, a *state.Announcement) []bus.Pushed {
	for i, id := range a.IDs() {
		content := &a.Contents[i]
		entity, priority := a.Rank(i)
		pushed = append(pushed, bus.Pushed{
			ID: id, Subject: a.Subject, Origin: content.Origin, Entity: entity, Priority: priority,
			Payload: content.Payload, Meta: content.Meta, Hops: content.Hops, Binary: content.Binary,
			Retained: a.Retained, Order: a.Order(i), Removed: a.Removed, By: content.By,
		})
	}
	return pushed
}
