package sqs

import "sync"

// maxCached is the most entries that a cache holds.
const maxCached = 4096

// A cache is a bounded map that is safe for concurrent use. When it is full, it drops an arbitrary entry.
type cache[Key comparable, Value any] struct {
	mutex   sync.RWMutex
	entries map[Key]Value
}

func (c *cache[Key, Value]) get(key Key) (Value, bool) {
	c.mutex.RLock()
	defer c.mutex.RUnlock()
	value, found := c.entries[key]
	return value, found
}

func (c *cache[Key, Value]) put(key Key, value Value) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if c.entries == nil {
		c.entries = map[Key]Value{}
	}
	if len(c.entries) >= maxCached {
		for victim := range c.entries {
			delete(c.entries, victim)
			break
		}
	}
	c.entries[key] = value
}
