// Package kube is the agent's way to its Kubernetes API server: writes, watches and the leader's Lease.
package kube

import (
	"context"
	"fmt"
	"net/http"
	"strconv"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	coordination "k8s.io/client-go/kubernetes/typed/coordination/v1"
	core "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"

	"github.com/towline/towline/dataplane/group"
)

const (
	writeTimeout = 35 * time.Second // admission webhooks may take 30 s
	logTimeout   = 5 * time.Second
	logTailLines = 50
	logTailBytes = 8 << 10
)

// Client calls one API server.
type Client struct {
	Core   core.CoreV1Interface
	leases coordination.LeasesGetter
	// throttled counts 429 replies, which client-go retries unseen.
	throttled atomic.Int64
	// skew is how far the API server's clock is ahead of ours.
	skew atomic.Int64
}

// NewClient makes no call.
func NewClient(config *rest.Config, userAgent string) (*Client, error) {
	c := &Client{}
	config = rest.CopyConfig(config)
	config.UserAgent = userAgent
	config.ContentType = runtime.ContentTypeProtobuf
	// The budget's window paces the agent, and follows the API server's own flow control.
	config.QPS = -1
	// Pod Security warnings quote specs, which stay out of logs.
	config.WarningHandlerWithContext = rest.NoWarnings{}
	config.Wrap(func(next http.RoundTripper) http.RoundTripper { return observer{c, next} })
	var err error
	if c.Core, err = core.NewForConfig(config); err != nil {
		return nil, err
	}
	c.leases, err = coordination.NewForConfig(config)
	return c, err
}

type observer struct {
	*Client
	next http.RoundTripper
}

func (o observer) RoundTrip(request *http.Request) (*http.Response, error) {
	reply, err := o.next.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	if reply.StatusCode == http.StatusTooManyRequests {
		o.throttled.Add(1)
	}
	if date, err := http.ParseTime(reply.Header.Get("Date")); err == nil {
		o.skew.Store(int64(time.Until(date)))
	}
	return reply, nil
}

// Throttled returns how many calls the API server has asked to be made later.
func (c *Client) Throttled() int64 { return c.throttled.Load() }

// Local converts a time on the API server's clock to ours, to within a second. That clock is the only
// one that an agent shares with its successor on another node.
func (c *Client) Local(t time.Time) time.Time {
	now := time.Now()
	return now.Add(t.Sub(now) - time.Duration(c.skew.Load()))
}

func (c *Client) remote(t time.Time) time.Time {
	now := time.Now()
	return now.Add(t.Sub(now) + time.Duration(c.skew.Load()))
}

// Do carries out a write.
func (c *Client) Do(ctx context.Context, namespace string, w group.Write) group.Answer {
	ctx, cancel := context.WithTimeout(ctx, writeTimeout)
	defer cancel()
	var a group.Answer
	switch w.Kind {
	case group.CreatePod:
		a.Pod, a.Err = c.Core.Pods(namespace).Create(ctx, w.Pod, metav1.CreateOptions{})
	case group.DeletePod:
		options := metav1.NewDeleteOptions(int64(w.Grace / time.Second))
		if w.UID != "" {
			options.Preconditions = metav1.NewUIDPreconditions(string(w.UID))
		}
		a.Err = c.Core.Pods(namespace).Delete(ctx, w.Name, *options)
	case group.NudgePod:
		patch := fmt.Appendf(nil, `{"metadata":{"annotations":{%q:%q}}}`, group.AnnotationNudge, strconv.FormatInt(time.Now().UnixMilli(), 10))
		_, a.Err = c.Core.Pods(namespace).Patch(ctx, w.Name, types.MergePatchType, patch, metav1.PatchOptions{})
	case group.ReadLog:
		a.Log, a.Err = c.logTail(ctx, namespace, w)
	case group.CreateBarrier:
		_, a.Err = c.Core.ConfigMaps(namespace).Create(ctx, w.Barrier, metav1.CreateOptions{})
	case group.DeleteBarrier:
		a.Err = c.Core.ConfigMaps(namespace).Delete(ctx, w.Name, metav1.DeleteOptions{})
	}
	return a
}

func (c *Client) logTail(ctx context.Context, namespace string, w group.Write) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, logTimeout)
	defer cancel()
	// LimitBytes cuts the end, which is the part that matters, so it only guards memory.
	options := &corev1.PodLogOptions{Container: w.Container, TailLines: new(int64(logTailLines)), LimitBytes: new(int64(4 << 20))}
	log, err := c.Core.Pods(namespace).GetLogs(w.Name, options).DoRaw(ctx)
	if err != nil {
		return "", err
	}
	return string(log[max(len(log)-logTailBytes, 0):]), nil
}
