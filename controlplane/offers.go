package controlplane

import (
	"context"
	"math/bits"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/towline/towline/controlplane/api"
	"github.com/towline/towline/queue"
)

const (
	// New work is offered in waves, each twice the last, so that a little of it does not set off
	// claims from a whole fleet. All of 500 clusters have it well within the second that free room
	// has to itself.
	firstWave = 3
	waveGap   = 50 * time.Millisecond

	// maxPollsPerCluster allows for polls whose agent has gone without closing them.
	maxPollsPerCluster = 16
)

// offerHub answers every agent's poll from one shared read.
type offerHub struct {
	store *queue.Store

	mu      sync.Mutex
	board   *queue.Board
	changed chan struct{} // closed when the board is replaced by one that may matter
	woken   *atomic.Int64 // counts the polls that have found news on this board
	polls   map[string]int
}

func newOfferHub(store *queue.Store) *offerHub {
	return &offerHub{store: store, changed: make(chan struct{}), polls: map[string]int{}}
}

// refresh reads the board. It has one caller.
func (h *offerHub) refresh(ctx context.Context) error {
	board, err := h.store.Board(ctx)
	if err != nil {
		return err
	}
	earlier, _, _ := h.current()
	quiet := board.Quiet(earlier)
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.board = board; !quiet {
		close(h.changed)
		h.changed, h.woken = make(chan struct{}), &atomic.Int64{}
	}
	return nil
}

func (h *offerHub) current() (*queue.Board, <-chan struct{}, *atomic.Int64) {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.board, h.changed, h.woken
}

// count changes the number of a cluster's open polls, and returns it.
func (h *offerHub) count(cluster string, by int) int {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.polls[cluster] += by; h.polls[cluster] == 0 {
		delete(h.polls, cluster)
	}
	return h.polls[cluster]
}

// poll returns the cluster's offer once it is not the one seen, a sync would bring news, or the wait is over.
func (h *offerHub) poll(ctx context.Context, cluster string, request api.OfferRequest, closing <-chan struct{}) (api.Offer, error) {
	defer h.count(cluster, -1)
	if h.count(cluster, 1) > maxPollsPerCluster {
		return api.Offer{}, problem(http.StatusTooManyRequests, "Cluster %q is at its limit of %d open polls.", cluster, maxPollsPerCluster)
	}
	deadline := time.NewTimer(min(request.Wait.Std(), api.MaxWait))
	defer deadline.Stop()
	// turn is set while the poll waits for its wave. An agent that has just asked waits for none.
	var turn <-chan time.Time
	for due, over := true, false; ; {
		board, changed, woken := h.current()
		if board == nil && over {
			return api.Offer{}, errUnavailable
		}
		if board != nil {
			offer, err := h.offer(ctx, board, cluster)
			fresh := offer.Tag != request.Seen
			if err != nil || over || offer.SyncNow || fresh && due {
				return offer, err
			}
			if due = false; !fresh {
				turn = nil
			} else if turn == nil {
				turn = time.After(waveDelay(offer, woken))
			}
		}
		select {
		case <-changed:
		case <-turn:
			due = true
		case <-deadline.C:
			over = true
		case <-closing:
			over = true
		case <-ctx.Done():
			return api.Offer{}, ctx.Err()
		}
	}
}

// offer confirms SyncNow, because the board may be older than the sync that cleared it.
func (h *offerHub) offer(ctx context.Context, board *queue.Board, cluster string) (offer api.Offer, err error) {
	if offer = board.Offer(cluster); offer.SyncNow {
		offer.SyncNow, err = h.store.HasNews(ctx, cluster)
	}
	return offer, err
}

// waveDelay gives a poll the next place among those woken. The first wave grows with the work on offer.
func waveDelay(offer api.Offer, woken *atomic.Int64) time.Duration {
	work := 0
	for _, lane := range offer.Lanes {
		work += lane.Depth + lane.Unplaced
	}
	if work == 0 {
		return 0
	}
	place := uint(woken.Add(1) - 1)
	return time.Duration(bits.Len(place/uint(max(firstWave, work)))) * waveGap
}
