// Package kube runs a real, throwaway Kubernetes control plane as plain
// processes: etcd, the API server, the scheduler and the controller manager.
// It has no nodes; package kubelet simulates those.
//
// The API server listens on loopback and takes only random tokens. etcd listens
// on a socket in a private folder, and the others listen on nothing.
package kube

import (
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"maps"
	"slices"
	"time"

	"k8s.io/client-go/kubernetes"

	"github.com/towline/towline/deploy/local/child"
	"github.com/towline/towline/deploy/local/tools"
)

const startTimeout = 5 * time.Minute

// Config holds a control plane's options. The zero value is usable.
type Config struct {
	// Controllers are run besides the usual ones, as in "daemonset-controller".
	Controllers []string
	// These flags follow the usual ones, and so override them.
	APIServerFlags, SchedulerFlags, ControllerManagerFlags []string
	// Progress hears about any installation; nil means standard error.
	Progress io.Writer
}

// A Cluster is a running control plane.
type Cluster struct {
	// Access is the administrator's.
	Access
	// Client acts as the administrator, in protobuf and with no rate limit.
	Client kubernetes.Interface

	programs    tools.Paths
	dir         string // every program's working folder
	removeDir   func()
	credentials credentials
	processes   []*child.Process // in the order started
}

// Start starts a control plane, and waits until it schedules pods. ctx bounds
// only the start.
func Start(ctx context.Context, config Config) (*Cluster, error) {
	c := &Cluster{programs: tools.Paths{}}
	for _, pkg := range []tools.Package{tools.Etcd, tools.Kubernetes} {
		paths, err := pkg.Find(ctx, config.Progress)
		if err != nil {
			return nil, err
		}
		maps.Copy(c.programs, paths)
	}
	var err error
	if c.dir, c.removeDir, err = child.TempDir("", "towline-kube-"); err != nil {
		return nil, err
	}
	if err := c.start(ctx, config); err != nil {
		c.Stop()
		return nil, fmt.Errorf("start Kubernetes: %w", err)
	}
	return c, nil
}

func (c *Cluster) start(ctx context.Context, config Config) (err error) {
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	if c.credentials, err = writeCredentials(c.dir); err != nil {
		return err
	}
	if err := c.startEtcd(ctx); err != nil {
		return err
	}
	if err := child.RetryIfPortTaken(func() error { return c.startAPIServer(ctx, config) }); err != nil {
		return err
	}
	return c.startControllers(ctx, config)
}

// Stop ends the control plane and removes its data.
func (c *Cluster) Stop() {
	for _, process := range slices.Backward(c.processes) {
		process.Kill()
	}
	c.removeDir()
}

// KubeletTLS returns the settings for a kubelet's server on loopback: the API
// server trusts it, and it admits only the API server.
func (c *Cluster) KubeletTLS() *tls.Config { return c.credentials.mutualTLS() }
