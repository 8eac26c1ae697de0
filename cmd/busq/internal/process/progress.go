package process

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/busq/busq/api/client"
	"github.com/busq/busq/api/wire"
	"github.com/busq/busq/cmd/busq/internal/failure"
)

// A job reports its progress to its worker, through a Unix socket. So the job needs no token, and the worker can limit
// how often the cluster is called. A report is the job's key, a space and the value. The answer is reportTaken, or else
// the text of an error.
const (
	// socketVariable gives a job its key, a space, and the socket's address.
	socketVariable = "BUSQ_PROGRESS_SOCKET"
	reportTaken    = "ok"
	// maxReportBytes bounds a report and its answer. It has room for a key and the largest value.
	maxReportBytes = 2 * wire.MaxProgressBytes
	reportTimeout  = 10 * time.Second
	// acceptPause follows a failure to accept a connection, as when the worker has no file descriptor left.
	acceptPause = 100 * time.Millisecond
)

// A progressSocket takes the reports of all the jobs of one worker. The zero value opens when the first job is added.
type progressSocket struct {
	mu       sync.Mutex
	listener net.Listener
	// messages has the message of each running job, by its key. Any local user can connect, but only the job knows its key.
	messages map[string]client.Message
}

// add lets a job report progress until remove is called, and returns the variable that tells it how. If the socket cannot
// be opened, the variable has no key and holds the cause, so that only a job that reports progress meets the failure.
func (s *progressSocket) add(message client.Message) (variable string, remove func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.listener == nil {
		listener, err := net.Listen("unix", newSocketAddress())
		if err != nil {
			return socketVariable + "= " + err.Error(), func() {}
		}
		s.listener = listener
		s.messages = map[string]client.Message{}
		go s.serve(listener)
	}
	key := rand.Text()
	s.messages[key] = message
	return socketVariable + "=" + key + " " + s.listener.Addr().String(), func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.messages, key)
	}
}

// newSocketAddress returns an abstract address on Linux, which needs no writable folder and leaves no file behind.
func newSocketAddress() string {
	name := "busq-" + rand.Text()
	if runtime.GOOS == "linux" {
		return "@" + name
	}
	return filepath.Join(os.TempDir(), name)
}

func (s *progressSocket) close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.listener != nil {
		s.listener.Close()
	}
}

func (s *progressSocket) serve(listener net.Listener) {
	for {
		connection, err := listener.Accept()
		switch {
		case errors.Is(err, net.ErrClosed):
			return
		case err != nil:
			time.Sleep(acceptPause)
		default:
			go s.answer(connection)
		}
	}
}

func (s *progressSocket) answer(connection net.Conn) {
	defer connection.Close()
	_ = connection.SetDeadline(time.Now().Add(reportTimeout)) // It fails only on a closed connection.
	report, err := io.ReadAll(io.LimitReader(connection, maxReportBytes))
	if err == nil {
		err = s.take(string(report))
	}
	if err != nil {
		fmt.Fprint(connection, err)
		return
	}
	fmt.Fprint(connection, reportTaken)
}

func (s *progressSocket) take(report string) error {
	key, value, _ := strings.Cut(report, " ")
	s.mu.Lock()
	message, running := s.messages[key]
	s.mu.Unlock()
	if !running {
		return errors.New("the job has ended")
	}
	return message.Progress(jsontext.Value(value))
}

// ReportProgress gives a value to the worker whose job this process is part of.
func ReportProgress(value jsontext.Value) error { return report(os.Getenv(socketVariable), value) }

func report(variable string, value jsontext.Value) error {
	key, address, found := strings.Cut(variable, " ")
	if !found {
		return failure.Usage("only a job of 'busq work' can run this; with a receipt, use 'busq extend --progress'")
	}
	if key == "" {
		return fmt.Errorf("the worker cannot take progress: %s", address)
	}
	answer, err := exchange(address, key+" "+string(value))
	if err != nil {
		return fmt.Errorf("reaching the job's worker: %w", err)
	}
	if answer != reportTaken {
		return fmt.Errorf("the worker refused the progress: %s", answer)
	}
	return nil
}

// exchange sends one report, and returns its answer.
func exchange(address, report string) (string, error) {
	connection, err := net.DialUnix("unix", nil, &net.UnixAddr{Name: address, Net: "unix"})
	if err != nil {
		return "", err
	}
	defer connection.Close()
	_ = connection.SetDeadline(time.Now().Add(reportTimeout)) // It fails only on a closed connection.
	_, err = io.WriteString(connection, report)
	if err := errors.Join(err, connection.CloseWrite()); err != nil {
		return "", err
	}
	answer, err := io.ReadAll(io.LimitReader(connection, maxReportBytes))
	return string(answer), err
}
