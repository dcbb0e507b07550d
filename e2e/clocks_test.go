package e2e

import (
	"fmt"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"

	"github.com/towline/towline/controlplane/api"
	"github.com/towline/towline/deploy/local/postgres/pgtest"
	"github.com/towline/towline/e2e/rig"
)

// skewedDatabase returns an empty database whose clock is off, by shadowing the functions that read it.
func skewedDatabase(t *testing.T, by time.Duration) string {
	url := pgtest.URL(t)
	db, err := pgx.Connect(t.Context(), url)
	require.NoError(t, err)
	_, err = db.Exec(t.Context(), fmt.Sprintf(`
		CREATE FUNCTION public.now() RETURNS timestamptz STABLE RETURN pg_catalog.now() + interval '%[1]f s';
		CREATE FUNCTION public.clock_timestamp() RETURNS timestamptz RETURN pg_catalog.clock_timestamp() + interval '%[1]f s';
		ALTER DATABASE %[2]s SET search_path = public, pg_catalog`, by.Seconds(), pgx.Identifier{db.Config().Database}.Sanitize()))
	require.NoError(t, err)
	require.NoError(t, db.Close(t.Context()))
	return url
}

func TestLeasesKeepTimeWhenPostgresDisagreesWithEveryoneElse(t *testing.T) {
	t.Parallel()
	for name, skew := range map[string]time.Duration{"ahead": 10 * time.Minute, "behind": -10 * time.Minute} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := rig.New(t, rig.Options{DatabaseURL: skewedDatabase(t, skew), ServerFlags: shortLeases})
			c := r.Clusters[0]
			c.Nodes(1, "4")
			agent := c.StartAgent()
			running := r.Run(rig.Triplet(rig.Forever))
			c.AwaitRunning(running, 3)
			held := r.Run(rig.Triplet(0))
			require.WithinDuration(t, time.Now().Add(skew), r.AwaitState(held, api.Claimed).SubmittedAt, 3*time.Minute)

			r.AwaitCluster(c, "has held it for longer than a lease", func(c api.Cluster) bool { return c.Report.UnplacedFor.Std() > lease })
			requireUndisturbed(t, c, running)
			require.Len(t, r.Seen(), 2, "neither was claimed anew")

			agent.Kill()
			r.AwaitState(held, api.Queued) // which gives up long before ten minutes
		})
	}
}
