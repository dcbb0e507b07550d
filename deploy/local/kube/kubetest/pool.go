package kubetest

import (
	"context"
	"errors"
	"strings"
	"sync"
	"testing"

	"github.com/towline/towline/deploy/local/kube"
)

// loanLimit bounds memory and start-up work however many tests run at once.
const loanLimit = 6

var shared = newPool()

type pool struct {
	mu       sync.Mutex
	returned *sync.Cond
	idle     []*pooledCluster
	lent     map[testing.TB]int
}

func newPool() *pool {
	p := &pool{lent: map[testing.TB]int{}}
	p.returned = sync.NewCond(&p.mu)
	return p
}

// borrow returns n clusters, starting those that the pool lacks, and takes them
// back when t ends.
func (p *pool) borrow(t testing.TB, n int) ([]*pooledCluster, error) {
	clusters := p.reserve(t, n)
	t.Cleanup(func() { p.giveBack(t, clusters) })
	errs := make([]error, n)
	var starting sync.WaitGroup
	for i := range clusters {
		if clusters[i] == nil {
			starting.Go(func() { clusters[i], errs[i] = startCluster(t.Context()) })
		}
	}
	starting.Wait()
	return clusters, errors.Join(errs...)
}

// reserve waits for t's turn and returns n slots, nil where no cluster is idle.
func (p *pool) reserve(t testing.TB, n int) []*pooledCluster {
	p.mu.Lock()
	defer p.mu.Unlock()
	for !p.mayLend(t, n) {
		p.returned.Wait()
	}
	p.lent[t] += n
	clusters := make([]*pooledCluster, n)
	p.idle = p.idle[copy(clusters, p.idle):]
	return clusters
}

// mayLend never makes a test wait while it or its parent holds a cluster, so
// there can be no deadlock.
func (p *pool) mayLend(t testing.TB, n int) bool {
	total := 0
	for holder, count := range p.lent {
		if strings.HasPrefix(t.Name()+"/", holder.Name()+"/") {
			return true
		}
		total += count
	}
	return total == 0 || total+n <= loanLimit
}

func (p *pool) giveBack(t testing.TB, clusters []*pooledCluster) {
	var clean []*pooledCluster
	for _, cluster := range clusters {
		if cluster == nil {
			continue
		}
		if err := cluster.wipe(); err != nil {
			t.Errorf("wipe a borrowed cluster: %v", err)
			cluster.Stop()
			continue
		}
		clean = append(clean, cluster)
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.idle = append(p.idle, clean...)
	if p.lent[t] -= len(clusters); p.lent[t] == 0 {
		delete(p.lent, t)
	}
	p.returned.Broadcast()
}

func (p *pool) stop() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, cluster := range p.idle {
		cluster.Stop()
	}
	p.idle = nil
}

func startCluster(ctx context.Context) (*pooledCluster, error) {
	cluster, err := kube.Start(ctx, kube.Config{})
	if err != nil {
		return nil, err
	}
	pooled, err := takeStock(ctx, cluster)
	if err != nil {
		cluster.Stop()
	}
	return pooled, err
}
