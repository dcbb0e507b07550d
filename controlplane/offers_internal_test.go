package controlplane

import (
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/towline/towline/controlplane/api"
)

func TestLittleWorkWakesFewClustersAtFirstAndAllSoon(t *testing.T) {
	for depth, atOnce := range map[int]int{1: firstWave, 40: 40, 1000: 500} {
		var woken atomic.Int64
		byDelay := map[time.Duration]int{}
		for range 500 {
			delay := waveDelay(api.Offer{Lanes: []api.Lane{{Depth: depth}}}, &woken)
			require.Less(t, delay, 500*time.Millisecond)
			byDelay[delay]++
		}
		require.Equal(t, atOnce, byDelay[0])
	}
}
