package api

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/url"
	"strconv"
)

// Logs opens a member's log, which the caller closes. One that is cut short ends in an error other than io.EOF.
func (c *Client) Logs(ctx context.Context, id string, o LogOptions) (io.ReadCloser, error) {
	query := url.Values{"member": {o.Member}, "container": {o.Container}, "follow": {strconv.FormatBool(o.Follow)}}
	if o.Attempt != 0 {
		query.Set("attempt", strconv.FormatInt(o.Attempt, 10))
	}
	if o.TailLines != nil {
		query.Set("tail", strconv.FormatInt(*o.TailLines, 10))
	}
	reply, err := c.send(ctx, http.MethodGet, workloadPath(id)+"/logs?"+query.Encode(), nil) //nolint:bodyclose // the caller does
	if err != nil {
		return nil, err
	}
	return logReader{reply.Body, reply}, nil
}

type logReader struct {
	io.Closer
	reply *http.Response
}

func (r logReader) Read(p []byte) (int, error) {
	n, err := r.reply.Body.Read(p)
	if errors.Is(err, io.EOF) {
		if why := r.reply.Trailer.Get(LogErrorTrailer); why != "" {
			return n, errors.New(why)
		}
	}
	return n, err
}
