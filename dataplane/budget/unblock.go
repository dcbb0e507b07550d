package budget

import (
	"slices"
	"time"

	"github.com/towline/towline/dataplane/room"
)

const (
	// settle gives the scheduler time to try a refused pod again before its group counts as blocked.
	settle = time.Second
	// growthNotice is long enough for a node autoscaler to have seen a pending pod.
	growthNotice = 30 * time.Second
)

// Undo is a held group to give back. It has run nothing, so this costs it nothing.
type Undo struct {
	Attempt int64
	Why     Cause
}

// Cause says why a group is undone.
type Cause string

const (
	OverLimit Cause = "the cluster had too many pending pods"
	OverMax   Cause = "the cluster held more than its maximum"
	Deadlock  Cause = "its pods held room that an older group needed"
	Oversized Cause = "the cluster's nodes cannot hold it, and its pods kept other work from starting"
)

// Unblock picks the waiting groups to give back so that the others, and the offered lanes, can start.
func Unblock(c Cluster, lanes []Lane) []Undo {
	var undos []Undo
	pending := c.Pending()
	// Planned room that others took first, or a lowered limit, can leave too many waiting.
	for n := len(c.Waiting); n > 0; n-- {
		youngest := c.Waiting[n-1]
		switch {
		case c.Held > c.Max:
			undos = append(undos, Undo{youngest.Attempt, OverMax})
		case n > 1 && pending > c.MaxPending:
			undos = append(undos, Undo{youngest.Attempt, OverLimit})
		default:
			continue
		}
		pending -= len(youngest.Pending)
		c.Held--
	}
	if len(undos) > 0 {
		return undos
	}
	blocked := slices.DeleteFunc(slices.Clone(c.Waiting), func(w Waiting) bool { return w.Refused < settle })
	if c.Room != nil {
		if undos := breakDeadlock(c.Room, blocked); undos != nil {
			return undos
		}
		if undos := evictOversized(c.Room, blocked, lanes); undos != nil {
			return undos
		}
		// The model can be sure that undoing would not help only if it knows every rule.
		blocked = slices.DeleteFunc(blocked, func(w Waiting) bool { return !w.constrained() })
	}
	if youngest := len(blocked) - 1; youngest > 0 {
		for _, w := range slices.Backward(blocked[1:]) {
			if len(w.Placed) > 0 {
				return []Undo{{w.Attempt, Deadlock}}
			}
		}
	}
	return nil
}

// breakDeadlock finds the oldest group that could start in the room that younger ones hold,
// and undoes as few of those as it takes, youngest first.
func breakDeadlock(free *room.Snapshot, blocked []Waiting) []Undo {
	for i, older := range blocked {
		if free.Fits(older.Pending) {
			continue // the scheduler will get to it
		}
		trial := free.Clone()
		var undos []Undo
		for _, younger := range slices.Backward(blocked[i+1:]) {
			if len(younger.Placed) == 0 {
				continue
			}
			release(trial, younger)
			undos = append(undos, Undo{younger.Attempt, Deadlock})
			if trial.Fits(older.Pending) {
				return undos
			}
		}
	}
	return nil
}

// evictOversized gives back a group that only new nodes could complete, if other work could start in its room.
func evictOversized(free *room.Snapshot, blocked []Waiting, lanes []Lane) []Undo {
	for _, w := range blocked {
		if w.Refused < growthNotice || len(w.Placed) == 0 {
			continue
		}
		emptied := free.Emptied()
		for _, booking := range w.Placed {
			emptied.Book(booking)
		}
		if emptied.Fits(w.Pending) {
			continue
		}
		without := free.Clone()
		release(without, w)
		helpsGroup := func(o Waiting) bool {
			return o.Attempt != w.Attempt && !free.Fits(o.Pending) && without.Fits(o.Pending)
		}
		helpsLane := func(l Lane) bool {
			return l.Depth > 0 && l.Resting == "" && !free.Holds(l.Shape) && without.Holds(l.Shape)
		}
		if slices.ContainsFunc(blocked, helpsGroup) || slices.ContainsFunc(lanes, helpsLane) {
			return []Undo{{w.Attempt, Oversized}}
		}
	}
	return nil
}

func release(s *room.Snapshot, w Waiting) {
	for _, booking := range w.Placed {
		s.Release(booking)
	}
}
