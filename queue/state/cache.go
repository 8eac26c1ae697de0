package state

// A cache keeps recently used values in two generations. It drops values only when its age method is called, which Flush
// does last, so a changed record stays in the cache until it has been written.
type cache[K comparable, V interface{ weight() int }] struct {
	// limit is the weight at which the young generation is full.
	limit int
	// filled is the weight that has been put into the young generation, including values that were removed since.
	filled     int
	young, old map[K]V
}

func (c *cache[K, V]) get(key K) (V, bool) {
	if value, ok := c.young[key]; ok {
		return value, true
	}
	value, ok := c.old[key]
	if ok {
		delete(c.old, key)
		c.put(key, value)
	}
	return value, ok
}

func (c *cache[K, V]) put(key K, value V) {
	if c.young == nil {
		c.young = map[K]V{}
	}
	c.young[key] = value
	c.filled += value.weight()
}

// grow notes that a value in the cache has become heavier.
func (c *cache[K, V]) grow(weight int) { c.filled += weight }

func (c *cache[K, V]) remove(key K) {
	delete(c.young, key)
	delete(c.old, key)
}

// age drops the older generation once the younger is full.
func (c *cache[K, V]) age() {
	if c.filled > c.limit {
		c.old = c.young
		c.young = nil
		c.filled = 0
	}
}
