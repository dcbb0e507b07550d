package budget

import (
	"fmt"

	"github.com/towline/towline/controlplane/api"
)

// mostRoomReported keeps a report cheap. More is reported once that much has been used.
const mostRoomReported = 16

// report says, for work that is left to others, whether this cluster has room for it.
// Lanes that wait unplaced in other clusters come first, as only a report can recall them.
func (b *budget) report(lanes []Lane) []api.LaneReport {
	var reports []api.LaneReport
	for _, unplaced := range []bool{true, false} {
		for i := range lanes {
			lane := &lanes[i]
			wanted := lane.Depth - b.taken[lane.ID] + lane.Unplaced
			if wanted > 0 && (lane.Unplaced > 0) == unplaced && len(reports) < api.MaxLaneReports {
				reports = append(reports, b.roomFor(lane, min(wanted, mostRoomReported)))
			}
		}
	}
	return reports
}

func (b *budget) roomFor(lane *Lane, wanted int) api.LaneReport {
	report := api.LaneReport{Lane: lane.ID}
	switch {
	case lane.Resting != "":
		report.Why = lane.Resting
	case b.Stalled:
		report.Why = "its pods are not being scheduled"
	case b.Held >= b.Max:
		report.Why = fmt.Sprintf("holds its maximum of %d workloads", b.Max)
	}
	if report.Why != "" {
		return report
	}
	trial := b.trial(lane)
	for ; report.Room < wanted && trial.Held < trial.Max; report.Room++ {
		nodes, why := trial.fit(lane)
		if why != "" {
			if report.Room == 0 {
				report.Why = b.explain(lane, why)
			}
			break
		}
		if nodes == nil {
			trial.pending += len(lane.Shape.Members)
		}
		trial.Quota, _ = trial.Quota.Without(lane.Shape)
		trial.Held++
	}
	return report
}

func (b *budget) explain(lane *Lane, why string) string {
	if why != noRoom {
		return why
	}
	why = b.Room.Explain(lane.Shape)
	switch {
	case b.keptForOthers(lane):
		return why + ", as room is being kept for older work"
	case !b.mayPend(lane):
		return why + ", and " + b.backpressure()
	}
	return why
}

func (b *budget) backpressure() string { return fmt.Sprintf("%d pods pending", b.pending) }

func (b *budget) busy() string { return fmt.Sprintf("all %d consumers are busy", b.Held) }
