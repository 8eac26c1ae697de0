package log

// tailBytes bounds the newest entries kept in memory, which replication and
// followers read back within moments.
const tailBytes = 4 << 20

type tail struct {
	entries []Entry
	bytes   int64
}

func (t *tail) add(entries []Entry) {
	t.entries = append(t.entries, entries...)
	for i := range entries {
		t.bytes += entries[i].size()
	}
	for t.bytes > tailBytes && len(t.entries) > 2 {
		t.bytes -= t.entries[0].size()
		t.entries[0] = Entry{}
		t.entries = t.entries[1:]
	}
}

func (t *tail) get(index uint64) (Entry, bool) {
	if len(t.entries) == 0 || index-t.entries[0].Index >= uint64(len(t.entries)) {
		return Entry{}, false
	}
	return t.entries[index-t.entries[0].Index], true
}
