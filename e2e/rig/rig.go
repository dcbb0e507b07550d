// Package rig sets up Towline for end-to-end tests: the built binary as real processes, on real
// Postgres and real Kubernetes control planes, joined by links that a test can break.
//
// When a test ends, what the kubelets saw is checked against Towline's promises.
package rig

import (
	"crypto/rand"
	"fmt"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/towline/towline/controlplane/api"
	"github.com/towline/towline/deploy/local/kube/kubetest"
	"github.com/towline/towline/deploy/local/postgres/pgtest"
)

// Main runs a package's tests, and then stops what they shared.
func Main(m *testing.M) { kubetest.Main(m, pgtest.Stop, removeBinary) }

// Options has usable zero values.
type Options struct {
	// Clusters is how many to register; by default one. They have no nodes and no agent yet.
	Clusters int
	// Regions gives clusters the label "region", in order.
	Regions []string
	// DatabaseURL is for tests that bring their own Postgres.
	DatabaseURL string
	ServerFlags []string
	// Loans, if any, are the clusters to use instead of borrowed ones.
	Loans []*kubetest.Loan
	// Direct has Client and agents call the first server with no link between, for benchmarks.
	Direct bool
}

// Rig is a control plane and its clusters.
type Rig struct {
	// Client is an administrator's, and reaches whichever servers are up.
	*api.Client
	Token string
	// Front is the link that Client uses.
	Front    *Link
	Server   *Process
	Clusters []*Cluster
	// MayOverlap tells the audit that the test has lost a node or a cluster on purpose.
	MayOverlap bool
	// Unaudited leaves it to the test to judge what the kubelets saw.
	Unaudited bool

	t       testing.TB
	options Options

	mu      sync.Mutex
	servers []*Process
	specs   map[string]api.Spec // by workload
}

// New starts one server, and registers clusters named c1, c2 and so on.
func New(t testing.TB, options Options) *Rig {
	t.Helper()
	r := &Rig{t: t, options: options, Token: "admin-" + rand.Text(), specs: map[string]api.Spec{}}
	loans := options.Loans
	if loans == nil {
		loans = kubetest.Clusters(t, max(options.Clusters, len(options.Regions), 1))
	}
	if options.DatabaseURL == "" {
		r.options.DatabaseURL = pgtest.URL(t)
	}
	r.Server = r.StartServer()
	r.Front = r.newLink()
	var err error
	r.Client, err = api.NewClient(api.ClientConfig{Server: r.Front.URL, Token: r.Token})
	require.NoError(t, err)

	for i, loan := range loans {
		c := &Cluster{Loan: loan, Name: fmt.Sprintf("c%d", i+1), Labels: map[string]string{}, Link: r.newLink(), t: t}
		c.Labels["name"] = c.Name
		if i < len(options.Regions) {
			c.Labels["region"] = options.Regions[i]
		}
		created, err := r.CreateCluster(t.Context(), api.NewCluster{Name: c.Name, Labels: c.Labels})
		require.NoError(t, err)
		c.Token, c.Account = created.Token, loan.Access
		r.Clusters = append(r.Clusters, c)
	}
	t.Cleanup(func() {
		if r.Unaudited {
			return
		}
		for _, breach := range r.Audit() {
			t.Error(breach)
		}
	})
	return r
}

// StartServer adds a replica of the control plane, and waits until it serves.
func (r *Rig) StartServer() *Process {
	r.t.Helper()
	flags := append([]string{"server", "--database-url", r.options.DatabaseURL, "--admin-token", r.Token}, r.options.ServerFlags...)
	server := start(r.t, "server", flags)
	r.mu.Lock()
	defer r.mu.Unlock()
	r.servers = append(r.servers, server)
	return server
}

func (r *Rig) newLink() *Link {
	if r.options.Direct {
		return &Link{URL: r.Server.URL}
	}
	return newLink(r.t, r.serverURLs)
}

func (r *Rig) serverURLs() []string {
	r.mu.Lock()
	defer r.mu.Unlock()
	var urls []string
	for _, server := range r.servers {
		if server.Alive() {
			urls = append(urls, server.URL)
		}
	}
	return urls
}

// Scale changes a cluster's scaler settings.
func (r *Rig) Scale(c *Cluster, settings api.ScalerSettings) {
	r.t.Helper()
	_, err := r.UpdateCluster(r.t.Context(), c.Name, api.ClusterUpdate{Scaler: settings})
	require.NoError(r.t, err)
}

// AwaitCluster returns a cluster once it passes a test.
func (r *Rig) AwaitCluster(c *Cluster, what string, test func(api.Cluster) bool) api.Cluster {
	r.t.Helper()
	return Await(r.t, c.Name+" "+what, func() (api.Cluster, bool) {
		cluster, err := r.GetCluster(r.t.Context(), c.Name)
		return cluster, err == nil && test(cluster)
	})
}
