package pack

// An output appends what msgpack writes straight to the caller's slice.
type output []byte

func (o *output) Write(data []byte) (int, error) {
	*o = append(*o, data...)
	return len(data), nil
}

func (o *output) WriteByte(b byte) error {
	*o = append(*o, b)
	return nil
}
