package child

import (
	"fmt"
	"math/rand/v2"
	"net"
	"strings"
	"sync"
)

// Ports come from below the range that systems use for outgoing connections,
// so that none of those takes a port while its server starts or restarts.
const firstPort, portCount = 12000, 20000

var handedOut sync.Map

// FreePort returns a loopback port that nothing listens on and that it has not
// returned before. Another process can still take the port first.
func FreePort() (port int, err error) {
	for range 1000 {
		port = firstPort + rand.IntN(portCount)
		if _, taken := handedOut.LoadOrStore(port, true); taken {
			continue
		}
		var listener net.Listener
		if listener, err = net.Listen("tcp", fmt.Sprintf("127.0.0.1:%d", port)); err == nil {
			return port, listener.Close()
		}
	}
	return 0, fmt.Errorf("no free port on 127.0.0.1: %w", err)
}

// RetryIfPortTaken calls start, which picks its ports with [FreePort], again
// if its error shows that another process took one of them first.
func RetryIfPortTaken(start func() error) error {
	err := start()
	for retries := 3; retries > 0 && err != nil && strings.Contains(strings.ToLower(err.Error()), "address already in use"); retries-- {
		err = start()
	}
	return err
}
