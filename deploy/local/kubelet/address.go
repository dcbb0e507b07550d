package kubelet

import (
	"fmt"
	"math/rand/v2"
	"runtime"
	"sync/atomic"
)

// Addresses count up from a random point, so that neither clusters in one
// process nor, very likely, those in different processes share any.
var (
	firstAddress = rand.Uint32N(1 << 24)
	addresses    atomic.Uint32
)

// nextPodIP returns an address that a pod's processes can listen on. Only Linux
// answers on all of 127.0.0.0/8; elsewhere pods share one address and its ports.
func nextPodIP() string {
	if runtime.GOOS != "linux" {
		return hostIP
	}
	const values = 254 // of each byte, avoiding 0 and 255
	n := firstAddress + addresses.Add(1)
	return fmt.Sprintf("127.%d.%d.%d", 1+n/values/values%values, 1+n/values%values, 1+n%values)
}
