// Package kubetest lends real Kubernetes control planes to tests. Starting one
// takes seconds, so a test binary keeps a pool and wipes them between tests.
//
//	func TestMain(m *testing.M) { kubetest.Main(m, pgtest.Stop) }
//
// A parallel test calls t.Parallel before it borrows.
package kubetest

import (
	"crypto/rand"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/towline/towline/deploy/local/kube"
	"github.com/towline/towline/deploy/local/kubelet"
)

// Main runs the tests, stops the pool, calls each of alsoStop, and exits.
func Main(m *testing.M, alsoStop ...func()) {
	code := m.Run()
	shared.stop()
	for _, stop := range alsoStop {
		stop()
	}
	os.Exit(code)
}

// A Loan is a cluster that one test has to itself. It starts with no nodes and
// no pods.
type Loan struct {
	*kube.Cluster
	// Namespace is new, and ready for pods.
	Namespace string
	// Kubelet plays the kubelet of every node added through it.
	Kubelet *kubelet.Kubelet
}

// Cluster borrows a cluster until the test ends.
func Cluster(t testing.TB) *Loan {
	t.Helper()
	return Clusters(t, 1)[0]
}

// Clusters borrows n clusters until the test ends.
func Clusters(t testing.TB, n int) []*Loan {
	t.Helper()
	clusters, err := shared.borrow(t, n)
	require.NoError(t, err)
	loans := make([]*Loan, n)
	for i, cluster := range clusters {
		loan := &Loan{Cluster: cluster.Cluster}
		loan.Namespace = loan.NewNamespace(t)
		loan.Kubelet, err = kubelet.Start(t.Context(), loan.Cluster, kubelet.Config{})
		require.NoError(t, err)
		t.Cleanup(loan.Kubelet.Stop)
		loans[i] = loan
	}
	return loans
}

// NewNamespace makes another namespace that is ready for pods. Prefer it to one
// with a fixed name, whose removal adds over five seconds to the test.
func (l *Loan) NewNamespace(t testing.TB) string {
	t.Helper()
	name := uniqueName()
	require.NoError(t, l.CreateNamespace(t.Context(), name))
	return name
}

// AddNodes adds n nodes like node, and returns their names.
func (l *Loan) AddNodes(t testing.TB, n int, node kubelet.Node) []string {
	t.Helper()
	names := make([]string, n)
	for i := range names {
		var err error
		names[i], err = l.Kubelet.AddNode(t.Context(), node)
		require.NoError(t, err)
	}
	return names
}

const uniquePrefix = "kubetest-"

func uniqueName() string { return uniquePrefix + strings.ToLower(rand.Text()[:8]) }
