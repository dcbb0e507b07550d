package dataplane

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/cenkalti/backoff/v7"

	"github.com/towline/towline/controlplane/api"
)

const (
	callTimeout = 10 * time.Second
	offerWait   = 20 * time.Second
)

// link is the state of the conversation with the control plane.
type link struct {
	// epoch is zero until the agent has connected.
	epoch, seq int64
	// busy is set while a sync is unanswered.
	busy bool
	// adopting is set while the control plane has more open attempts to tell of.
	adopting bool
	// wanted asks for a sync even with nothing to report, and answered is closed when that one has been.
	wanted chan struct{}
	// last is the sync that was sent last, and sentAt when.
	last   api.Sync
	sentAt time.Time
	// planAfter is when the budget may next be worked out.
	planAfter time.Time
	// savedAt is the contact that a successor would find.
	savedAt time.Time
}

// persist repeats a call until it is answered or the term ends. It goes on through any refusal but a stale
// epoch: a token may be restored or a server upgraded, and the pods need looking after meanwhile.
func persist[T any](c *cycle, what string, timeout time.Duration, call func(context.Context) (T, error)) (T, bool) {
	var last string
	pauses := &backoff.ExponentialBackOff{InitialInterval: 50 * time.Millisecond, Multiplier: 2, RandomizationFactor: 0.5, MaxInterval: time.Second}
	answer, err := backoff.Retry(c.ctx, func() (answer T, err error) {
		// Holding the Lease shows that the API server can be seen, without which the agent must fall silent.
		if err := c.term.Check(); err != nil {
			return answer, backoff.Permanent(err)
		}
		ctx, cancel := context.WithTimeout(c.ctx, timeout)
		defer cancel()
		answer, err = call(ctx)
		if problem, ok := errors.AsType[*api.Problem](err); ok && problem.Type == api.ProblemStaleEpoch {
			return answer, backoff.Permanent(err)
		}
		if err != nil && err.Error() != last && c.ctx.Err() == nil {
			last = err.Error()
			c.Logger.Warn("cannot "+what+", and will keep trying", "error", err)
		}
		return answer, err
	}, backoff.WithBackOff(pauses), backoff.WithMaxElapsedTime(0))
	if err != nil {
		c.fail(backoff.LastError(err))
	} else if last != "" {
		c.Logger.Info("can " + what + " again")
	}
	return answer, err == nil
}

// connect opens a session, and then polls for offers until the term ends.
func (c *cycle) connect(installation string) {
	hello := api.Hello{Protocol: api.Protocol, Version: c.Version, Installation: installation, SharesLogs: c.ShareLogs}
	session, ok := persist(c, "connect to the control plane", callTimeout, func(ctx context.Context) (api.Session, error) {
		return c.ControlPlane.Connect(ctx, hello)
	})
	if !ok {
		return
	}
	if session.Protocol != api.Protocol {
		c.fail(setupError{fmt.Errorf("this agent (%s) speaks protocol %d and the control plane (%s) protocol %d: upgrade the older one",
			c.Version, api.Protocol, session.Version, session.Protocol)})
		return
	}
	c.Logger.Info("connected", "cluster", session.Cluster, "epoch", session.Epoch, "server", session.Version)
	c.post(func() { c.link.epoch = session.Epoch })
	for seen := ""; ok; {
		seen, ok = c.poll(seen)
	}
}

func (c *cycle) poll(seen string) (tag string, ok bool) {
	var shapes map[int64]api.EncodedShape
	offer, ok := persist(c, "poll for offers", offerWait+callTimeout, func(ctx context.Context) (api.Offer, error) {
		offer, err := c.ControlPlane.Offer(ctx, api.OfferRequest{Seen: seen, Wait: api.Duration(offerWait)})
		if err != nil {
			return offer, err
		}
		ids := make([]int64, len(offer.Lanes))
		for i, lane := range offer.Lanes {
			ids[i] = lane.ID
		}
		shapes, err = c.shapes.get(ctx, ids)
		return offer, err
	})
	if !ok {
		return "", false
	}
	answered := make(chan struct{})
	c.post(func() {
		c.lanes.accept(offer, shapes, c.world.Now)
		if offer.SyncNow {
			c.link.wanted = answered
		}
	})
	if offer.SyncNow { // polling before that sync would only be told the same again
		select {
		case <-answered:
		case <-c.ctx.Done():
		}
	}
	return offer.Tag, true
}

// send repeats a sync until it is answered, and has the cycle's goroutine pass the orders to obey.
func (c *cycle) send(sync api.Sync, obey func(api.Orders)) {
	c.link.seq++
	sync.Epoch, sync.Seq = c.link.epoch, c.link.seq
	answered := c.link.wanted
	c.link.busy, c.link.wanted, c.link.last, c.link.sentAt = true, nil, sync, c.world.Now
	// A try that hangs must leave time for another before the lease runs out.
	timeout := callTimeout
	if lease := c.world.Contact.Lease; lease > 0 {
		timeout = min(timeout, max(lease/3, 2*time.Second))
	}
	c.tasks.Go(func() {
		var triedAt time.Time
		orders, ok := persist(c, "sync with the control plane", timeout, func(ctx context.Context) (api.Orders, error) {
			triedAt = time.Now()
			return c.ControlPlane.Sync(ctx, sync)
		})
		if !ok {
			return
		}
		c.post(func() {
			c.link.busy = false
			c.renew(triedAt, orders)
			obey(orders)
			if answered != nil {
				close(answered)
			}
		})
	})
}

// renew notes the contact, and now and then saves it. A successor that finds an old one stops pods
// a little early, never late.
func (c *cycle) renew(at time.Time, orders api.Orders) {
	contact := &c.world.Contact
	changed := contact.ClusterTimeout != orders.ClusterTimeout.Std()
	contact.At, contact.Lease, contact.ClusterTimeout = at, orders.Lease.Std(), orders.ClusterTimeout.Std()
	c.metrics.lastSync.SetToCurrentTime()
	if !changed && at.Sub(c.link.savedAt) < contact.ClusterTimeout/20 {
		return
	}
	c.link.savedAt = at
	saved := *contact
	c.tasks.Go(func() {
		if err := c.kube.SaveContact(c.ctx, c.Namespace, saved); err != nil && c.ctx.Err() == nil {
			c.Logger.Warn("cannot save the time of the last contact", "error", err)
		}
	})
}
