package api

import (
	"context"
	"net/http"
	"net/url"
	"strconv"
)

// WhoAmI describes the client's token and the control plane. Every role may call it.
func (c *Client) WhoAmI(ctx context.Context) (Identity, error) {
	return call[Identity](ctx, c, http.MethodGet, "/v1/whoami", nil)
}

// Ready reports whether the control plane can use its database. It needs no token.
func (c *Client) Ready(ctx context.Context) error {
	reply, err := c.send(ctx, http.MethodGet, "/readyz", nil)
	if err != nil {
		return err
	}
	return reply.Body.Close()
}

// CreateCluster registers a cluster, and returns its agent token.
func (c *Client) CreateCluster(ctx context.Context, cluster NewCluster) (CreatedCluster, error) {
	return call[CreatedCluster](ctx, c, http.MethodPost, "/v1/clusters", cluster)
}

// GetCluster reads a cluster.
func (c *Client) GetCluster(ctx context.Context, name string) (Cluster, error) {
	return call[Cluster](ctx, c, http.MethodGet, clusterPath(name), nil)
}

// ListClusters reads every cluster, by name.
func (c *Client) ListClusters(ctx context.Context) ([]Cluster, error) {
	page, err := call[Page[Cluster]](ctx, c, http.MethodGet, "/v1/clusters", nil)
	return page.Items, err
}

// UpdateCluster changes a cluster's labels, queues or scaler settings.
func (c *Client) UpdateCluster(ctx context.Context, name string, update ClusterUpdate) (Cluster, error) {
	return call[Cluster](ctx, c, http.MethodPatch, clusterPath(name), update)
}

// DrainCluster stops a cluster from claiming. Its state is ClusterDrained once it holds nothing.
func (c *Client) DrainCluster(ctx context.Context, name string, drain Drain) (Cluster, error) {
	return call[Cluster](ctx, c, http.MethodPost, clusterPath(name)+"/drain", drain)
}

// ResumeCluster lets a drained, suspended or lost cluster claim again.
func (c *Client) ResumeCluster(ctx context.Context, name string) (Cluster, error) {
	return call[Cluster](ctx, c, http.MethodPost, clusterPath(name)+"/resume", nil)
}

// DeclareClusterLost moves all of a cluster's work at once, without waiting for its pods to stop.
func (c *Client) DeclareClusterLost(ctx context.Context, name string) (Cluster, error) {
	return call[Cluster](ctx, c, http.MethodPost, clusterPath(name)+"/lost", nil)
}

// DeleteCluster removes a cluster that holds no work, and its tokens.
func (c *Client) DeleteCluster(ctx context.Context, name string) error {
	_, err := call[struct{}](ctx, c, http.MethodDelete, clusterPath(name), nil)
	return err
}

// ScalerDecisions reads a cluster's latest decisions, newest first. A limit of 0 means the default.
func (c *Client) ScalerDecisions(ctx context.Context, cluster string, limit int) ([]ScalerDecision, error) {
	path := clusterPath(cluster) + "/decisions"
	if limit != 0 {
		path += "?limit=" + strconv.Itoa(limit)
	}
	page, err := call[Page[ScalerDecision]](ctx, c, http.MethodGet, path, nil)
	return page.Items, err
}

// CreateToken makes a token, and returns its secret.
func (c *Client) CreateToken(ctx context.Context, token NewToken) (CreatedToken, error) {
	return call[CreatedToken](ctx, c, http.MethodPost, "/v1/tokens", token)
}

// ListTokens reads every stored token, oldest first.
func (c *Client) ListTokens(ctx context.Context) ([]Token, error) {
	page, err := call[Page[Token]](ctx, c, http.MethodGet, "/v1/tokens", nil)
	return page.Items, err
}

// RevokeToken deletes a token by its id.
func (c *Client) RevokeToken(ctx context.Context, id string) error {
	_, err := call[struct{}](ctx, c, http.MethodDelete, "/v1/tokens/"+url.PathEscape(id), nil)
	return err
}

func clusterPath(name string) string { return "/v1/clusters/" + url.PathEscape(name) }
