package bus

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/busq/busq/log/limits"
)

const (
	// A page of values ends at either of these sizes.
	maxPageValues = 1000
	maxPageBytes  = 1 << 20
	// A page leaves the cache after pageLifetime, or earlier if the cache holds more than maxCachedPageBytes.
	pageLifetime       = 5 * time.Second
	maxCachedPageBytes = 32 << 20
	// pageOverheadBytes is what a cached page takes beside its values.
	pageOverheadBytes = 1 << 10
	// Before a page is read again for newer subscriptions, they wait restFactor times as long as the last read took, up
	// to maxRest. That gathers more of them behind one read, and leaves most of a core to other work.
	restFactor = 3
	maxRest    = 250 * time.Millisecond
)

// A valuePage is a stretch of the stored values under one pattern, encoded for delivery. It never changes.
type valuePage struct {
	// values has those that come after start, up to and including end. more is false if none can come after end.
	values     []*bufferedMessage
	start, end ValuePosition
	more       bool
	// serial was taken from the cache's counter before the page was read.
	serial uint64

	set     *pageSet
	bytes   int
	expires time.Time
}

// continues reports whether the page has the values that come next after a position.
func (p *valuePage) continues(position ValuePosition) bool {
	return !position.before(&p.start) && (position.before(&p.end) || !p.more)
}

type pageSetName struct{ project, pattern string }

// A pageSet is the cached pages of one pattern.
type pageSet struct {
	name pageSetName
	// reading holds an element while a caller reads a page. Only that caller uses restUntil.
	reading   chan struct{}
	restUntil time.Time
	// The cache's lock guards these. pages is sorted by age, oldest first, and users counts the calls of get in progress.
	pages []*valuePage
	users int
}

// A pageCache lets subscriptions that start together share one read of the stored values, and one copy in memory.
// The zero value is empty.
type pageCache struct {
	serials atomic.Uint64

	mu   sync.Mutex
	sets map[pageSetName]*pageSet
	// byAge has the pages of all sets, oldest first.
	byAge []*valuePage
	bytes int
}

// nextSerial returns a number that is above the serial of every page whose reading has begun, and below all later ones.
func (c *pageCache) nextSerial() uint64 { return c.serials.Add(1) }

// get returns a page that continues from a position, and whose serial is at least minSerial.
func (c *pageCache) get(
	ctx context.Context, source ValueSource, name pageSetName, position ValuePosition, minSerial uint64,
) (*valuePage, error) {
	set := c.openSet(name)
	defer c.closeSet(set)
	if page := c.newest(set, position); page != nil && page.serial >= minSerial {
		return page, nil
	}
	select {
	case set.reading <- struct{}{}:
		defer func() { <-set.reading }()
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
	// The caller that was reading may have read what this one needs.
	if page := c.newest(set, position); page != nil {
		if page.serial >= minSerial {
			return page, nil
		}
		time.Sleep(time.Until(set.restUntil))
	}

	began := time.Now()
	page := &valuePage{start: position, serial: c.nextSerial(), set: set, bytes: pageOverheadBytes}
	if err := page.read(ctx, source); err != nil {
		return nil, err
	}
	set.restUntil = time.Now().Add(min(restFactor*time.Since(began), maxRest))
	c.add(page)
	return page, nil
}

func (p *valuePage) read(ctx context.Context, source ValueSource) (err error) {
	project := p.set.name.project
	bytesRead := 0
	p.end, p.more, err = source.ReadValues(ctx, project, p.set.name.pattern, p.start,
		func(value Pushed, pushedAt time.Time) bool {
			m := value.message()
			fields := append(m.encode(sharedFieldsAt(project, pushedAt, 0)), `,"retained":true`...)
			p.values = append(p.values, &bufferedMessage{fields: fields, value: value.position()})
			p.bytes += cap(fields) + messageOverheadBytes
			// A payload that is too large to deliver had to be read all the same.
			bytesRead += max(len(fields), min(len(value.Payload), limits.MaxPayloadBytes))
			return len(p.values) < maxPageValues && bytesRead < maxPageBytes
		})
	return err
}

func (c *pageCache) openSet(name pageSetName) *pageSet {
	c.mu.Lock()
	defer c.mu.Unlock()
	set := c.sets[name]
	if set == nil {
		if c.sets == nil {
			c.sets = map[pageSetName]*pageSet{}
		}
		set = &pageSet{name: name, reading: make(chan struct{}, 1)}
		c.sets[name] = set
	}
	set.users++
	return set
}

func (c *pageCache) closeSet(set *pageSet) {
	c.mu.Lock()
	defer c.mu.Unlock()
	set.users--
	c.removeIfUnused(set)
}

func (c *pageCache) removeIfUnused(set *pageSet) {
	if set.users == 0 && len(set.pages) == 0 {
		delete(c.sets, set.name)
	}
}

// newest returns the most recently read page that continues from a position, or nil.
func (c *pageCache) newest(set *pageSet, position ValuePosition) *valuePage {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, page := range slices.Backward(set.pages) {
		if page.continues(position) {
			return page
		}
	}
	return nil
}

func (c *pageCache) add(page *valuePage) {
	c.mu.Lock()
	page.expires = time.Now().Add(pageLifetime)
	page.set.pages = append(page.set.pages, page)
	c.byAge = append(c.byAge, page)
	c.bytes += page.bytes
	c.mu.Unlock()
	c.evict()
	time.AfterFunc(pageLifetime, c.evict)
}

// evict removes the pages that have expired, and the oldest ones while the cache is over its limit.
func (c *pageCache) evict() {
	c.mu.Lock()
	defer c.mu.Unlock()
	now := time.Now()
	for len(c.byAge) > 0 && (c.bytes > maxCachedPageBytes || !now.Before(c.byAge[0].expires)) {
		oldest := c.byAge[0]
		c.byAge[0] = nil
		c.byAge = c.byAge[1:]
		c.bytes -= oldest.bytes
		oldest.set.pages = slices.Delete(oldest.set.pages, 0, 1)
		c.removeIfUnused(oldest.set)
	}
}
