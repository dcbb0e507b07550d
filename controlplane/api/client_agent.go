package api

import (
	"context"
	"net/http"
	"net/url"
)

// Connect opens a session for the cluster that the client's token belongs to.
func (c *Client) Connect(ctx context.Context, hello Hello) (Session, error) {
	return call[Session](ctx, c, http.MethodPost, "/v1/agent/connect", hello)
}

// Offer waits for work that the cluster may take.
func (c *Client) Offer(ctx context.Context, request OfferRequest) (Offer, error) {
	return call[Offer](ctx, c, http.MethodPost, "/v1/agent/offer", request)
}

// Shapes fetches the shapes of lanes.
func (c *Client) Shapes(ctx context.Context, request ShapesRequest) (Shapes, error) {
	return call[Shapes](ctx, c, http.MethodPost, "/v1/agent/shapes", request)
}

// Sync reports the cluster's changes and returns its orders.
func (c *Client) Sync(ctx context.Context, sync Sync) (Orders, error) {
	return call[Orders](ctx, c, http.MethodPost, "/v1/agent/sync", sync)
}

// SendLog answers part of a LogRequest.
func (c *Client) SendLog(ctx context.Context, request string, chunk LogChunk) error {
	_, err := call[struct{}](ctx, c, http.MethodPost, "/v1/agent/logs/"+url.PathEscape(request), chunk)
	return err
}
