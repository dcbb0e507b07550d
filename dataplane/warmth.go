package dataplane

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/towline/towline/controlplane/api"
	"github.com/towline/towline/dataplane/budget"
	"github.com/towline/towline/dataplane/group"
	"github.com/towline/towline/dataplane/warm"
)

const (
	resizePause = 500 * time.Millisecond
	// clearPatience is the longest that new pods wait for placeholders to be deleted, instead of preempting them.
	clearPatience = time.Second
)

// warmth is the placeholder pool and its pacing.
type warmth struct {
	warm.Pool
	enabled   bool
	resizedAt time.Time
	// resizing and clearing count the writes in flight.
	resizing, clearing int
	clearedAt          time.Time
	fetching           bool
}

func idle(cluster budget.Cluster) int {
	return max(min(cluster.Consumers, cluster.Max)-cluster.Held, 0)
}

func (c *cycle) keepWarm(cluster budget.Cluster) {
	w, now := &c.warmth, c.world.Now
	if !w.enabled {
		return
	}
	if cluster.Launching > 0 && cluster.Room != nil {
		for _, write := range w.Clear(cluster.Room) {
			w.clearedAt = now
			c.writePlaceholder(write, &w.clearing)
		}
	}
	c.world.HoldCreates = w.clearing > 0 && now.Sub(w.clearedAt) < clearPatience

	// Until the first orders, the pool stays as the last leader left it.
	ordered := c.world.Contact.Lease > 0
	if !ordered || w.fetching || w.resizing > 0 || now.Sub(w.resizedAt) < resizePause {
		return
	}
	w.resizedAt = now
	var expected []warm.Expected
	for _, e := range c.scale.Expected {
		if known := c.lanes.known[e.Lane]; c.lanes.shapeOf(known) != nil {
			known.usedAt = now
			expected = append(expected, warm.Expected{Shape: known.sized, Share: e.Share})
		}
	}
	consumers := idle(cluster)
	if now.Sub(c.world.Contact.At) > c.world.Contact.ClusterTimeout {
		consumers = 0 // no work can come, so the nodes would be paid for in vain
	}
	for _, write := range w.Resize(consumers, expected, cluster.Room, now) {
		c.writePlaceholder(write, &w.resizing)
	}
	count, _ := w.Size()
	c.metrics.placeholders.Set(float64(count))
}

func (c *cycle) writePlaceholder(write group.Write, inFlight *int) {
	*inFlight++
	c.write(c.PlaceholderNamespace, write, func(a group.Answer) {
		*inFlight--
		before := c.warmth.Notice()
		c.warmth.Wrote(write, a, c.world.Now)
		if notice := c.warmth.Notice(); before == "" && notice != "" {
			c.Logger.Warn(notice)
		}
	})
}

func (c *cycle) placeholderChanged(before, after *corev1.Pod) {
	c.startups.observe(before, after, c.world.Now)
	if after == nil {
		c.warmth.Forget(before)
	} else {
		c.warmth.Observe(after)
	}
}

// expect takes in the scaler's decision, and fetches the shapes that placeholders will need.
func (c *cycle) expect(scale api.Scale) {
	c.scale = scale
	var missing []int64
	for _, e := range scale.Expected {
		if c.lanes.known[e.Lane] == nil {
			missing = append(missing, e.Lane)
		}
	}
	if len(missing) == 0 || !c.warmth.enabled || c.warmth.fetching {
		return
	}
	c.warmth.fetching = true
	c.tasks.Go(func() {
		ctx, cancel := context.WithTimeout(c.ctx, callTimeout)
		defer cancel()
		shapes, _ := c.shapes.get(ctx, missing) // the next orders try again
		c.post(func() {
			c.warmth.fetching = false
			for id, shape := range shapes {
				c.lanes.learn(id, shape, c.world.Now)
			}
		})
	})
}
