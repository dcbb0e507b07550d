package api

import (
	"context"
	"net/http"
	"net/url"
	"strconv"
	"time"
)

// Submit stores a workload. With an idempotency key, it is safe to repeat.
func (c *Client) Submit(ctx context.Context, spec Spec) (Workload, error) {
	return call[Workload](ctx, c, http.MethodPost, "/v1/workloads", spec)
}

// SubmitBatch stores all of the workloads or none, and returns them in order, as a list would.
func (c *Client) SubmitBatch(ctx context.Context, specs []Spec) ([]Workload, error) {
	page, err := call[Page[Workload]](ctx, c, http.MethodPost, "/v1/workloads/batch", Batch{Items: specs})
	return page.Items, err
}

// DryRun answers as SubmitBatch would, but stores nothing. Each workload has the reason why it would
// wait, and an id only if its idempotency key already names one.
func (c *Client) DryRun(ctx context.Context, specs []Spec) ([]Workload, error) {
	page, err := call[Page[Workload]](ctx, c, http.MethodPost, "/v1/workloads/batch?dryRun=true", Batch{Items: specs})
	return page.Items, err
}

// Get reads a workload by its id, or a unique prefix of it.
func (c *Client) Get(ctx context.Context, id string) (Workload, error) {
	return call[Workload](ctx, c, http.MethodGet, workloadPath(id), nil)
}

// Await reads a workload as soon as it is in a final state, or else after wait.
func (c *Client) Await(ctx context.Context, id string, wait time.Duration) (Workload, error) {
	return call[Workload](ctx, c, http.MethodGet, workloadPath(id)+"?wait="+url.QueryEscape(wait.String()), nil)
}

// ListOptions chooses a page of workloads.
type ListOptions struct {
	Filter
	Limit  int
	Cursor string
}

// List reads one page of workloads, newest first.
func (c *Client) List(ctx context.Context, o ListOptions) (Page[Workload], error) {
	query := url.Values{}
	for name, value := range map[string]string{
		"queue": o.Queue, "cluster": o.Cluster, "name": o.Name, "schedule": o.Schedule, "cursor": o.Cursor,
	} {
		if value != "" {
			query.Set(name, value)
		}
	}
	for _, state := range o.States {
		query.Add("state", string(state))
	}
	for key, value := range o.Labels {
		query.Add("label", key+"="+value)
	}
	if o.Limit != 0 {
		query.Set("limit", strconv.Itoa(o.Limit))
	}
	return call[Page[Workload]](ctx, c, http.MethodGet, "/v1/workloads?"+query.Encode(), nil)
}

// Cancel asks for a workload to be stopped and never retried. It ends once its containers have stopped.
func (c *Client) Cancel(ctx context.Context, id string) (Workload, error) {
	return call[Workload](ctx, c, http.MethodPost, workloadPath(id)+"/cancel", nil)
}

// CancelAll cancels the unfinished workloads that match, and counts them. It is safe to repeat.
func (c *Client) CancelAll(ctx context.Context, selection Selection) (int, error) {
	affected, err := call[Affected](ctx, c, http.MethodPost, "/v1/workloads/cancel", selection)
	return affected.Count, err
}

// Rerun submits a finished workload's spec again, and returns the new workload.
func (c *Client) Rerun(ctx context.Context, id string) (Workload, error) {
	return call[Workload](ctx, c, http.MethodPost, workloadPath(id)+"/rerun", nil)
}

// RerunAll re-runs the finished workloads that match and have not been re-run, and counts them.
func (c *Client) RerunAll(ctx context.Context, selection Selection) (int, error) {
	affected, err := call[Affected](ctx, c, http.MethodPost, "/v1/workloads/rerun", selection)
	return affected.Count, err
}

// Why explains what a workload waits for, cluster by cluster.
func (c *Client) Why(ctx context.Context, id string) (Why, error) {
	return call[Why](ctx, c, http.MethodGet, workloadPath(id)+"/why", nil)
}

// Timeline reads what has happened to a workload, oldest first.
func (c *Client) Timeline(ctx context.Context, id string) ([]Event, error) {
	page, err := call[Page[Event]](ctx, c, http.MethodGet, workloadPath(id)+"/timeline", nil)
	return page.Items, err
}

func workloadPath(id string) string { return "/v1/workloads/" + url.PathEscape(id) }
