package api

import (
	"context"
	"net/http"
	"net/url"
)

// SetQueue replaces a queue's settings.
func (c *Client) SetQueue(ctx context.Context, queue Queue) (Queue, error) {
	return call[Queue](ctx, c, http.MethodPut, queuePath(queue.Name), queue.QueueSettings)
}

// GetQueue reads a queue's settings and counts.
func (c *Client) GetQueue(ctx context.Context, name string) (Queue, error) {
	return call[Queue](ctx, c, http.MethodGet, queuePath(name), nil)
}

// ListQueues reads the queues that have settings or have had work lately, by name.
func (c *Client) ListQueues(ctx context.Context) ([]Queue, error) {
	page, err := call[Page[Queue]](ctx, c, http.MethodGet, "/v1/queues", nil)
	return page.Items, err
}

// PauseQueue stops claims from a queue, and returns what it has not started. Submissions go on.
func (c *Client) PauseQueue(ctx context.Context, name string) (Queue, error) {
	return call[Queue](ctx, c, http.MethodPost, queuePath(name)+"/pause", nil)
}

// ResumeQueue undoes PauseQueue.
func (c *Client) ResumeQueue(ctx context.Context, name string) (Queue, error) {
	return call[Queue](ctx, c, http.MethodPost, queuePath(name)+"/resume", nil)
}

// DeleteQueue removes the settings of a queue that has no unfinished workloads.
func (c *Client) DeleteQueue(ctx context.Context, name string) error {
	_, err := call[struct{}](ctx, c, http.MethodDelete, queuePath(name), nil)
	return err
}

func queuePath(name string) string { return "/v1/queues/" + url.PathEscape(name) }
