package queue

import (
	"sync/atomic"
	"time"
)

const (
	// callbacksPerQueue bounds one queue's deliveries under way on one replica.
	callbacksPerQueue = 32
	// quickCallback is how long a worker may wait for a queue's receiver to finish with another.
	quickCallback = time.Second
)

// callbackShare keeps one queue's slow receiver from taking the workers that other queues need.
type callbackShare struct {
	places chan struct{}
	slow   atomic.Bool
}

// enter takes a place. It waits for one only if the receiver has been quick, which lets a burst go at full speed.
func (s *callbackShare) enter() bool {
	select {
	case s.places <- struct{}{}:
		return true
	default:
	}
	if s.slow.Load() {
		return false
	}
	select {
	case s.places <- struct{}{}:
		return true
	case <-time.After(quickCallback):
		s.slow.Store(true)
		return false
	}
}

func (s *callbackShare) leave(entered time.Time) {
	s.slow.Store(time.Since(entered) > quickCallback)
	<-s.places
}

func (c *courier) shareOf(queue string) *callbackShare {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.shares[queue] == nil {
		c.shares[queue] = &callbackShare{places: make(chan struct{}, callbacksPerQueue)}
	}
	return c.shares[queue]
}
