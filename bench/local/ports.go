package local

import (
	"fmt"
	"math/rand/v2"
	"net"
	"sync"
)

// Ports come from below the range that systems use for outgoing connections, one of which could otherwise take a
// node's port while that node is down.
const (
	firstPort   = 15_000
	portCount   = 17_000
	maxAttempts = 1000
)

var givenPorts sync.Map

// FreeAddresses returns loopback addresses that nothing listens on and that it has not returned before.
func FreeAddresses(count int) ([]string, error) {
	var addresses []string
	for attempt := 0; len(addresses) < count; attempt++ {
		if attempt == maxAttempts {
			return nil, fmt.Errorf("found no %d free ports from %d to %d", count, firstPort, firstPort+portCount)
		}
		address := fmt.Sprintf("127.0.0.1:%d", firstPort+rand.IntN(portCount))
		if _, given := givenPorts.LoadOrStore(address, true); given {
			continue
		}
		if listener, err := net.Listen("tcp", address); err == nil && listener.Close() == nil {
			addresses = append(addresses, address)
		}
	}
	return addresses, nil
}
