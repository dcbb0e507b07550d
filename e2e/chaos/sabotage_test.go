package chaos

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/towline/towline/controlplane/api"
	"github.com/towline/towline/dataplane/group"
	"github.com/towline/towline/e2e/rig"
)

// onOrders lets a test read and change the answers to a cluster's syncs.
func onOrders(c *rig.Cluster, change func(*api.Orders)) {
	c.Link.Tamper(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if !strings.HasSuffix(r.URL.Path, "/sync") {
			next.ServeHTTP(w, r)
			return
		}
		reply := httptest.NewRecorder()
		next.ServeHTTP(reply, r)
		var orders api.Orders
		if reply.Code != http.StatusOK || json.Unmarshal(reply.Body.Bytes(), &orders) != nil {
			panic(http.ErrAbortHandler)
		}
		change(&orders)
		_ = json.NewEncoder(w).Encode(orders) // the agent asks again
	})
}

func submit(r *rig.Rig, spec api.Spec) *job {
	spec.IdempotencyKey, spec.WhenCutOff = "only", api.CutOffMove
	spec.MaxAttempts, spec.MaxInterruptions = new(int32(1)), new(int32(10))
	return &job{spec: spec, id: r.Run(spec)}
}

func brokenRules(e *evidence) []rule {
	var rules []rule
	for _, f := range breaches(check(e)) {
		rules = append(rules, f.rule)
	}
	return rules
}

func TestTheCheckerCatchesABrokenBarrier(t *testing.T) {
	t.Parallel()
	w := &world{t: t, Rig: rig.New(t, rig.Options{})}
	w.Unaudited = true
	c := w.Clusters[0]
	c.Nodes(1, "2") // room for two of the three
	onOrders(c, func(orders *api.Orders) {
		for _, claim := range orders.Claims {
			barrier := &corev1.ConfigMap{Name: group.Key{Attempt: claim.Attempt, Workload: claim.Workload}.Barrier()}
			_, _ = c.Client.CoreV1().ConfigMaps(c.Namespace).Create(t.Context(), barrier, metav1.CreateOptions{}) // a repeat finds it there
		}
	})
	c.StartAgent()
	j := submit(w.Rig, rig.Triplet(rig.Forever))
	c.AwaitRunning(j.id, 2)

	require.Contains(t, brokenRules(w.gather([]*job{j})), allOrNone)
}

func TestTheCheckerCatchesBrokenFencing(t *testing.T) {
	t.Parallel()
	w := &world{t: t, Rig: rig.New(t, rig.Options{Clusters: 2, ServerFlags: []string{"--lease", lease.String(), "--cluster-timeout", clusterTimeout.String()}})}
	w.Unaudited = true
	for _, c := range w.Clusters {
		c.Nodes(1, "4")
		onOrders(c, func(orders *api.Orders) { orders.ClusterTimeout = api.Duration(time.Hour) })
	}
	misled, other := w.Clusters[0], w.Clusters[1]
	misled.StartAgent()
	j := submit(w.Rig, rig.Triplet(rig.Forever))
	misled.AwaitRunning(j.id, 3)

	cut := time.Now()
	misled.Link.Cut()
	other.StartAgent()
	other.AwaitRunning(j.id, 3)
	other.Finish(j.id)
	w.AwaitState(j.id, api.Succeeded)

	// The checker is told of the partition, and must not take it for an excuse.
	w.faults = []*fault{{kind: partition, cluster: misled.Name, from: cut, until: time.Now()}}
	e := w.gather([]*job{j})
	j.first = j.last
	require.ElementsMatch(t, []rule{stopsFirst, oneAtATime}, brokenRules(e))
}
