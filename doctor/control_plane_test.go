package doctor

import (
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/towline/towline/controlplane/api"
	"github.com/towline/towline/deploy/local/postgres"
	"github.com/towline/towline/deploy/local/postgres/pgtest"
	"github.com/towline/towline/deploy/local/servicetest"
)

func TestEachTokenIsToldWhatItReached(t *testing.T) {
	server := servicetest.StartServer(t, pgtest.URL(t))
	admin := []string{"--server", server.URL, "--token", servicetest.AdminToken}
	requireWarning(t, "No cluster", "cluster create", admin...)

	created, err := server.CreateCluster(t.Context(), api.NewCluster{Name: "eu"})
	require.NoError(t, err)
	requireWarning(t, "eu has never heard", "Install its agent", admin...)
	output, code := doctor(t, "--server", server.URL, "--token", created.Token+"\n")
	require.Zero(t, code)
	require.Equal(t, "Control plane\n  ok       Reached version test.\n  ok       The token is the agent's of eu.\n", output)

	output = requireFailure(t, "not valid", "token create", "--server", server.URL, "--token", "a-token-that-was-revoked")
	require.NotContains(t, output, "a-token-that-was-revoked")
}

func TestAWrongAddressIsExplained(t *testing.T) {
	server := servicetest.StartServer(t, pgtest.URL(t))
	private := httptest.NewUnstartedServer(http.NotFoundHandler())
	private.Config.ErrorLog = log.New(io.Discard, "", 0)
	private.StartTLS()
	defer private.Close()
	hangsUp := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }))
	defer hangsUp.Close()

	for address, fix := range map[string]string{
		server.URL + "/v1": "no path",
		strings.Replace(server.URL, "http", "https", 1): "plain HTTP",
		private.URL: "--ca-file",
		hangsUp.URL: "is running",
		"":          "--server",
	} {
		requireFailure(t, "", fix, "--server", address, "--token", servicetest.AdminToken)
	}
}

func TestAControlPlaneWithoutItsDatabaseFails(t *testing.T) {
	database, err := postgres.Start(t.Context(), postgres.Config{NoSync: true})
	require.NoError(t, err)
	t.Cleanup(database.Stop)
	server := servicetest.StartServer(t, database.URL())
	require.NoError(t, database.Kill())
	requireFailure(t, "database", "server's pod", "--server", server.URL, "--token", servicetest.AdminToken)
}

func TestAnAgentThatCouldNotConnectIsToldWhy(t *testing.T) {
	judged := func(identity api.Identity) string {
		var s Section
		(&Command{Cluster: Cluster{Namespace: "work"}}).judgeIdentity(identity, &s)
		return printed(s)
	}
	agent := api.Token{Role: api.RoleAgent}
	requireFinding(t, judged(api.Identity{Token: agent, Protocol: api.Protocol + 1}), Failure, "protocol", "Upgrade this program")
	requireFinding(t, judged(api.Identity{Token: agent, Protocol: api.Protocol - 1}), Failure, "protocol", "Upgrade the control plane")
	requireFinding(t, judged(api.Identity{Token: api.Token{Role: api.RoleAdmin}, Protocol: api.Protocol}), Failure, "role is admin", "cluster create")
}

func TestClustersThatTakeNoWorkAreFound(t *testing.T) {
	judged := func(c api.Cluster) string {
		var s Section
		judgeCluster(c, "v2", &s)
		return printed(s)
	}
	require.NotContains(t, judged(api.Cluster{State: api.ClusterReady, AgentVersion: "v2"}), "Fix")
	requireFinding(t, judged(api.Cluster{State: api.ClusterReady, AgentVersion: "v1"}), Warning, "version v1", "upgrade")
	requireFinding(t, judged(api.Cluster{State: api.ClusterSilent}), Failure, "silent", "agent's pod")
	requireFinding(t, judged(api.Cluster{State: api.ClusterSuspended, Message: "Denied."}), Failure, "Denied", "resume")
	requireFinding(t, judged(api.Cluster{State: api.ClusterDrained}), Warning, "drained", "resume")
}

func TestOnlyPlainHTTPThatLeavesTheClusterIsInTheClear(t *testing.T) {
	for server, want := range map[string]bool{
		"http://towline.example.com": true, "http://192.0.2.1:8080": true,
		"https://towline.example.com": false, "http://localhost:8080": false, "http://[::1]:8080": false,
		"http://towline-server.towline.svc:8080": false, "http://towline-server.towline.svc.cluster.local": false,
	} {
		require.Equal(t, want, inTheClear(server), server)
	}
}
