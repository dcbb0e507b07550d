package cli_test

import (
	"encoding/pem"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/towline/towline/cli"
	"github.com/towline/towline/controlplane/api"
)

func TestClusterIsCreatedChangedAndDeleted(t *testing.T) {
	b := setup(t)
	token := b.ok("cluster", "create", "eu-1", "--label", "region=eu", "--label", "tier=1,gpu=no", "--queues", "default", "--max", "7")
	require.Regexp(t, `^\S+\n$`, token, "only the token")
	identity, err := b.clientWith(token).WhoAmI(t.Context())
	require.NoError(t, err)
	require.Equal(t, "eu-1", identity.Token.Cluster)
	require.Regexp(t, `eu-1 +new .* gpu=no,region=eu,tier=1\n`, b.ok("cluster", "list"))

	updated := decode[api.Cluster](t, b.ok("cluster", "update", "eu-1", "--label", "tier=2", "--remove-label", "gpu", "--cooldown", "10s", "-o", "json"))
	require.Equal(t, map[string]string{"region": "eu", "tier": "2"}, updated.Labels)
	require.Equal(t, []string{"default"}, updated.Queues)
	require.Equal(t, 7, *updated.Scaler.Max)
	require.Equal(t, 10*time.Second, updated.Scaler.Cooldown.Std())
	b.ok("cluster", "update", "eu-1", "--all-queues")
	require.Regexp(t, `Queues: +all\n`, b.ok("cluster", "get", "eu-1"))
	b.fails(cli.ExitUsage, "cluster", "update", "eu-1")

	require.Regexp(t, `eu-1 +lost `, b.ok("cluster", "lost", "eu-1"))
	require.NotContains(t, b.ok("cluster", "resume", "eu-1"), "lost")
	b.ok("cluster", "delete", "eu-1")
	require.Contains(t, b.fails(cli.ExitError, "cluster", "get", "eu-1"), "`towline cluster list`")
}

func TestDrainWaitsUntilTheClusterHoldsNothing(t *testing.T) {
	b := setup(t)
	b.submit(workload())
	agent := b.startOne()
	b.fails(cli.ExitTimeout, "cluster", "drain", "eu-1", "--wait", "--timeout", "50ms")
	drain := b.begin("", "cluster", "drain", "eu-1", "--wait", "--deadline", "1h")
	drain.prints(&drain.err, "1 running")
	require.WithinDuration(t, time.Now().Add(time.Hour), decode[api.Cluster](t, b.ok("cluster", "get", "eu-1", "-o", "json")).DrainDeadline, patience)
	agent.end(succeeded)
	require.Regexp(t, `eu-1 +drained `, drain.exits(0).out.String())
}

func TestTokenWorksWithinItsRoleUntilRevoked(t *testing.T) {
	b := setup(t)
	secret := b.ok("token", "create", "--role", "viewer", "--name", "on call")
	listed := b.ok("token", "list")
	require.Regexp(t, `viewer .* on call\n`, listed)
	require.NotContains(t, listed, strings.TrimSpace(secret))

	b.ok("--token", secret, "list")
	refusal := b.begin(workload(), "--token", secret, "submit", "-f", "-").exits(cli.ExitError).err.String()
	require.Contains(t, refusal, "towline token create")
	require.Contains(t, refusal, "Nothing was submitted")

	b.ok("token", "revoke", strings.TrimSpace(b.ok("token", "list", "-o", "id")))
	require.Contains(t, b.fails(cli.ExitError, "--token", secret, "wait", "abcdef"), "may be revoked")
}

func TestPrivateAuthorityIsTrustedOnlyWithCAFile(t *testing.T) {
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, `{"id": "abc", "state": "succeeded", "pods": []}`)
	}))
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	defer server.Close()
	t.Setenv("TOWLINE_SERVER", server.URL)
	t.Setenv("TOWLINE_TOKEN", adminToken)
	require.Contains(t, begin(t, "", "wait", "abc").exits(cli.ExitError).err.String(), "--ca-file")

	ca := filepath.Join(t.TempDir(), "ca.pem")
	require.NoError(t, os.WriteFile(ca, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}), 0o600))
	t.Setenv("TOWLINE_CA_FILE", ca)
	begin(t, "", "wait", "abc").exits(0)
}

func TestSubmissionWhoseReplyIsLostIsNotRepeated(t *testing.T) {
	calls := make(chan struct{}, 10)
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
		calls <- struct{}{}
		panic(http.ErrAbortHandler)
	}))
	submit := func() string {
		return begin(t, workload(), "submit", "-f", "-", "--server", server.URL, "--token", adminToken).exits(cli.ExitError).err.String()
	}
	require.Contains(t, submit(), "may have been submitted")
	require.Len(t, calls, 1)
	server.Close()
	require.Contains(t, submit(), "Nothing was submitted")
}

func TestUnsetShellVariableNeverWidensACommand(t *testing.T) {
	for _, args := range [][]string{
		{"list", "--name", ""}, {"list", "--queue="}, {"list", "-l", ""}, {"cancel", ""}, {"cluster", "delete", ""},
		{"submit", "-f", "-", "--dry-run", "--cluster-selector", ""},
	} {
		require.Contains(t, begin(t, workload(), args...).exits(cli.ExitUsage).err.String(), "an argument is empty", args)
	}
	begin(t, workload(), "submit", "-f", "-", "--dry-run", "--cluster-selector=spot=").exits(0)
}

func TestMistakesInTheCommandLineSayWhatToDo(t *testing.T) {
	t.Setenv("TOWLINE_SERVER", "")
	t.Setenv("TOWLINE_TOKEN", "")
	for line, want := range map[string]string{
		"list":                            "set TOWLINE_SERVER",
		"list --server towline":           "set TOWLINE_TOKEN",
		"list --server towline --token t": "is not a URL",
		"list --state done":               "succeeded",
		"get queues":                      "`towline queue list`",
		"submit -f a.yaml b.yaml":         "its own -f",
		"lsit":                            "did you mean",
		"cluster create":                  "`towline cluster create --help`",
	} {
		require.Contains(t, begin(t, "", strings.Fields(line)...).exits(cli.ExitUsage).err.String(), want)
	}
}
