package room

import "time"

const (
	// noticed is how long a pod must wait for a node autoscaler to be sure to see it.
	noticed = 10 * time.Second
	// givenUp is when Cluster Autoscaler stops expecting a node that it has asked for.
	givenUp = 15 * time.Minute
)

// Shortage works out how long new nodes take. The pods that wait as a node joins do not show it: those
// that it was added for have often found other room since, and later ones have waited far less.
type Shortage struct {
	// since is the first refusal, after the last node joined, that an autoscaler must have seen.
	since, joinedAt time.Time
	startup         time.Duration
}

// Waited takes in that a pod, refused at a time, has stopped waiting.
func (s *Shortage) Waited(refusedAt, now time.Time) {
	if refusedAt = s.sinceJoin(refusedAt); now.Sub(refusedAt) < noticed {
		return
	}
	if now.Sub(s.since) > givenUp || refusedAt.Before(s.since) {
		s.since = refusedAt
	}
}

// Joined takes in a new node, and how long the oldest pod that still waits has done so. It returns the node's
// start-up, or 0 if it cannot tell: within one start-up of another, a node may have been asked for at any time.
func (s *Shortage) Joined(longestWait time.Duration, now time.Time) time.Duration {
	startup := now.Sub(s.sinceJoin(now.Add(-longestWait)))
	if asked := now.Sub(s.since); asked <= givenUp {
		startup = max(startup, asked)
	}
	alone := now.Sub(s.joinedAt) > min(s.startup, givenUp)
	s.since, s.joinedAt = time.Time{}, now
	if !alone || startup == 0 {
		return 0
	}
	s.startup = startup
	return startup
}

func (s *Shortage) sinceJoin(t time.Time) time.Time {
	if t.Before(s.joinedAt) {
		return s.joinedAt
	}
	return t
}
