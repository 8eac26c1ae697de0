package mqtt

import (
	"bytes"
	"encoding/binary"
	"io"
	"net"
	"strings"
	"sync"
	"testing"

	"github.com/eclipse/paho.mqtt.golang/packets"
)

func TestBrokerURLs(t *testing.T) {
	for text, want := range map[string]string{
		"tcp://host": "host:1883", "mqtt://me@host:1/": "host:1", "tls://host": "host:8883", "mqtts://[::1]:2": "[::1]:2",
	} {
		if broker, err := ParseBroker(text); broker.address != want || err != nil {
			t.Errorf("%s: got %q, %v", text, broker.address, err)
		}
	}
	for _, text := range []string{
		"", "host", "host:1883", "ws://host", "tcp://host:0", "tcp://host:65536", "tcp://host/topic", "tcp://host?p=secret",
		"tcp://me:secret@host", "tcp://me:secret%@host", "me:secret@host", "tcp://me:secret/@host",
	} {
		if _, err := ParseBroker(text); err == nil || strings.Contains(err.Error(), "secret") {
			t.Errorf("%s: got %v", text, err)
		}
	}
}

// Mosquitto speaks both versions, so this broker is a stand-in that refuses MQTT 5 as the older standard says to.
func TestABrokerWithoutMQTT5IsSpokenToIn3(t *testing.T) {
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	var serving sync.WaitGroup
	defer serving.Wait()
	defer listener.Close()
	serving.Go(func() {
		for {
			socket, err := listener.Accept()
			if err != nil {
				return
			}
			answer := packets.NewControlPacket(packets.Connack).(*packets.ConnackPacket)
			hello, err := packets.ReadPacket(socket)
			if err != nil || hello.(*packets.ConnectPacket).ProtocolVersion != protocolLevel3 {
				answer.ReturnCode = packets.ErrRefusedBadProtocolVersion
			}
			_ = answer.Write(socket)
			_, _ = io.Copy(io.Discard, socket)
			socket.Close()
		}
	})
	c, err := Broker{address: listener.Addr().String()}.connect(t.Context(), sessionOptions{clientID: "test"})
	if err != nil {
		t.Fatal(err)
	}
	defer c.close()
	if c.protocol != Protocol3 {
		t.Errorf("the connection speaks %s", c.protocol)
	}
}

type readOnlySocket struct {
	net.Conn
	io.Reader
}

func (s readOnlySocket) Read(buffer []byte) (int, error) { return s.Reader.Read(buffer) }

func readBounded(stream []byte) ([]byte, error) {
	return io.ReadAll(newBoundedSocket(readOnlySocket{Reader: bytes.NewReader(stream)}, func() error { return nil }))
}

func packetOfLength(length int) []byte {
	return append(binary.AppendUvarint([]byte{0x30}, uint64(length)), bytes.Repeat([]byte{7}, length)...)
}

func TestOnlyALongPacketIsCut(t *testing.T) {
	var stream, want []byte
	for _, length := range []int{0, 127, 128, maxPacketBytes + 100_000, 5} {
		stream = append(stream, packetOfLength(length)...)
		want = append(want, packetOfLength(min(length, maxPacketBytes))...)
	}
	if got, err := readBounded(stream); !bytes.Equal(got, want) || err != nil {
		t.Errorf("read %d bytes, %v; want %d", len(got), err, len(want))
	}
}

func FuzzBoundedSocket(f *testing.F) {
	f.Add(packetOfLength(200))
	f.Add([]byte{0x30, 0xff, 0xff, 0xff, 0xff, 0x7f})
	f.Fuzz(func(t *testing.T, stream []byte) {
		if got, _ := readBounded(stream); len(got) > len(stream) {
			t.Errorf("%d bytes became %d", len(stream), len(got))
		}
	})
}
