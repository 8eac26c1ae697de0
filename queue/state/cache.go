package state

// A cache keeps recently used values in two generations. It forgets only in
// age, so a changed record stays in it until it has been written.
type cache[K comparable, V interface{ weight() int }] struct {
	limit      int
	filled     int // weight put into young, whether or not it is still there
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

func (c *cache[K, V]) remove(key K) {
	delete(c.young, key)
	delete(c.old, key)
}

// age drops the older generation once the younger is full.
func (c *cache[K, V]) age() {
	if c.filled > c.limit {
		c.old, c.young, c.filled = c.young, nil, 0
	}
}
