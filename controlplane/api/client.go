package api

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"
)

// ClientConfig says how to reach a control plane.
type ClientConfig struct {
	Server string
	Token  string
	// CAFile, if set, holds the PEM certificates to trust instead of the system's.
	CAFile string
}

// Client calls a control plane. It is safe for concurrent use, and repeats no call by itself.
// A reply that is not a success comes back as a *Problem.
type Client struct {
	server string
	token  string
	http   *http.Client
}

// NewClient checks the configuration, and makes no call.
func NewClient(c ClientConfig) (*Client, error) {
	server, err := url.Parse(c.Server)
	if err != nil || server.Host == "" || server.Scheme != "http" && server.Scheme != "https" {
		return nil, fmt.Errorf("the server %q is not a URL such as https://towline.example.com", c.Server)
	}
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.MaxIdleConnsPerHost = 64
	// Without pings, calls would queue on a dead HTTP/2 connection until TCP gave up.
	transport.HTTP2 = &http.HTTP2Config{SendPingTimeout: 10 * time.Second, PingTimeout: 5 * time.Second}
	if c.CAFile != "" {
		pem, err := os.ReadFile(c.CAFile)
		if err != nil {
			return nil, fmt.Errorf("read the CA: %w", err)
		}
		roots := x509.NewCertPool()
		if !roots.AppendCertsFromPEM(pem) {
			return nil, fmt.Errorf("%s holds no PEM certificate", c.CAFile)
		}
		transport.TLSClientConfig = &tls.Config{RootCAs: roots}
	}
	return &Client{
		server: strings.TrimRight(c.Server, "/"),
		token:  strings.TrimSpace(c.Token), // tokens kept in files often end in a newline
		http: &http.Client{
			Transport: transport,
			// Following one would turn a POST into a GET, and seem to succeed.
			CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		},
	}, nil
}

// call sends in, if any, as JSON and decodes the reply.
func call[Out any](ctx context.Context, c *Client, method, path string, in any) (Out, error) {
	var out Out
	reply, err := c.send(ctx, method, path, in)
	if err != nil {
		return out, err
	}
	defer reply.Body.Close()
	body, err := io.ReadAll(reply.Body)
	if err == nil && reply.StatusCode != http.StatusNoContent {
		err = Decode(body, &out)
	}
	if err != nil {
		return out, fmt.Errorf("read the reply of %s: %w", c.server, err)
	}
	return out, nil
}

// send returns a successful reply, whose body the caller closes.
func (c *Client) send(ctx context.Context, method, path string, in any) (*http.Response, error) {
	var body io.Reader
	if in != nil {
		encoded, err := json.Marshal(in)
		if err != nil {
			return nil, err
		}
		body = bytes.NewReader(encoded)
	}
	request, err := http.NewRequestWithContext(ctx, method, c.server+path, body)
	if err != nil {
		return nil, err
	}
	request.Header.Set("Authorization", "Bearer "+c.token)
	request.Header.Set("Content-Type", "application/json")
	reply, err := c.http.Do(request)
	if failure, ok := errors.AsType[*url.Error](err); ok {
		return nil, fmt.Errorf("reach %s: %w", c.server, failure.Err)
	}
	if reply.StatusCode < http.StatusMultipleChoices {
		return reply, nil
	}
	defer reply.Body.Close()
	problem := &Problem{}
	if json.NewDecoder(io.LimitReader(reply.Body, 1<<20)).Decode(problem) != nil || problem.Title == "" {
		problem = &Problem{Title: fmt.Sprintf("%s answered %s", c.server, reply.Status)}
	}
	problem.Status = reply.StatusCode
	return nil, problem
}
