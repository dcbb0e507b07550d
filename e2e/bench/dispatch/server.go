package dispatch

import (
	"cmp"
	"slices"

	"github.com/towline/towline/controlplane/api"
	"github.com/towline/towline/dataplane/budget"
)

// The server's defaults. Its rules are SQL in package queue, which this file restates.
const (
	lease          = 30
	clusterTimeout = 15 * minute
	headStart      = 1
	patience       = lease / 2
)

// entry is a workload's place in its lane, which it keeps when a claim is handed back.
type entry struct {
	*workload
	enteredAt, claimableAt int
	recalledFrom           *agent
}

// lane holds one shape's work. Its ID is the shape's index.
type lane struct {
	// waiting is in order of submission.
	waiting []entry
	// arrived counts since the scaler's last tick.
	arrived int
}

// claim is an open attempt.
type claim struct {
	*group
	attempt   int64
	enteredAt int
	recalled  bool
}

// unplacedFor is how long the server has known that it has no room: since the sync after its claim.
func (c *claim) unplacedFor(now int) int { return now - c.claimedAt - 1 }

// server is Towline's control plane.
type server struct {
	world    *world
	lanes    []lane
	agents   []*agent
	attempts int64
	// scaledAt is the scaler's last tick.
	scaledAt int
}

// Towline scores Towline at its defaults.
func Towline(s Scenario) Outcome {
	w := newWorld(s)
	return Outcome{"defaults", w.run(newServer(w))}
}

func newServer(w *world) *server {
	s := &server{world: w, lanes: make([]lane, len(w.Shapes)), scaledAt: -never}
	for _, c := range w.clusters {
		s.agents = append(s.agents, newAgent(s, c))
	}
	return s
}

func (s *server) submit(work *workload) {
	s.lanes[work.Shape].arrived++
	s.enter(entry{workload: work, enteredAt: s.world.now})
}

func (s *server) enter(e entry) {
	l := &s.lanes[e.Shape]
	e.claimableAt = s.world.now
	i, _ := slices.BinarySearchFunc(l.waiting, e.id, func(e entry, id int) int { return cmp.Compare(e.id, id) })
	l.waiting = slices.Insert(l.waiting, i, e)
}

func (s *server) step() {
	for i := range s.agents {
		if a := s.agents[s.world.inTurn(i, len(s.agents))]; a.dead {
			s.expire(a)
		} else {
			a.pass()
		}
	}
	s.recallToRoom()
	s.scale()
}

// live says whether a cluster's lease holds, as it does for a while after its death.
func (s *server) live(a *agent) bool { return !a.dead || s.world.now < a.DiesAt+lease }

// expire takes a dead cluster's work: what had not started after the lease, and the rest after the cluster timeout.
func (s *server) expire(a *agent) {
	if s.live(a) {
		return
	}
	a.room = nil
	a.claims = slices.DeleteFunc(a.claims, func(c *claim) bool {
		switch {
		case c.over:
		case !c.placed():
			s.handBack(c, nil)
		case s.world.now >= a.DiesAt+clusterTimeout:
			s.world.remove(c.group)
			s.world.fail(c.workload)
		}
		return c.over
	})
}

// handBack returns work that has not started to its place in line. That costs it no attempt.
func (s *server) handBack(c *claim, recalledFrom *agent) {
	s.world.remove(c.group)
	s.enter(entry{workload: c.workload, enteredAt: c.enteredAt, recalledFrom: recalledFrom})
}

// unplaced returns the attempts that are known to wait for room, other than one cluster's, oldest first.
func (s *server) unplaced(except *agent) []*claim {
	var all []*claim
	for _, a := range s.agents {
		for _, c := range a.holding {
			if a != except && !c.over && !c.placed() && c.unplacedFor(s.world.now) >= 0 {
				all = append(all, c)
			}
		}
	}
	slices.SortFunc(all, func(a, b *claim) int { return cmp.Compare(a.id, b.id) })
	return all
}

// offer lists the lanes that have work, waiting or unplaced elsewhere, in order of their first workload.
func (s *server) offer(a *agent) []api.Lane {
	var offer []api.Lane
	heads := map[int64]int{}
	for id, l := range s.lanes {
		if len(l.waiting) > 0 {
			heads[int64(id)] = l.waiting[0].id
			offer = append(offer, api.Lane{ID: int64(id), Depth: len(l.waiting), Waited: api.Duration(seconds(s.world.now - l.waiting[0].enteredAt))})
		}
	}
	for _, c := range s.unplaced(a) {
		id := int64(c.Shape)
		if _, offered := heads[id]; !offered {
			heads[id], offer = c.id, append(offer, api.Lane{ID: id})
		}
		offer[slices.IndexFunc(offer, func(l api.Lane) bool { return l.ID == id })].Unplaced++
	}
	slices.SortFunc(offer, func(a, b api.Lane) int { return cmp.Compare(heads[a.ID], heads[b.ID]) })
	return offer
}

// roomElsewhere adds up what other clusters have reported for a lane, and says whether there are any.
func (s *server) roomElsewhere(than *cluster, lane int64) (room int, rivals bool) {
	for _, a := range s.agents {
		if a.cluster != than && s.live(a) {
			room, rivals = room+a.room[lane], true
		}
	}
	return room, rivals
}

// grant opens an attempt, or returns nil. Free room anywhere comes before pending anywhere.
func (s *server) grant(a *agent, take budget.Take) *claim {
	l, now := &s.lanes[take.Lane], s.world.now
	room, rivals := s.roomElsewhere(a.cluster, take.Lane)
	i := slices.IndexFunc(l.waiting, func(e entry) bool {
		age := now - e.claimableAt
		return !take.Pending || !rivals || age >= headStart && (e.recalledFrom != a || age >= patience)
	})
	if i < 0 || take.Pending && room > 0 {
		return nil
	}
	e := l.waiting[i]
	l.waiting = slices.Delete(l.waiting, i, i+1)
	s.attempts++
	c := &claim{group: s.world.claim(a.cluster, e.workload, len(s.world.Shapes[e.Shape])), attempt: s.attempts, enteredAt: e.enteredAt}
	if !take.Pending {
		s.recallOvertaken(a, c)
	}
	return c
}

// recallOvertaken recalls an attempt that has long waited for room elsewhere, as younger work has just found some.
func (s *server) recallOvertaken(a *agent, fresh *claim) {
	for _, c := range s.unplaced(a) {
		if c.Shape == fresh.Shape && !c.recalled && c.id < fresh.id && c.unplacedFor(s.world.now) > patience {
			c.recalled = true
			return
		}
	}
}

// recallToRoom recalls the oldest unplaced attempts for which there is room beyond their lane's depth and the recalls under way.
func (s *server) recallToRoom() {
	unplaced, spokenFor := s.unplaced(nil), map[int]int{}
	for _, c := range unplaced {
		if c.recalled {
			spokenFor[c.Shape]++
		}
	}
	for _, c := range unplaced {
		if room, _ := s.roomElsewhere(c.cluster, int64(c.Shape)); !c.recalled && room > len(s.lanes[c.Shape].waiting)+spokenFor[c.Shape] {
			c.recalled = true
			spokenFor[c.Shape]++
		}
	}
}
