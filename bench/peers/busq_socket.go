package main

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http/httputil"
	"slices"
	"strconv"
)

const socketBufferBytes = 16 << 10

// A socket is one kept-alive HTTP/1.1 connection, for one goroutine. It avoids net/http's client, whose goroutines and
// allocations would take a large share of the processors that the nodes need.
type socket struct {
	conn   net.Conn
	reader *bufio.Reader
	// headers is the end of the request line, and the headers that every request has.
	headers         string
	request, answer []byte
}

// dialSocket connects to a node. The connection is closed when ctx ends.
func dialSocket(ctx context.Context, address, token string) (*socket, error) {
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", address)
	if err != nil {
		return nil, err
	}
	context.AfterFunc(ctx, func() { conn.Close() })
	headers := " HTTP/1.1\r\nHost: " + address + "\r\nAuthorization: Bearer " + token + "\r\nContent-Type: application/json\r\n"
	return &socket{conn: conn, reader: bufio.NewReaderSize(conn, socketBufferBytes), headers: headers}, nil
}

// post makes a call under a new idempotency key. It returns the body of a successful answer, which is valid until the
// next call.
func (s *socket) post(path string, body []byte) ([]byte, error) {
	s.request = fmt.Appendf(s.request[:0], "POST %s%sIdempotency-Key: %016x%016x\r\nContent-Length: %d\r\n\r\n",
		path, s.headers, rand.Uint64(), rand.Uint64(), len(body))
	s.request = append(s.request, body...)
	if _, err := s.conn.Write(s.request); err != nil {
		return nil, err
	}
	statusLine, err := s.reader.ReadSlice('\n')
	if err != nil {
		return nil, err
	}
	succeeded := bytes.HasPrefix(statusLine, []byte("HTTP/1.1 2"))
	if err := s.readHeadersAndBody(); err != nil {
		return nil, err
	}
	if !succeeded {
		return nil, fmt.Errorf("POST %s: %.300s", path, s.answer)
	}
	return s.answer, nil
}

func (s *socket) readHeadersAndBody() error {
	length, chunked, err := s.readHeaders()
	if err != nil {
		return err
	}
	if !chunked {
		s.answer = slices.Grow(s.answer[:0], length)[:length]
		_, err = io.ReadFull(s.reader, s.answer)
		return err
	}
	body := bytes.NewBuffer(s.answer[:0])
	if _, err := body.ReadFrom(httputil.NewChunkedReader(s.reader)); err != nil {
		return err
	}
	s.answer = body.Bytes()
	_, _, err = s.readHeaders() // A chunked body ends with trailers, of which busq sends none.
	return err
}

// readHeaders reads up to an empty line, and returns how the body's end is marked.
func (s *socket) readHeaders() (length int, chunked bool, err error) {
	for {
		line, err := s.reader.ReadSlice('\n')
		if err != nil {
			return 0, false, err
		}
		name, value, _ := bytes.Cut(bytes.TrimSpace(line), []byte(": "))
		switch string(name) {
		case "":
			return length, chunked, nil
		case "Transfer-Encoding":
			chunked = true
		case "Content-Length":
			length, err = strconv.Atoi(string(value))
			if err != nil {
				return 0, false, err
			}
		}
	}
}
