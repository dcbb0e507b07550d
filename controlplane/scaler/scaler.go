// Package scaler decides how many consumers each cluster should have.
//
// A consumer carries one workload from claim to end. Decide reads no clock,
// does no I/O and changes none of its arguments, so a simulation runs the same
// code as the server. docs/scaling.md explains the method.
package scaler

// Decide returns a Decision for each of o.Clusters, in the same order.
func Decide(t Timing, o Observation) []Decision {
	c := newClock(t, o)
	f := newFleet(c, o)
	f.shareDemand(c)
	for i := range f.clusters {
		f.clusters[i].size(c)
	}
	f.passOn(c)
	decisions := make([]Decision, len(f.clusters))
	for i := range f.clusters {
		decisions[i] = f.clusters[i].decide(c, f)
	}
	return decisions
}
