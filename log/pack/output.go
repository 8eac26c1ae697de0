package pack

import "slices"

// An output appends what msgpack writes straight to the caller's slice.
type output []byte

// Write doubles the slice when it is full, where append would add a quarter and copy a large record many times.
func (o *output) Write(data []byte) (int, error) {
	if len(data) > cap(*o)-len(*o) {
		*o = slices.Grow(*o, max(len(data), len(*o)))
	}
	*o = append(*o, data...)
	return len(data), nil
}

func (o *output) WriteByte(b byte) error {
	*o = append(*o, b)
	return nil
}
