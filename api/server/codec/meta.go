package codec

import "github.com/busq/busq/api/wire"

// Meta reads and checks an object of strings, and returns it as it is stored.
func (r *Reader) Meta() []byte {
	meta, err := EncodeMeta(r.metaEntries())
	r.placeInField(err)
	return meta
}

// metaEntries reads an object of strings. It stops once there are more entries than a message may have.
func (r *Reader) metaEntries() map[string]string {
	entries := map[string]string{}
	r.enter('{', "an object of strings")
	for r.more('}') {
		name := r.Text()
		if _, repeated := entries[name]; repeated {
			r.Reject("is repeated")
		}
		entries[name] = r.Text()
		if len(entries) > wire.MaxMetaEntries+wire.LinkMetaEntries {
			r.Fail(wire.CheckMeta(entries))
		}
	}
	return entries
}

// EncodeMeta checks meta, and returns it as it is stored.
func EncodeMeta(entries map[string]string) ([]byte, error) {
	if err := wire.CheckMeta(entries); err != nil {
		return nil, err
	}
	return storedMeta(entries), nil
}

// storedMeta returns a JSON object, or nil if there are no entries.
func storedMeta(entries map[string]string) []byte {
	if len(entries) == 0 {
		return nil
	}
	const quotesAndSeparators = len(`"":"",`)
	size := len("{}")
	for name, value := range entries {
		size += len(name) + len(value) + quotesAndSeparators
	}
	return wire.AppendMeta(make([]byte, 0, size), entries)
}
