package api

import (
	"context"
	"net/http"
	"net/url"
)

// SetSchedule creates or replaces a schedule. It is safe to repeat: the same spec changes nothing.
func (c *Client) SetSchedule(ctx context.Context, schedule Schedule) (Schedule, error) {
	return call[Schedule](ctx, c, http.MethodPut, schedulePath(schedule.Name), schedule.ScheduleSpec)
}

// GetSchedule reads a schedule.
func (c *Client) GetSchedule(ctx context.Context, name string) (Schedule, error) {
	return call[Schedule](ctx, c, http.MethodGet, schedulePath(name), nil)
}

// ListSchedules reads every schedule of a queue, or of all queues if it is empty, by name and without pods.
func (c *Client) ListSchedules(ctx context.Context, queue string) ([]Schedule, error) {
	var all []Schedule
	for query := (url.Values{"queue": {queue}, "limit": {"1000"}}); ; {
		page, err := call[Page[Schedule]](ctx, c, http.MethodGet, "/v1/schedules?"+query.Encode(), nil)
		if err != nil {
			return nil, err
		}
		if all = append(all, page.Items...); page.Next == "" {
			return all, nil
		}
		query.Set("cursor", page.Next)
	}
}

// SuspendSchedule keeps a schedule from firing.
func (c *Client) SuspendSchedule(ctx context.Context, name string) (Schedule, error) {
	return call[Schedule](ctx, c, http.MethodPost, schedulePath(name)+"/suspend", nil)
}

// ResumeSchedule lets a schedule fire again, from its next time.
func (c *Client) ResumeSchedule(ctx context.Context, name string) (Schedule, error) {
	return call[Schedule](ctx, c, http.MethodPost, schedulePath(name)+"/resume", nil)
}

// RunSchedule submits a schedule's workload now, even if it is suspended. Unless it allows overlap,
// that is a 409 while an earlier one is unfinished.
func (c *Client) RunSchedule(ctx context.Context, name string) (Workload, error) {
	return call[Workload](ctx, c, http.MethodPost, schedulePath(name)+"/run", nil)
}

// DeleteSchedule removes a schedule, and leaves its workloads alone.
func (c *Client) DeleteSchedule(ctx context.Context, name string) error {
	_, err := call[struct{}](ctx, c, http.MethodDelete, schedulePath(name), nil)
	return err
}

func schedulePath(name string) string { return "/v1/schedules/" + url.PathEscape(name) }
