package helm_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/towline/towline/cli"
	"github.com/towline/towline/controlplane/api"
	"github.com/towline/towline/deploy/local/postgres/pgtest"
	"github.com/towline/towline/deploy/local/servicetest"
)

// register does what the chart's Job would, where the Secret NAME holds "token-from-NAME/KEY".
func (r release) register(t *testing.T, plane *servicetest.Server, adminTokens ...string) (string, error) {
	command := r.command(t, "Job").Hook.Register
	command.Server, command.CAFile, command.TokenDir = plane.URL, "", t.TempDir()
	command.AdminToken = append([]string{servicetest.AdminToken}, adminTokens...)
	for _, source := range r.pod(t, "Job").Spec.Volumes[0].Projected.Sources {
		item := source.Secret.Items[0]
		require.NoError(t, os.WriteFile(filepath.Join(command.TokenDir, item.Path), []byte("token-from-"+source.Secret.Name+"/"+item.Key+"\n"), 0o600))
	}
	var out strings.Builder
	err := command.Run(t.Context(), &cli.Terminal{Out: &out})
	return out.String(), err
}

func TestClustersAreRegisteredWithTheTokensInTheirSecretsAndThenFollowTheValues(t *testing.T) {
	plane := servicetest.StartServer(t, pgtest.URL(t))
	output, err := server.withEverything().register(t, plane)
	require.NoError(t, err)
	require.Equal(t, "eu-1 is registered\nus-1 is registered\n", output)
	for token, cluster := range map[string]string{"token-from-agents/eu": "eu-1", "token-from-us-1/token": "us-1"} {
		identity, err := plane.As(t, token).WhoAmI(t.Context())
		require.NoError(t, err)
		require.Equal(t, cluster, identity.Token.Cluster)
	}
	eu, err := plane.GetCluster(t.Context(), "eu-1")
	require.NoError(t, err)
	require.Equal(t, map[string]string{"region": "eu", "tier": "1"}, eu.Labels)
	require.ElementsMatch(t, []string{"syncs", "exports"}, eu.Queues)

	changed := server.set("clusters[0].name=eu-1,clusters[0].labels.region=de,clusters[0].tokenSecret.name=agents,clusters[0].tokenSecret.key=eu")
	output, err = changed.register(t, plane, "a-token-that-no-replica-has-yet")
	require.NoError(t, err)
	require.Equal(t, "eu-1 is up to date\n", output)
	eu, err = plane.GetCluster(t.Context(), "eu-1")
	require.NoError(t, err)
	require.Equal(t, map[string]string{"region": "de"}, eu.Labels)
	require.Empty(t, eu.Queues)
	require.Equal(t, 2_000_000, *eu.Scaler.Max)
}

func TestAnUpgradeDoesNotBringBackARevokedToken(t *testing.T) {
	plane := servicetest.StartServer(t, pgtest.URL(t))
	r := server.set("clusters[0].name=eu,clusters[0].tokenSecret.name=eu")
	_, err := r.register(t, plane)
	require.NoError(t, err)
	tokens, err := plane.ListTokens(t.Context())
	require.NoError(t, err)
	require.NoError(t, plane.RevokeToken(t.Context(), tokens[0].ID))

	output, err := r.register(t, plane)
	require.NoError(t, err)
	require.Contains(t, output, "not one of its own")
	_, err = plane.As(t, "token-from-eu/token").WhoAmI(t.Context())
	require.Equal(t, 401, api.StatusOf(err))
}

func TestTwoClustersCannotBeGivenOneToken(t *testing.T) {
	r := server.set("clusters[0].name=a,clusters[0].tokenSecret.name=same,clusters[1].name=b,clusters[1].tokenSecret.name=same")
	_, err := r.register(t, servicetest.StartServer(t, pgtest.URL(t)))
	require.ErrorContains(t, err, "register b")
	require.ErrorContains(t, err, "already in use")
}
