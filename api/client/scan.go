package client

import (
	"bytes"
	"errors"
	"strconv"
	"time"

	"github.com/go-json-experiment/json/jsontext"
)

var errMalformed = errors.New("the answer is not the JSON that was expected")

// A scanner splits an answer into its fields. It notices an answer that is cut or has another shape. Unlike a JSON
// decoder, it does not check each byte of a payload, which the server did when it accepted the message, and which would be
// most of a subscriber's work. After its first error it does nothing.
type scanner struct {
	answer []byte
	// at is the position of the next byte to read.
	at  int
	err error
}

func (s *scanner) fail(err error) {
	if err != nil && s.err == nil {
		s.err = err
		s.at = len(s.answer)
	}
}

// peek passes over white space, and returns the next character, or 0 at the end.
func (s *scanner) peek() byte {
	for ; s.at < len(s.answer); s.at++ {
		if character := s.answer[s.at]; character > ' ' {
			return character
		}
	}
	return 0
}

// accept consumes the next character if it is the given one.
func (s *scanner) accept(character byte) bool {
	if s.peek() != character {
		return false
	}
	s.at++
	return true
}

func (s *scanner) expect(character byte) {
	if found := s.accept(character); !found {
		s.fail(errMalformed)
	}
}

// finish returns the first error, or an error if anything follows the value that was read.
func (s *scanner) finish() error {
	if s.peek() != 0 {
		s.fail(errMalformed)
	}
	return s.err
}

// each calls read for each item between two brackets. read must consume the item.
func (s *scanner) each(opening, closing byte, read func()) {
	s.expect(opening)
	if empty := s.accept(closing); empty {
		return
	}
	more := s.err == nil
	for more {
		read()
		more = s.accept(',')
	}
	s.expect(closing)
}

// object calls read for each field of an object, with its name in quotes. read must consume the value.
func (s *scanner) object(read func(name []byte)) {
	s.each('{', '}', func() {
		name := s.value()
		s.expect(':')
		read(name)
	})
}

// value returns the next JSON value, as a part of the answer.
func (s *scanner) value() []byte {
	var length int
	switch s.peek() {
	case '"':
		length = stringLength(s.answer[s.at:])
	case '{', '[':
		length = nestedLength(s.answer[s.at:])
	default:
		length = scalarLength(s.answer[s.at:])
	}
	if length == 0 {
		s.fail(errMalformed)
	}
	s.at += length
	return s.answer[s.at-length : s.at]
}

// stringLength returns the length of the string that text starts with, quotes included, or 0 if it does not end.
func stringLength(text []byte) int {
	for at := 1; ; at++ {
		quote := bytes.IndexByte(text[at:], '"')
		if quote < 0 {
			return 0
		}
		at += quote
		backslashes := 0
		for text[at-1-backslashes] == '\\' {
			backslashes++
		}
		if backslashes%2 == 0 {
			return at + 1
		}
	}
}

// nestedLength returns the length of the object or list that text starts with, or 0 if it does not end.
func nestedLength(text []byte) int {
	depth := 0
	for at := 0; at < len(text); at++ {
		switch text[at] {
		case '"':
			length := stringLength(text[at:])
			if length == 0 {
				return 0
			}
			at += length - 1
		case '{', '[':
			depth++
		case '}', ']':
			depth--
			if depth == 0 {
				return at + 1
			}
		}
	}
	return 0
}

// scalarLength returns the length of the number or word that text starts with, or 0 if nothing follows it.
func scalarLength(text []byte) int {
	for at, character := range text {
		if character <= ' ' || character == ',' || character == '}' || character == ']' {
			return at
		}
	}
	return 0
}

func (s *scanner) into(field any) {
	if value := s.value(); s.err == nil {
		s.fail(decode(value, field))
	}
}

func (s *scanner) text() string { return s.parseText(s.value()) }

func (s *scanner) parseText(value []byte) string {
	var onStack [64]byte
	text, err := jsontext.AppendUnquote(onStack[:0], value)
	s.fail(err)
	return string(text)
}

// parseTime gives the zero time for null.
func (s *scanner) parseTime(value []byte) (at time.Time) {
	s.fail(at.UnmarshalJSON(value))
	return at
}

func (s *scanner) number() uint64 {
	n, err := strconv.ParseUint(string(s.value()), 10, 64)
	s.fail(err)
	return n
}

// A cachedField is the last value of a field, and the JSON that it came from.
type cachedField[Value any] struct {
	raw   []byte
	value Value
}

func (last *cachedField[Value]) read(s *scanner, parse func([]byte) Value) Value {
	if raw := s.value(); !bytes.Equal(raw, last.raw) {
		last.raw = raw
		last.value = parse(raw)
	}
	return last.value
}
