package dataplane

import (
	"context"
	"errors"
	"io"
	"maps"
	"slices"
	"time"

	"github.com/cenkalti/backoff/v7"
	corev1 "k8s.io/api/core/v1"

	"github.com/towline/towline/controlplane/api"
)

const (
	mostRelays = 32
	// logFlush gathers lines into chunks, and logPing finds out that the reader of a quiet log has left.
	logFlush = 200 * time.Millisecond
	logPing  = 5 * time.Second
)

// relay is one log on its way to the control plane.
type relay struct{ done bool }

func (c *cycle) relayLogs(requests []api.LogRequest) {
	maps.DeleteFunc(c.relays, func(id string, r *relay) bool {
		return r.done && !slices.ContainsFunc(requests, func(request api.LogRequest) bool { return request.ID == id })
	})
	for _, request := range requests {
		if c.relays[request.ID] != nil {
			continue
		}
		refusal := c.refuseLog(request)
		r := &relay{}
		c.relays[request.ID] = r
		c.tasks.Go(func() {
			c.relay(request, refusal)
			c.post(func() { r.done = true })
		})
	}
}

// refuseLog is the cluster's own guard: it does not rely on the control plane to ask only for what it may have.
func (c *cycle) refuseLog(request api.LogRequest) error {
	switch {
	case !c.ShareLogs:
		return errors.New("this cluster's agent was not started with --share-logs")
	case len(c.relays) >= mostRelays:
		return errors.New("this cluster is already sending as many logs as it will at once; try again shortly")
	}
	for key, objects := range c.objects {
		if key.Attempt == request.Attempt && objects.Pods[request.Pod] != nil {
			return nil
		}
	}
	return errors.New("the pod has been removed, and its log with it")
}

func (c *cycle) relay(request api.LogRequest, refusal error) {
	ctx, cancel := context.WithCancel(c.ctx)
	defer cancel()
	pieces, failure := make(chan []byte), refusal
	go func() {
		defer close(pieces)
		if refusal == nil {
			failure = c.readLog(ctx, request, pieces)
		}
	}()

	var chunk api.LogChunk
	var sentAt time.Time
	flush := time.NewTicker(logFlush)
	defer flush.Stop()
	for !chunk.Last {
		select {
		case piece, more := <-pieces:
			chunk.Data, chunk.Last = append(chunk.Data, piece...), !more
			if more && len(chunk.Data) < api.MaxLogChunk/2 {
				continue
			}
			if !more && failure != nil {
				chunk.Error = failure.Error()
			}
		case <-flush.C:
			if len(chunk.Data) == 0 && time.Since(sentAt) < logPing {
				continue
			}
		}
		chunk.Seq++
		if c.sendLog(ctx, request.ID, chunk) != nil {
			return
		}
		chunk.Data, sentAt = nil, time.Now()
	}
}

// readLog passes on pieces of at most half a chunk.
func (c *cycle) readLog(ctx context.Context, request api.LogRequest, pieces chan<- []byte) error {
	options := &corev1.PodLogOptions{Container: request.Container, Follow: request.Follow, TailLines: request.TailLines}
	log, err := c.kube.Core.Pods(c.Namespace).GetLogs(request.Pod, options).Stream(ctx)
	if err != nil {
		return err
	}
	defer log.Close()
	buffer := make([]byte, api.MaxLogChunk/2)
	for {
		n, err := log.Read(buffer)
		select {
		case pieces <- slices.Clone(buffer[:n]):
		case <-ctx.Done():
			return ctx.Err()
		}
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
	}
}

func (c *cycle) sendLog(ctx context.Context, request string, chunk api.LogChunk) error {
	_, err := backoff.Retry(ctx, func() (none struct{}, err error) {
		ctx, cancel := context.WithTimeout(ctx, callTimeout)
		defer cancel()
		if err = c.ControlPlane.SendLog(ctx, request, chunk); err != nil && !api.Retryable(err) {
			err = backoff.Permanent(err)
		}
		return none, err
	}, backoff.WithMaxElapsedTime(time.Minute))
	return backoff.LastError(err)
}
