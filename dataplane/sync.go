package dataplane

import (
	"math"
	"reflect"
	"slices"
	"time"

	"github.com/towline/towline/controlplane/api"
	"github.com/towline/towline/dataplane/budget"
	"github.com/towline/towline/dataplane/group"
)

const (
	// reportPause is the least time between syncs that only update the cluster's report.
	reportPause = 500 * time.Millisecond
	// burstPause lets the news of a burst gather, as a sync costs Postgres much the same for one group as for ten.
	burstPause = 50 * time.Millisecond
	// slowPlan is how long a plan may take before fruitless ones are spaced out.
	slowPlan = 2 * time.Millisecond
	// membersPerSync keeps a sync within the server's limit on bodies, as each may carry a message and a log.
	membersPerSync = 512
)

// sync starts the next sync, if the last one is answered and there is a reason to.
func (c *cycle) sync(cluster budget.Cluster, offered []budget.Lane) {
	silence := c.world.Now.Sub(c.link.sentAt)
	moreIsComing := cluster.Launching > 0 && c.writer.bursting(c.world.Now)
	if c.link.epoch == 0 || c.link.busy || moreIsComing && silence < burstPause {
		return
	}
	sync := c.changes()
	cluster.Held = len(sync.Held)
	if c.link.adopting {
		offered = nil // what the cluster holds is not known yet
	}
	plan := c.plan(cluster, offered)
	sync.Claims, sync.Lanes = requestsFor(plan.Takes), plan.Reports

	news := len(sync.Claims)+len(sync.Starts)+len(sync.Ends)+len(sync.Progress)+len(sync.Warnings) > 0
	due := news || c.link.adopting || c.link.wanted != nil || silence >= api.RenewAfter(c.world.Contact.Lease, len(sync.Held))
	if !due && silence < reportPause {
		return
	}
	sync.Report = c.report(cluster)
	if !due && slices.Equal(sync.Lanes, c.link.last.Lanes) && reflect.DeepEqual(sync.Report, c.link.last.Report) {
		return
	}
	sync.Report.NodeStartups = c.startups.take()
	tag := c.lanes.offer.Tag
	c.send(sync, func(orders api.Orders) { c.obey(sync, plan.Takes, tag, orders) })
}

// plan decides what to claim. With thousands of shapes that do not fit, it keeps to a tenth of the cycle's time.
func (c *cycle) plan(cluster budget.Cluster, offered []budget.Lane) budget.Plan {
	began := time.Now()
	if began.Before(c.link.planAfter) {
		return budget.Plan{Reports: c.link.last.Lanes}
	}
	plan := budget.Decide(cluster, offered, c.lanes.offer.Usage)
	if took := time.Since(began); took > slowPlan && len(plan.Takes) == 0 && len(offered) > api.MaxLaneReports {
		c.link.planAfter = began.Add(min(10*took, reportPause))
	}
	return plan
}

// changes returns what the groups have to report. Whatever it returns must be sent.
func (c *cycle) changes() api.Sync {
	var sync api.Sync
	members := 0
	for attempt, g := range c.groups {
		sync.Warnings = append(sync.Warnings, g.TakeWarnings()...)
		switch phase := g.Phase(); {
		case phase == group.Holding:
			if progress := g.Progress(c.world.Now); progress != g.reported {
				g.reported = progress
				sync.Progress = append(sync.Progress, progress)
			}
		case members >= membersPerSync:
		case phase == group.Starting:
			members += g.Size()
			sync.Starts = append(sync.Starts, g.Start())
		case phase == group.Ended:
			members += g.Size()
			sync.Ends = append(sync.Ends, g.End())
			continue
		}
		sync.Held = append(sync.Held, attempt)
	}
	return sync
}

func requestsFor(takes []budget.Take) []api.ClaimRequest {
	var requests []api.ClaimRequest
	for _, take := range takes {
		i := slices.IndexFunc(requests, func(r api.ClaimRequest) bool { return r.Lane == take.Lane && r.Pending == take.Pending })
		if i < 0 {
			i, requests = len(requests), append(requests, api.ClaimRequest{Lane: take.Lane, Pending: take.Pending})
		}
		requests[i].Count++
	}
	return requests
}

func (c *cycle) report(cluster budget.Cluster) api.ClusterReport {
	placeholders, placed := c.warmth.Size()
	report := api.ClusterReport{
		PendingPods: cluster.Pending(), MaxPendingPods: c.MaxPendingPods, Placeholders: placeholders,
		Supply:      cluster.Held - len(cluster.Waiting) + int(math.Round(placed*float64(idle(cluster)))),
		UnplacedFor: api.Duration(c.startups.longestWait(c.world.Now).Truncate(time.Second)),
		Notices:     c.notices,
	}
	if notice := c.warmth.Notice(); notice != "" {
		report.Notices = append(slices.Clip(c.notices), notice)
	}
	if cluster.Room != nil {
		nodes, all, free := cluster.Room.Totals()
		report.ReadsNodes, report.Nodes = true, nodes
		report.MilliCPU, report.FreeMilliCPU = all.MilliCPU, free.MilliCPU
		report.MemoryBytes, report.FreeMemoryBytes = all.Memory, free.Memory
	}
	return report
}
