//go:build containers

package containers

import (
	"crypto/rand"
	"io"
	"net/http"
	"net/netip"
	"testing"
	"time"

	"github.com/moby/moby/api/types/container"
	ports "github.com/moby/moby/api/types/network"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/testcontainers/testcontainers-go"
	"github.com/testcontainers/testcontainers-go/exec"
	"github.com/testcontainers/testcontainers-go/network"
	"github.com/testcontainers/testcontainers-go/wait"

	"github.com/towline/towline/controlplane/api"
	"github.com/towline/towline/dataplane"
	"github.com/towline/towline/deploy/local/kube/kubetest"
	"github.com/towline/towline/deploy/local/kubelet"
	"github.com/towline/towline/deploy/local/servicetest"
)

func TestMain(m *testing.M) { kubetest.Main(m) }

const (
	version  = "v0.0.0-containers"
	patience = 3 * time.Minute
)

// stack is a database and a control plane, each in a container.
type stack struct {
	*servicetest.Server
	database, server testcontainers.Container
}

func start(t *testing.T) stack {
	password, postgres, towline := rand.Text(), postgresImage(t), towlineImage(t)
	shared, err := network.New(t.Context())
	testcontainers.CleanupNetwork(t, shared)
	require.NoError(t, err)

	database, err := testcontainers.Run(t.Context(), postgres,
		network.WithNetwork([]string{"database"}, shared),
		testcontainers.WithEnv(map[string]string{"POSTGRES_PASSWORD": password}),
		testcontainers.WithWaitStrategyAndDeadline(patience, wait.ForLog("listening on IPv4").WithStartupTimeout(patience)))
	testcontainers.CleanupContainer(t, database)
	require.NoError(t, err)

	server, err := testcontainers.Run(t.Context(), towline,
		network.WithNetwork(nil, shared),
		testcontainers.WithCmd("server"),
		testcontainers.WithEnv(map[string]string{
			"TOWLINE_DATABASE_URL": "postgres://postgres:" + password + "@database/postgres",
			"TOWLINE_ADMIN_TOKEN":  servicetest.AdminToken,
		}),
		testcontainers.WithExposedPorts("8080/tcp"),
		testcontainers.WithHostConfigModifier(func(host *container.HostConfig) {
			// As the chart runs it.
			host.ReadonlyRootfs, host.CapDrop, host.SecurityOpt = true, []string{"ALL"}, []string{"no-new-privileges"}
			host.PortBindings = ports.PortMap{ports.MustParsePort("8080/tcp"): {{HostIP: netip.MustParseAddr("127.0.0.1")}}}
		}),
		testcontainers.WithWaitStrategyAndDeadline(patience, wait.ForHTTP("/readyz").WithStartupTimeout(patience)))
	testcontainers.CleanupContainer(t, server)
	require.NoError(t, err)

	address, err := server.PortEndpoint(t.Context(), "8080/tcp", "http")
	require.NoError(t, err)
	plane := &servicetest.Server{URL: address}
	plane.Client = plane.As(t, servicetest.AdminToken)
	return stack{plane, database, server}
}

func (s stack) exec(t *testing.T, command ...string) string {
	code, output, err := s.server.Exec(t.Context(), command, exec.Multiplexed())
	require.NoError(t, err)
	text, err := io.ReadAll(output)
	require.NoError(t, err)
	require.Zero(t, code, "%s", text)
	return string(text)
}

func TestTheImageAsAControlPlane(t *testing.T) {
	s := start(t)
	cluster := kubetest.Cluster(t)
	cluster.AddNodes(t, 1, kubelet.Node{})
	s.StartAgent(t, "eu", cluster.Config(), servicetest.Defaults[dataplane.Settings](t, "--namespace", cluster.Namespace))

	t.Run("it knows its version and passes doctor", func(t *testing.T) {
		require.Equal(t, "towline "+version+"\n", s.exec(t, "towline", "version"))
		report := s.exec(t, "towline", "doctor")
		require.Contains(t, report, "Connected to postgres")
		require.NotContains(t, report, "Fix:")
	})

	t.Run("a triplet is submitted, claimed and finished", func(t *testing.T) {
		spec := servicetest.Workload(kubelet.Script{Message: "done"})
		spec.Pods[0].Replicas = new(int32(3))
		workload := s.Run(t, spec, api.Succeeded)
		require.Equal(t, "eu", workload.Cluster)
		require.Len(t, workload.Attempts[0].Members, 3)
		require.Equal(t, "done", workload.Attempts[0].Members[2].Message)
	})

	t.Run("no work is lost or repeated when the database's container is killed", func(t *testing.T) {
		spec := servicetest.Workload(kubelet.Script{Duration: kubelet.Forever})
		spec.MutexKey = "one-at-a-time"
		running := s.Run(t, spec, api.Running)
		spec.Pods = servicetest.Workload(kubelet.Script{}).Pods
		queued := s.Run(t, spec, api.Queued)

		require.NoError(t, s.database.Stop(t.Context(), new(time.Duration(0))))
		servicetest.Eventually(t, func(c *assert.CollectT) {
			require.Equal(c, http.StatusServiceUnavailable, api.StatusOf(s.Ready(t.Context())))
		})
		_, err := s.Submit(t.Context(), spec)
		require.Equal(t, http.StatusServiceUnavailable, api.StatusOf(err))
		servicetest.Eventually(t, func(c *assert.CollectT) {
			require.NoError(c, cluster.Kubelet.Finish(cluster.Namespace, running.Attempts[0].Members[0].Pod, "main", kubelet.Exit{}))
		})
		require.NoError(t, s.database.Start(t.Context()))

		for _, workload := range []api.Workload{running, queued} {
			require.Len(t, s.WaitFor(t, workload.ID, api.Succeeded).Attempts, 1)
		}
	})

	t.Run("it stops cleanly", func(t *testing.T) {
		require.NoError(t, s.server.Stop(t.Context(), new(patience)))
		state, err := s.server.State(t.Context())
		require.NoError(t, err)
		require.Zero(t, state.ExitCode)
	})
}
