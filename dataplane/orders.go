package dataplane

import (
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/towline/towline/controlplane/api"
	"github.com/towline/towline/dataplane/budget"
	"github.com/towline/towline/dataplane/group"
)

// obey takes in the answer to a sync, whose takes were chosen from the offer with this tag.
func (c *cycle) obey(sync api.Sync, takes []budget.Take, tag string, orders api.Orders) {
	now := c.world.Now
	for _, end := range sync.Ends {
		c.close(c.groups[end.Attempt], end.Verdict)
	}

	plans := map[int64][]budget.Take{}
	for _, take := range takes {
		plans[take.Lane] = append(plans[take.Lane], take)
	}
	granted := map[int64]int{}
	for _, claim := range orders.Claims {
		var nodes []string
		if n := granted[claim.Lane]; n < len(plans[claim.Lane]) {
			nodes = plans[claim.Lane][n].Nodes
		}
		granted[claim.Lane]++
		c.admit(claim, nodes)
	}
	c.awaitAdoption(orders.Deferred)
	for _, request := range sync.Claims {
		n := min(granted[request.Lane], request.Count)
		granted[request.Lane] -= n
		c.lanes.answered(request, n, tag, now)
	}

	for _, attempt := range orders.Started {
		if g := c.groups[attempt]; g != nil {
			g.Accept(now)
			c.lanes.started(g.Claim.Lane)
			c.metrics.placement.Observe(now.Sub(g.claimedAt).Seconds())
		}
	}
	for _, stop := range orders.Stops {
		if g := c.groups[stop.Attempt]; g != nil {
			g.Order(stop.Verdict, &c.world)
		}
	}
	c.expect(orders.Scale)
	c.relayLogs(orders.Logs)
}

// admit follows a claim: a new one, or one that an earlier leader left.
func (c *cycle) admit(claim api.Claim, nodes []string) {
	if c.groups[claim.Attempt] != nil {
		return
	}
	now := c.world.Now
	g := &held{shape: c.lanes.shapeFor(claim, now), claimedAt: now, reported: api.Progress{Attempt: claim.Attempt}}
	c.groups[claim.Attempt] = g
	objects := c.objects[group.Key{Attempt: claim.Attempt, Workload: claim.Workload}]
	switch {
	case objects != nil:
		pods := slices.Collect(maps.Values(objects.Pods))
		g.Group = group.Adopt(claim, pods, objects.Barrier != nil, now)
		for _, pod := range pods {
			c.replayWarnings(g, pod)
		}
		c.Logger.Info("adopted", "workload", claim.Workload, "attempt", claim.Attempt)
	case claim.Started:
		g.Group = group.Adopt(claim, nil, false, now)
	default:
		g.Group, g.pinned = group.New(claim, nodes, now), nodes != nil
	}
}

// awaitAdoption keeps the sweeper off the pods of attempts whose specs are still to come.
func (c *cycle) awaitAdoption(attempts []int64) {
	if c.link.adopting = len(attempts) > 0; !c.link.adopting {
		return
	}
	awaited := sets.New(attempts...)
	for key, objects := range c.objects {
		if awaited.Has(key.Attempt) {
			objects.Since = c.world.Now
		}
	}
}

// close lets go of a group whose end is acknowledged. Its pods are the sweeper's from here on.
func (c *cycle) close(g *held, verdict api.Verdict) {
	delete(c.groups, g.Claim.Attempt)
	if objects := c.objects[g.Key()]; objects != nil {
		objects.Closed, objects.Since = true, c.world.Now
	}
	c.metrics.ended.WithLabelValues(string(verdict.Outcome), string(verdict.Reason)).Inc()
	if verdict.Outcome != api.OutcomeSucceeded {
		c.Logger.Info("ended", "workload", g.Claim.Workload, "attempt", g.Claim.Attempt, "outcome", verdict.Outcome, "reason", verdict.Reason)
	}
	if verdict.Outcome == api.OutcomeReturned {
		c.lanes.returned(g.Claim.Lane, verdict, c.PlaceTimeout, c.world.Now)
	}
	if verdict.Reason == api.ReasonQuotaExceeded {
		c.writer.oneAtATime()
	}
}
