package dashboard

import (
	"context"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/towline/towline/controlplane/api"
	"github.com/towline/towline/deploy/local/kubelet"
	"github.com/towline/towline/e2e/rig"
)

// world is what a test has to itself, on a server and a cluster that all share.
type world struct {
	*rig.Rig
	*tab
	t     *testing.T
	queue string
}

func TestDashboard(t *testing.T) {
	browser := startBrowser(t)
	r := rig.New(t, rig.Options{ServerFlags: []string{"--retry-backoff", "0s"}})
	r.Clusters[0].Nodes(4, "8")
	r.Clusters[0].StartAgent("--share-logs")

	// This one breaks the link that the rest use, so it runs before them.
	t.Run("outage", func(t *testing.T) { saysSoWhileTheServerIsAway(newWorld(t, r, browser, "outage")) })
	for name, test := range map[string]func(world){
		"login":     signsInAndOutOfEveryWindow,
		"revoked":   endsWithItsToken,
		"roles":     offersOnlyWhatTheRoleAllows,
		"overview":  showsClustersAndCharts,
		"filters":   keepsFiltersAndPagesInTheURL,
		"updates":   updatesWithoutDisturbingTheReader,
		"cancel":    cancelsFromTheKeyboard,
		"waiting":   explainsAWaitInAPausedQueue,
		"logs":      followsAMembersLog,
		"schedules": showsSchedules,
		"hostile":   keepsUsersTextAsText,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(newWorld(t, r, browser, name))
		})
	}
}

func newWorld(t *testing.T, r *rig.Rig, browser context.Context, queue string) world {
	return world{Rig: r, tab: newTab(t, browser, r.Front.URL), t: t, queue: queue}
}

func (w world) token(role api.Role, queues ...string) api.CreatedToken {
	w.t.Helper()
	token, err := w.CreateToken(w.t.Context(), api.NewToken{Name: "on-call", Role: role, Queues: queues})
	require.NoError(w.t, err)
	return token
}

// job is a workload of one pod, in the test's own queue.
func (w world) job(name string, script kubelet.Script) api.Spec {
	return api.Spec{Name: name, Queue: w.queue, Pods: []api.Pod{rig.Member("main", "1", script)}}
}

// stranded is a workload that no cluster matches.
func (w world) stranded(name string) api.Spec {
	spec := w.job(name, kubelet.Script{})
	spec.ClusterSelector = map[string]string{"region": "moon"}
	return spec
}
