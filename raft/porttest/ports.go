// Package porttest hands out loopback ports to tests whose nodes stop and start again.
package porttest

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"sync"
	"syscall"
	"time"
)

// Ports come from below the range that systems use for outgoing connections, one of which could otherwise take a
// node's port while that node is down. So could another test's process, so each claims blocks of its own, by
// listening on a block's first port for as long as it lives.
const (
	firstPort   = 15_000
	blockPorts  = 100
	blockCount  = 170
	maxAttempts = 1000
)

// copyLifetime is far longer than a child takes to start, even on a busy machine.
const copyLifetime = 10 * time.Second

var ports struct {
	sync.Mutex
	claims    []net.Listener
	next, end int
}

// FreeAddresses returns loopback addresses that nothing listens on and that it has not returned before.
func FreeAddresses(count int) ([]string, error) {
	ports.Lock()
	defer ports.Unlock()
	var addresses []string
	for attempt := 0; len(addresses) < count; attempt++ {
		switch {
		case attempt == maxAttempts:
			return nil, fmt.Errorf("found no %d free ports from %d to %d", count, firstPort, firstPort+blockCount*blockPorts)
		case ports.next == ports.end:
			first := firstPort + rand.IntN(blockCount)*blockPorts
			if claim, err := net.Listen("tcp", loopback(first)); err == nil {
				ports.claims, ports.next, ports.end = append(ports.claims, claim), first+1, first+blockPorts
			}
		default:
			if isFree(ports.next) {
				addresses = append(addresses, loopback(ports.next))
			}
			ports.next++
		}
	}
	return addresses, nil
}

func loopback(port int) string { return fmt.Sprintf("127.0.0.1:%d", port) }

// Listen opens a port that this process may just have closed. A child that is being started holds a copy of every
// socket until its own program runs, and a copy that listens keeps the port, so Listen waits that out.
func Listen(address string) (net.Listener, error) {
	for giveUp := time.Now().Add(copyLifetime); ; time.Sleep(10 * time.Millisecond) {
		listener, err := net.Listen("tcp", address)
		if !errors.Is(err, syscall.EADDRINUSE) || time.Now().After(giveUp) {
			return listener, err
		}
	}
}

// isFree binds but does not listen, so that a child's copy of the socket cannot keep the port from its user.
func isFree(port int) bool {
	socket, err := syscall.Socket(syscall.AF_INET, syscall.SOCK_STREAM, 0)
	if err != nil {
		return false
	}
	defer syscall.Close(socket)
	syscall.CloseOnExec(socket)
	return syscall.SetsockoptInt(socket, syscall.SOL_SOCKET, syscall.SO_REUSEADDR, 1) == nil &&
		syscall.Bind(socket, &syscall.SockaddrInet4{Port: port, Addr: [4]byte{127, 0, 0, 1}}) == nil
}
