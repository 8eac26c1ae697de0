// Package codec reads the JSON that callers send, and writes the answers that hold payloads or are too frequent for
// reflection.
//
// A payload is validated here, once, and is opaque bytes from then on. Every error is a problem that names the place
// and the cause.
package codec
