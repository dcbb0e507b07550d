package chaos

import (
	"bytes"
	"context"
	"io"
	"math/rand/v2"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/towline/towline/e2e/rig"
)

const (
	// longestDelay is above the time that an agent gives a sync, so that repeats overtake their originals.
	longestDelay = 3 * time.Second
	dropShare    = 0.4
)

// wire is a link that can suffer several faults at once. Each lasts until its own undo is called.
type wire struct {
	link          *rig.Link
	delays, drops atomic.Int32

	mu   sync.Mutex
	cuts int
}

func newWire(link *rig.Link) *wire {
	w := &wire{link: link}
	link.Tamper(w.serve)
	return w
}

func (w *wire) cut() (undo func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.cuts++
	w.link.Cut()
	return func() {
		w.mu.Lock()
		defer w.mu.Unlock()
		if w.cuts--; w.cuts == 0 {
			w.link.Mend()
		}
	}
}

func (w *wire) delay() (undo func()) { return raise(&w.delays) }
func (w *wire) drop() (undo func())  { return raise(&w.drops) }

func raise(count *atomic.Int32) (undo func()) {
	count.Add(1)
	return func() { count.Add(-1) }
}

func (w *wire) serve(reply http.ResponseWriter, r *http.Request, next http.Handler) {
	changes := r.Method != http.MethodGet && !strings.HasSuffix(r.URL.Path, "/offer")
	if changes && w.delays.Load() > 0 {
		// Like a packet in flight, it arrives even if its sender has given up or died.
		body, err := io.ReadAll(r.Body)
		if err != nil {
			panic(http.ErrAbortHandler)
		}
		ctx, cancel := context.WithTimeout(context.WithoutCancel(r.Context()), longestDelay+10*time.Second)
		defer cancel()
		r = r.WithContext(ctx)
		r.Body = io.NopCloser(bytes.NewReader(body))
		time.Sleep(rand.N(longestDelay))
	}
	if changes && w.drops.Load() > 0 && rand.Float64() < dropShare {
		rig.DropReply(reply, r, next)
	}
	next.ServeHTTP(lagging{reply, w}, r)
}

// lagging delays replies, and watches that were open before the fault began.
type lagging struct {
	http.ResponseWriter
	wire *wire
}

func (l lagging) Write(data []byte) (int, error) {
	if l.wire.delays.Load() > 0 {
		time.Sleep(rand.N(longestDelay / 3))
	}
	return l.ResponseWriter.Write(data)
}

func (l lagging) Unwrap() http.ResponseWriter { return l.ResponseWriter }
