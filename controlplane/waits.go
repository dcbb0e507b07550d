package controlplane

import (
	"context"
	"maps"
	"net/http"
	"slices"
	"sync"

	"github.com/towline/towline/queue"
)

// waitHub serves every read that waits for a final state from one query.
type waitHub struct {
	store *queue.Store
	limit int

	mu      sync.Mutex
	open    int
	watches map[queue.Ref]*watch
}

type watch struct {
	ended    chan struct{}
	watchers int
}

func newWaitHub(store *queue.Store, limit int) *waitHub {
	return &waitHub{store: store, limit: limit, watches: map[queue.Ref]*watch{}}
}

// watch returns a channel that is closed once the workload has ended.
func (h *waitHub) watch(ref queue.Ref) (ended <-chan struct{}, unwatch func(), err error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.open >= h.limit {
		return nil, nil, problem(http.StatusTooManyRequests, "The server is at its limit of %d waiting reads (--max-open-polls).", h.limit)
	}
	w := h.watches[ref]
	if w == nil {
		w = &watch{ended: make(chan struct{})}
		h.watches[ref] = w
	}
	h.open++
	w.watchers++
	return w.ended, func() {
		h.mu.Lock()
		defer h.mu.Unlock()
		h.open--
		if w.watchers--; w.watchers == 0 && h.watches[ref] == w {
			delete(h.watches, ref)
		}
	}, nil
}

// release wakes those whose workloads have ended.
func (h *waitHub) release(ctx context.Context) error {
	h.mu.Lock()
	watched := slices.Collect(maps.Keys(h.watches))
	h.mu.Unlock()
	if len(watched) == 0 {
		return nil
	}
	ended, err := h.store.Ended(ctx, watched)
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, ref := range ended {
		if w := h.watches[ref]; w != nil {
			close(w.ended)
			delete(h.watches, ref)
		}
	}
	return err
}
