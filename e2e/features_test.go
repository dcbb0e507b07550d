package e2e

import (
	"cmp"
	"encoding/json"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/towline/towline/controlplane/api"
	"github.com/towline/towline/e2e/rig"
)

// team is one test's queue, in an installation that all of the feature tests share.
type team struct {
	*rig.Rig
	t     *testing.T
	queue string
	// eu serves every queue and shares logs. us serves a few, and keeps its logs.
	eu, us *rig.Cluster
}

func TestFeatures(t *testing.T) {
	t.Parallel()
	r := rig.New(t, rig.Options{Regions: []string{"eu", "us"}, ServerFlags: []string{"--retry-backoff", "0s", "--scaler-tick", "500ms"}})
	eu, us := r.Clusters[0], r.Clusters[1]
	eu.Nodes(4, "8")
	us.Nodes(2, "4")
	_, err := r.UpdateCluster(t.Context(), us.Name, api.ClusterUpdate{
		Queues: &[]string{"forecast", "weights", "weights-light", "mutex", "confined", "logs", "why"}, Scaler: api.ScalerSettings{Max: new(8)},
	})
	require.NoError(t, err)
	eu.StartAgent("--share-logs")
	us.StartAgent()
	for _, c := range r.Clusters {
		r.AwaitCluster(c, "is ready", func(c api.Cluster) bool { return c.State == api.ClusterReady && c.Report.Nodes > 0 })
	}

	// These need the servers, or a whole cluster, to themselves. The first leaves two replicas.
	t.Run("restart", func(t *testing.T) { waitsAndSchedulesOutlastARestart(team{r, t, "restart", eu, us}) })
	t.Run("forecast", func(t *testing.T) { delaysAndSchedulesFeedTheForecast(team{r, t, "forecast", eu, us}) })
	t.Run("weights", func(t *testing.T) { contendingQueuesShareByWeight(team{r, t, "weights", eu, us}) })
	for name, test := range map[string]func(team){
		"limit":     aQueueKeepsToItsLimitAndItsPause,
		"confined":  queuesAndClustersConfineEachOther,
		"mutex":     aMutexKeyRunsInOrderAcrossClusters,
		"delays":    notBeforeDelaysAndStartDeadlineGivesUp,
		"schedule":  aScheduleSkipsWhileItsLastFiringRuns,
		"callbacks": callbacksAreSignedAndRetried,
		"bulk":      workIsCancelledAndRerunByFilter,
		"why":       whyExplainsEachCluster,
		"logs":      logsAreFollowedAndOutliveAFailedPod,
		"timeline":  theTimelineHasWarningsAndWhoCancelled,
		"python":    theOrchestratorExampleReattachesAndCancels,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(team{r, t, name, eu, us})
		})
	}
}

// in puts a workload in the team's queue and, if one is given, in a region.
func (m team) in(region string, spec api.Spec) api.Spec {
	spec.Queue = cmp.Or(spec.Queue, m.queue)
	if region != "" {
		spec.ClusterSelector = map[string]string{"region": region}
	}
	return spec
}

func (m team) set(settings api.QueueSettings) api.Queue {
	m.t.Helper()
	q, err := m.SetQueue(m.t.Context(), api.Queue{Name: m.queue, QueueSettings: settings})
	require.NoError(m.t, err)
	return q
}

func (m team) awaitReason(id string, reason api.Reason) api.Workload {
	m.t.Helper()
	return m.AwaitWorkload(id, "has the reason "+string(reason), func(w api.Workload) bool { return w.Reason == reason })
}

// awaitListed returns the workloads that match, newest first, once there are at least n.
func (m team) awaitListed(n int, filter api.Filter) []api.Workload {
	m.t.Helper()
	filter.Queue = cmp.Or(filter.Queue, m.queue)
	return rig.Await(m.t, "enough workloads are listed", func() ([]api.Workload, bool) {
		page, err := m.List(m.t.Context(), api.ListOptions{Filter: filter})
		return page.Items, err == nil && len(page.Items) >= n
	})
}

// finish lets a workload of one container start, and then succeed.
func (m team) finish(c *rig.Cluster, id string) {
	m.t.Helper()
	c.AwaitRunning(id, 1)
	c.Finish(id)
	m.AwaitState(id, api.Succeeded)
}

// program is a run of the CLI, or of another client.
type program struct {
	*exec.Cmd
	t        *testing.T
	out, err outputFile
}

// outputFile can be read while a program writes it.
type outputFile struct{ *os.File }

func (f outputFile) String() string {
	text, _ := os.ReadFile(f.Name()) // the test has made it
	return string(text)
}

// launch starts a program with the connection in its environment.
func (m team) launch(stdin io.Reader, path string, args ...string) program {
	m.t.Helper()
	create := func() outputFile {
		file, err := os.Create(filepath.Join(m.t.TempDir(), "output"))
		require.NoError(m.t, err)
		m.t.Cleanup(func() { file.Close() })
		return outputFile{file}
	}
	p := program{exec.CommandContext(m.t.Context(), path, args...), m.t, create(), create()}
	p.Stdin, p.Stdout, p.Stderr = stdin, p.out.File, p.err.File
	p.Env = append(os.Environ(), "TOWLINE_SERVER="+m.Front.URL, "TOWLINE_TOKEN="+m.Token, "GORACE=atexit_sleep_ms=0")
	require.NoError(m.t, p.Start())
	return p
}

func (m team) begin(args ...string) program {
	m.t.Helper()
	return m.launch(nil, rig.Binary(m.t), args...)
}

// towline returns the output of a command that must succeed.
func (m team) towline(args ...string) string {
	m.t.Helper()
	return m.begin(args...).exits(0).out.String()
}

func (m team) asJSON(value any) io.Reader {
	data, err := json.Marshal(value)
	require.NoError(m.t, err)
	return strings.NewReader(string(data))
}

func (p program) exits(code int) program {
	p.t.Helper()
	ended := make(chan int, 1)
	go func() { _ = p.Wait(); ended <- p.ProcessState.ExitCode() }()
	rig.Await(p.t, "the program exits", func() (string, bool) { return p.out.String() + p.err.String(), len(ended) > 0 })
	require.Equal(p.t, code, <-ended, "%v\nstdout:\n%s\nstderr:\n%s", p.Args, p.out, p.err)
	return p
}

func (p program) prints(stream outputFile, want string) {
	p.t.Helper()
	rig.Await(p.t, "the program prints "+want, func() (string, bool) {
		return p.out.String() + p.err.String(), strings.Contains(stream.String(), want)
	})
}
