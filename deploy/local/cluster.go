package local

import (
	"context"
	"fmt"
	"path/filepath"
	"strconv"

	"github.com/towline/towline/controlplane/api"
	"github.com/towline/towline/deploy/local/kube"
	"github.com/towline/towline/deploy/local/kubelet"
)

type cluster struct {
	name, region string
	nodes        int
}

var clusters = []cluster{{"eu-1", "eu", 6}, {"eu-2", "eu", 3}, {"us-1", "us", 3}}

const (
	nodeCPUs   = 4
	nodeMemory = "16Gi"
	// Each cluster's workloads run in the namespace that kubectl looks in first.
	namespace = "default"
)

func (s *stack) kubeconfig(cluster string) string { return filepath.Join(s.dir, cluster+".kubeconfig") }

func (s *stack) startCluster(ctx context.Context, c cluster) error {
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	plane, err := kube.Start(ctx, kube.Config{})
	if err != nil {
		return err
	}
	s.onStop(plane.Stop)
	nodes, err := kubelet.Start(ctx, plane, kubelet.Config{NoRecord: true, Logger: s.logger.With("cluster", c.name)})
	if err != nil {
		return err
	}
	s.onStop(nodes.Stop)
	for i := range c.nodes {
		node := kubelet.Node{Name: fmt.Sprintf("%s-node-%d", c.name, i+1), CPU: strconv.Itoa(nodeCPUs), Memory: nodeMemory}
		if _, err := nodes.AddNode(ctx, node); err != nil {
			return err
		}
	}
	return kube.WriteKubeconfig(s.kubeconfig(c.name), plane.Config())
}

func (s *stack) startAgent(ctx context.Context, c cluster) error {
	created, err := s.client.CreateCluster(ctx, api.NewCluster{Name: c.name, Labels: map[string]string{"region": c.region}})
	if err != nil {
		return fmt.Errorf("register %s: %w", c.name, err)
	}
	args := []string{
		"agent", "--server", s.server, "--kubeconfig", s.kubeconfig(c.name), "--namespace", namespace,
		"--listen", "127.0.0.1:0", "--share-logs",
	}
	return s.run(ctx, "agent-"+c.name, args, []string{"TOWLINE_TOKEN=" + created.Token}, func(ctx context.Context) error {
		seen, err := s.client.GetCluster(ctx, c.name)
		if err == nil && (seen.State != api.ClusterReady || seen.Report.Nodes < c.nodes) {
			err = fmt.Errorf("the cluster is %s, with %d of %d nodes", seen.State, seen.Report.Nodes, c.nodes)
		}
		return err
	})
}
