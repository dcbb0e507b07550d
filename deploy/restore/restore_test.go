// Package restore tests the manual's steps for backup and restore.
package restore

import (
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/towline/towline/controlplane/api"
	"github.com/towline/towline/dataplane"
	"github.com/towline/towline/deploy/local/kube/kubetest"
	"github.com/towline/towline/deploy/local/kubelet"
	"github.com/towline/towline/deploy/local/postgres/pgtest"
	"github.com/towline/towline/deploy/local/servicetest"
	"github.com/towline/towline/deploy/local/tools"
)

func TestMain(m *testing.M) { kubetest.Main(m, pgtest.Stop) }

// clientsFor returns a way to run the clients of a server's own version: a newer pg_restore sets
// parameters that an older server refuses.
func clientsFor(t *testing.T, databaseURL string) func(program string, args ...string) string {
	conn, err := pgx.Connect(t.Context(), databaseURL)
	require.NoError(t, err)
	defer conn.Close(t.Context())
	clients := tools.Postgres
	clients.Programs = []string{"pg_dump", "pg_restore", "psql"}
	find := clients.Find
	if conn.PgConn().ParameterStatus("server_version") == clients.Version {
		find = clients.Install
	}
	paths, err := find(t.Context(), nil)
	require.NoError(t, err)
	return func(program string, args ...string) string {
		output, err := exec.Command(paths[program], args...).CombinedOutput()
		require.NoError(t, err, "%s", output)
		return string(output)
	}
}

func TestARestoreKeepsRunningWorkAndReusesNoAttemptNumber(t *testing.T) {
	cluster := kubetest.Cluster(t)
	cluster.AddNodes(t, 1, kubelet.Node{})
	original := pgtest.URL(t)
	run := clientsFor(t, original)
	plane := servicetest.StartServer(t, original)
	plane.StartAgent(t, "eu", cluster.Config(), servicetest.Defaults[dataplane.Settings](t, "--namespace", cluster.Namespace))
	forever := servicetest.Workload(kubelet.Script{Duration: kubelet.Forever})

	steady := plane.Run(t, forever, api.Running)
	forever.ClusterSelector = map[string]string{"open": "yes"}
	late := plane.Run(t, forever, api.Queued)
	backup := filepath.Join(t.TempDir(), "towline.dump")
	run("pg_dump", "--format=custom", "--file", backup, original)

	// The backup has this one waiting, while in the cluster it runs.
	open := func() int64 {
		_, err := plane.UpdateCluster(t.Context(), "eu", api.ClusterUpdate{Labels: map[string]*string{"open": new("yes")}})
		require.NoError(t, err)
		_, err = plane.ResumeCluster(t.Context(), "eu")
		require.NoError(t, err)
		return plane.WaitFor(t, late.ID, api.Running).Attempts[0].Number
	}
	runningPods := func(want int) {
		servicetest.Eventually(t, func(c *assert.CollectT) {
			running := 0
			for _, container := range cluster.Kubelet.Record() {
				if container.Running() {
					running++
				}
			}
			require.Equal(c, want, running)
		})
	}
	last := open()
	for range 2 { // the same backup, twice
		runningPods(2)
		plane.Stop()
		restored := pgtest.URL(t)
		run("pg_restore", "--no-owner", "--single-transaction", "--dbname", restored, backup)
		require.Regexp(t, `to_resume\s+-+\s+eu\s`, run("psql", "--no-psqlrc", "--file", "after-restore.sql", restored))
		plane = servicetest.StartServer(t, restored, "--listen", strings.TrimPrefix(plane.URL, "http://"))

		runningPods(1)
		state, err := plane.GetCluster(t.Context(), "eu")
		require.NoError(t, err)
		require.Equal(t, api.ClusterDraining, state.State)
		next := open()
		require.Greater(t, next, last)
		last = next
	}

	require.Equal(t, steady.Attempts[0].Number, plane.WaitFor(t, steady.ID, api.Running).Attempts[0].Number)
	runningPods(2)
	require.Len(t, cluster.Kubelet.Record(), 4, "the steady workload ran once, and the late one once for each database")
}
