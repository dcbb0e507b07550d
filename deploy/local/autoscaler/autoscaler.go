// Package autoscaler stands in for a node autoscaler over simulated nodes. It
// follows Cluster Autoscaler's rules, for one pool of like nodes:
//
//   - It adds nodes for unschedulable pods that would fit on a new one, so not for
//     pinned pods, nor for those below priority -10 or about to preempt others.
//     Nodes on their way count as supply.
//   - It removes a node that has stayed under half used, if its pods may be
//     evicted and fit elsewhere. A running pod without a controller may be evicted
//     only if it is annotated as safe to evict. Finished pods count for nothing.
//
// Fit means requests, node affinity and taints. Constraints between pods, host
// ports and volumes are not modelled.
package autoscaler

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	corelisters "k8s.io/client-go/listers/core/v1"

	"github.com/towline/towline/deploy/local/kubelet"
)

// Config describes the pool.
type Config struct {
	// Node is what each node is like. Its name, if any, is used as a prefix.
	Node kubelet.Node
	// Min and Max bound the pool's nodes, counting those on their way. Max is
	// required. The first Min are there from the start.
	Min, Max int
	// StartDelay is how long a node takes to arrive.
	StartDelay time.Duration
	// IdleDelay is how long a node must be unneeded before it is tainted for
	// removal. It goes a second later. The default is ten minutes.
	IdleDelay time.Duration
	// Interval is the time between decisions; by default 200 ms.
	Interval time.Duration
	// Logger hears of failed API calls; nil means slog's default.
	Logger *slog.Logger
}

// A Lifetime is one node's history. Times are zero for what has not happened.
type Lifetime struct {
	Node                      string
	Requested, Ready, Removed time.Time
}

// An Autoscaler manages the nodes that it added, and only takes note of others.
type Autoscaler struct {
	config   Config
	client   kubernetes.Interface
	kubelet  *kubelet.Kubelet
	pods     corelisters.PodLister
	nodes    corelisters.NodeLister
	template *corev1.Node
	machines []*machine // present or on their way; belongs to the loop
	stop     func()

	mu      sync.Mutex // guards the Lifetimes, which only the loop writes
	history []*Lifetime
}

// Start starts an autoscaler that adds nodes through k. ctx bounds only the start.
func Start(ctx context.Context, client kubernetes.Interface, k *kubelet.Kubelet, config Config) (*Autoscaler, error) {
	if config.Max < 1 || config.Min < 0 || config.Min > config.Max {
		return nil, fmt.Errorf("autoscaler needs 0 <= Min <= Max and Max >= 1, but has Min %d and Max %d", config.Min, config.Max)
	}
	if min(config.StartDelay, config.IdleDelay, config.Interval) < 0 {
		return nil, errors.New("autoscaler's StartDelay, IdleDelay and Interval cannot be negative")
	}
	config.Node.Name = cmp.Or(config.Node.Name, "auto")
	config.IdleDelay = cmp.Or(config.IdleDelay, 10*time.Minute)
	config.Interval = cmp.Or(config.Interval, 200*time.Millisecond)
	config.Logger = cmp.Or(config.Logger, slog.Default())

	factory := informers.NewSharedInformerFactory(client, 0)
	a := &Autoscaler{config: config, client: client, kubelet: k, pods: factory.Core().V1().Pods().Lister(), nodes: factory.Core().V1().Nodes().Lister()}
	var err error
	if a.template, err = a.newNode().Object(); err != nil {
		return nil, err
	}
	a.request(config.Min, time.Now(), 0)
	if err := a.addArrivals(ctx, time.Now()); err != nil {
		return nil, err
	}

	runCtx, cancel := context.WithCancel(context.Background())
	var loop sync.WaitGroup
	a.stop = func() {
		cancel()
		loop.Wait()
		factory.Shutdown()
	}
	factory.StartWithContext(runCtx)
	if err := factory.WaitForCacheSyncWithContext(ctx).AsError(); err != nil {
		a.Stop()
		return nil, fmt.Errorf("start the autoscaler: %w", err)
	}
	loop.Go(func() { a.run(runCtx) })
	return a, nil
}

// Stop ends the autoscaler and leaves its nodes as they are.
func (a *Autoscaler) Stop() { a.stop() }

// History returns every node ever requested, in order.
func (a *Autoscaler) History() []Lifetime {
	a.mu.Lock()
	defer a.mu.Unlock()
	history := make([]Lifetime, len(a.history))
	for i, lifetime := range a.history {
		history[i] = *lifetime
	}
	return history
}

// Size counts the pool's nodes that have arrived and those on their way.
func (a *Autoscaler) Size() (ready, starting int) {
	for _, lifetime := range a.History() {
		if lifetime.Ready.IsZero() {
			starting++
		} else if lifetime.Removed.IsZero() {
			ready++
		}
	}
	return ready, starting
}

func (a *Autoscaler) run(ctx context.Context) {
	ticker := time.NewTicker(a.config.Interval)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		if err := a.pass(ctx, time.Now()); err != nil && ctx.Err() == nil {
			a.config.Logger.Warn("node autoscaler will try again", "error", err)
		}
	}
}

func (a *Autoscaler) pass(ctx context.Context, now time.Time) error {
	s, err := a.snapshot(ctx)
	if err != nil {
		return err
	}
	plan := decide(s, a.config.Min, a.config.Max)
	a.request(plan.add, now, a.config.StartDelay)
	err = a.addArrivals(ctx, now)
	for _, m := range slices.Clone(a.machines) {
		err = errors.Join(err, a.retire(ctx, m, plan.unneeded.Has(m.Node), now))
	}
	return err
}
