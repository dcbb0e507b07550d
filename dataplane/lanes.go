package dataplane

import (
	"encoding/json"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/towline/towline/controlplane/api"
	"github.com/towline/towline/dataplane/budget"
	"github.com/towline/towline/dataplane/room"
)

const (
	// claimMemory is how long our own claims are taken off an offer that may predate them.
	claimMemory = 500 * time.Millisecond
	// undoRest lets older groups have the room of one that was undone, before it is claimed again.
	undoRest    = time.Second
	doubtMemory = time.Minute
	laneMemory  = 30 * time.Minute
)

// lanes is the present offer, and what the agent has learned about each lane.
type lanes struct {
	offer     api.Offer
	offeredAt time.Time
	known     map[int64]*lane
	limits    []*corev1.LimitRange
	prunedAt  time.Time
}

type lane struct {
	wire api.EncodedShape
	// sized is built when first needed, and again after a change of limit ranges.
	sized  *room.Shape
	usedAt time.Time

	// claimed is what to take off the offered depth, until claimedUntil or the next offer.
	claimed      int
	claimedUntil time.Time
	// Until these times: nothing is taken; only free room is; an estimated fit is not trusted; every fit is an estimate.
	restUntil, freeOnlyUntil, doubtedUntil, misjudgedUntil time.Time
	restWhy                                                string
	// setbacks counts rests since a group of the lane last started. Each is twice as long as the last.
	setbacks int
}

// accept takes in an offer. Lanes whose shape is missing have gone since.
func (l *lanes) accept(offer api.Offer, shapes map[int64]api.EncodedShape, now time.Time) {
	for id, shape := range shapes {
		known := l.learn(id, shape, now)
		if offer.Tag != l.offer.Tag {
			known.claimed = 0
		}
	}
	l.offer, l.offeredAt = offer, now
	if now.Sub(l.prunedAt) > laneMemory {
		l.prunedAt = now
		for id, known := range l.known {
			if now.Sub(known.usedAt) > laneMemory {
				delete(l.known, id)
			}
		}
	}
}

func (l *lanes) learn(id int64, shape api.EncodedShape, now time.Time) *lane {
	if l.known[id] == nil {
		l.known[id] = &lane{wire: shape}
	}
	l.known[id].usedAt = now
	return l.known[id]
}

// shapeOf returns nil for a lane that is unknown, or whose shape cannot be read.
func (l *lanes) shapeOf(known *lane) *room.Shape {
	if known == nil {
		return nil
	}
	if known.sized == nil {
		var shape api.Shape
		if api.Decode(known.wire, &shape) == nil {
			known.sized = room.NewShape(shape, l.limits)
		}
	}
	return known.sized
}

// shapeFor returns the shape of a claim, which after a restart may be from a lane that was never offered.
func (l *lanes) shapeFor(claim api.Claim, now time.Time) *room.Shape {
	if shape := l.shapeOf(l.known[claim.Lane]); shape != nil {
		return shape
	}
	known, shape := l.learn(claim.Lane, nil, now), api.ShapeOf(claim.Spec.Pods)
	known.wire, _ = json.Marshal(shape) // it came as JSON
	known.sized = room.NewShape(shape, l.limits)
	return known.sized
}

func (l *lanes) resize(limits []*corev1.LimitRange) {
	l.limits = limits
	for _, known := range l.known {
		known.sized = nil
	}
}

// offered returns the offer as it stands now.
func (l *lanes) offered(now time.Time) []budget.Lane {
	offered := make([]budget.Lane, 0, len(l.offer.Lanes))
	for _, wire := range l.offer.Lanes {
		known := l.known[wire.ID]
		shape := l.shapeOf(known)
		if shape == nil {
			continue
		}
		o := budget.Lane{
			Lane: wire, Shape: shape,
			Doubted: now.Before(known.doubtedUntil), Misjudged: now.Before(known.misjudgedUntil), FreeOnly: now.Before(known.freeOnlyUntil),
		}
		o.Waited += api.Duration(now.Sub(l.offeredAt))
		if now.Before(known.claimedUntil) {
			o.Depth = max(o.Depth-known.claimed, 0)
		}
		if now.Before(known.restUntil) {
			o.Resting = known.restWhy
		}
		offered = append(offered, o)
	}
	return offered
}

func (l *lanes) update(id int64, change func(*lane)) {
	if known := l.known[id]; known != nil {
		change(known)
	}
}

// answered takes in how much of a request was granted, against the offer that had this tag.
func (l *lanes) answered(request api.ClaimRequest, granted int, tag string, now time.Time) {
	l.update(request.Lane, func(known *lane) {
		if granted < request.Count && request.Pending {
			known.freeOnlyUntil = later(known.freeOnlyUntil, now.Add(claimMemory))
		}
		if tag != l.offer.Tag {
			return
		}
		if !now.Before(known.claimedUntil) {
			known.claimed = 0
		}
		known.claimed, known.claimedUntil = known.claimed+granted, now.Add(claimMemory)
		if granted < request.Count && !request.Pending {
			known.claimed = 1 << 30 // the lane is empty, whatever the offer says
		}
	})
}

// doubt takes in that the scheduler has refused a member.
func (l *lanes) doubt(id int64, now time.Time) {
	l.update(id, func(known *lane) { known.doubtedUntil = later(known.doubtedUntil, now.Add(doubtMemory)) })
}

// doubtModel leaves a lane's placement to the scheduler, if that refuses pods which the model has room for.
// Only a refused pin begins this: an unpinned pod may just be waiting for the scheduler's next try.
func (l *lanes) doubtModel(w budget.Waiting, wasPinned bool, free *room.Snapshot, now time.Time) {
	l.update(w.Lane, func(known *lane) {
		if (wasPinned || w.Refused > 0 && now.Before(known.misjudgedUntil)) && free.Fits(w.Pending) {
			known.misjudgedUntil = now.Add(doubtMemory)
		}
	})
}

// started takes in that a group of the lane found room.
func (l *lanes) started(id int64) {
	l.update(id, func(known *lane) { known.setbacks, known.doubtedUntil = 0, time.Time{} })
}

// giveUp stops asking for new nodes for a shape that did not get them, for at most placeTimeout.
func (l *lanes) giveUp(id int64, placeTimeout time.Duration, now time.Time) {
	l.update(id, func(known *lane) {
		known.freeOnlyUntil = now.Add(known.backOff(time.Minute, placeTimeout))
		known.doubtedUntil = later(known.doubtedUntil, known.freeOnlyUntil)
	})
}

// returned backs off from a lane whose group has gone back, so that it is not claimed straight into the same wall.
func (l *lanes) returned(id int64, verdict api.Verdict, placeTimeout time.Duration, now time.Time) {
	switch verdict.Reason {
	case api.ReasonPlaceTimeout:
		l.giveUp(id, placeTimeout, now)
	case api.ReasonQuotaExceeded:
		l.update(id, func(known *lane) {
			known.restUntil, known.restWhy = now.Add(known.backOff(time.Second/2, 30*time.Second)), "the namespace's quota is used up"
		})
	case api.ReasonNoRoom:
		l.update(id, func(known *lane) { known.freeOnlyUntil = later(known.freeOnlyUntil, now.Add(undoRest)) })
	}
}

func (l *lane) backOff(first, most time.Duration) time.Duration {
	l.setbacks++
	return min(first<<min(l.setbacks-1, 10), most)
}

func later(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}
