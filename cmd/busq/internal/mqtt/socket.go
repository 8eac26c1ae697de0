package mqtt

import (
	"bufio"
	"encoding/binary"
	"errors"
	"net"

	"github.com/busq/busq/api/wire"
)

const (
	// maxPacketBytes has room for the largest payload that any queue takes, with its topic and properties.
	maxPacketBytes = wire.MaxQueuePayloadBytes + 256<<10
	// maxRemainingLength is the largest length that an MQTT packet can state.
	maxRemainingLength = 1<<28 - 1
	readBufferBytes    = 64 << 10
)

// A boundedSocket bounds the memory that the broker's packets take. Both of Paho's clients read a packet whole, and MQTT
// allows 256 MiB. The protocols' own limits do not help: under MQTT 5's the broker drops a message without telling
// anyone, and under Paho's for 3.1.1 the connection ends, and the broker sends the same message again for ever.
//
// So a longer packet is cut to maxPacketBytes as it is read. Its payload is then still too large for any queue, and the
// bridge reports and acknowledges it like any other such message.
type boundedSocket struct {
	net.Conn
	reader *bufio.Reader
	// waitForRoom is called before each packet is read.
	waitForRoom func() error
	// header is what is unread of the present packet's fixed header, and bodyBytes counts what is unread of its body.
	header    []byte
	bodyBytes int
	// excessBytes counts what was cut from the present packet.
	excessBytes int
}

func newBoundedSocket(socket net.Conn, waitForRoom func() error) *boundedSocket {
	return &boundedSocket{Conn: socket, reader: bufio.NewReaderSize(socket, readBufferBytes), waitForRoom: waitForRoom}
}

func (s *boundedSocket) Read(buffer []byte) (int, error) {
	if len(s.header) == 0 && s.bodyBytes == 0 {
		if err := s.startPacket(); err != nil {
			return 0, err
		}
	}
	if len(s.header) > 0 {
		n := copy(buffer, s.header)
		s.header = s.header[n:]
		return n, nil
	}
	n, err := s.reader.Read(buffer[:min(len(buffer), s.bodyBytes)])
	s.bodyBytes -= n
	return n, err
}

func (s *boundedSocket) startPacket() error {
	if _, err := s.reader.Discard(s.excessBytes); err != nil {
		return err
	}
	s.excessBytes = 0
	if err := s.waitForRoom(); err != nil {
		return err
	}
	typeAndFlags, err := s.reader.ReadByte()
	if err != nil {
		return err
	}
	// MQTT writes a length as encoding/binary writes a varint.
	length, err := binary.ReadUvarint(s.reader)
	if err != nil {
		return err
	}
	if length > maxRemainingLength {
		return errors.New("the other end does not speak MQTT")
	}
	s.bodyBytes = min(int(length), maxPacketBytes)
	s.excessBytes = int(length) - s.bodyBytes
	s.header = binary.AppendUvarint([]byte{typeAndFlags}, uint64(s.bodyBytes))
	return nil
}
