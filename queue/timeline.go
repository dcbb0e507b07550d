package queue

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/towline/towline/controlplane/api"
)

type storedEvent struct {
	api.Event
	Times int
}

// Timeline reads what has happened to a workload, oldest first. Most of it follows from the workload and its attempts.
func (s *Store) Timeline(ctx context.Context, ref Ref) ([]api.Event, error) {
	w, err := s.Get(ctx, ref)
	if err != nil {
		return nil, err
	}
	var stored []storedEvent
	rows, _ := s.users.Query(ctx, `
		SELECT happened_at, type, attempt, cluster, member, reason, message, times FROM events WHERE workload = $1
		UNION ALL
		SELECT cancelled_at, $2, 0, '', '', 'Cancelled', cancelled_by || ' asked to cancel it.', 1
		FROM workloads WHERE seq = $1 AND cancelled_at IS NOT NULL`, ref, api.EventCancelRequested)
	if err := into(&stored)(rows); err != nil {
		return nil, err
	}
	return timeline(w, stored), nil
}

// eventOrder orders events of one transaction, which share a time.
var eventOrder = []api.EventType{
	api.EventSubmitted, api.EventWarning, api.EventCancelRequested, api.EventReturned, api.EventAttemptEnded,
	api.EventClaimed, api.EventStarted, api.EventEnded, api.EventCallback,
}

func timeline(w api.Workload, stored []storedEvent) []api.Event {
	events := []api.Event{{At: w.SubmittedAt, Type: api.EventSubmitted, Message: submittedMessage(w)}}
	for _, a := range w.Attempts {
		add := func(at time.Time, kind api.EventType, reason api.Reason, message string) {
			if !at.IsZero() {
				events = append(events, api.Event{At: at, Type: kind, Attempt: a.Number, Cluster: a.Cluster, Reason: reason, Message: strings.TrimSpace(message)})
			}
		}
		add(a.ClaimedAt, api.EventClaimed, "", fmt.Sprintf("Cluster %s claimed it.", a.Cluster))
		add(a.StartedAt, api.EventStarted, "", "Every member had a node, and it started.")
		add(a.EndedAt, api.EventAttemptEnded, a.Reason, fmt.Sprintf("The attempt ended as %s. %s", a.Outcome, a.Message))
	}
	for _, e := range stored {
		if e.At = e.At.UTC(); e.Type == api.EventReturned {
			e.Message = strings.TrimSpace(fmt.Sprintf("It went back from %s unstarted, at no cost. %s", e.Cluster, e.Message))
		}
		if e.Times > 1 {
			e.Message += fmt.Sprintf(" (%d times)", e.Times)
		}
		events = append(events, e.Event)
	}
	if w.State.Final() {
		message := strings.TrimSpace(fmt.Sprintf("The workload ended as %s. %s", w.State, w.Message))
		events = append(events, api.Event{At: w.EndedAt, Type: api.EventEnded, Cluster: w.Cluster, Reason: w.Reason, Message: message})
	}
	slices.SortStableFunc(events, func(a, b api.Event) int {
		if !a.At.Equal(b.At) {
			return a.At.Compare(b.At)
		}
		return slices.Index(eventOrder, a.Type) - slices.Index(eventOrder, b.Type)
	})
	return events
}

func submittedMessage(w api.Workload) string {
	switch {
	case w.RerunOf != "":
		return fmt.Sprintf("Submitted to queue %s as a re-run of %s.", w.Queue, w.RerunOf)
	case w.Schedule != "":
		return fmt.Sprintf("Submitted to queue %s by schedule %s, for %s.", w.Queue, w.Schedule, w.ScheduledAt.Format(time.RFC3339))
	case w.NotBefore.After(w.SubmittedAt):
		return fmt.Sprintf("Submitted to queue %s, to wait until %s.", w.Queue, w.NotBefore.Format(time.RFC3339))
	}
	return fmt.Sprintf("Submitted to queue %s.", w.Queue)
}
