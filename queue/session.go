package queue

import (
	"context"
	"net/http"

	"github.com/towline/towline/controlplane/api"
)

// Connect opens a session for a cluster's new leader, and returns its epoch. It renews no lease.
func (s *Store) Connect(ctx context.Context, name string, hello api.Hello) (epoch int64, err error) {
	installation := cleanText(hello.Installation, maxName)
	err = transact(ctx, s.agents, func(tx *txn) error {
		var another, live bool
		var started int
		tx.later(`
			SELECT installation <> $2 AND NOT lost, coalesce(uptime() - greatest(connected, heard) < $3, false)
			FROM clusters WHERE name = $1 FOR NO KEY UPDATE`, name, installation, s.config.Lease).QueryRow(scan(&another, &live))
		tx.later(`SELECT count(started_at) FROM claims WHERE cluster = $1`, name).QueryRow(scan(&started))
		switch err := tx.flush(ctx); {
		case err != nil:
			return orNotFound(err, "cluster", name)
		case another && started > 0:
			// This one would not find their pods, and so have them retried while they may still run.
			return problem(http.StatusConflict, "Another installation of the agent has %d workloads running in cluster %q. "+
				"Register a cluster for each; or, if that one is gone, declare the cluster lost and then resume it.", started, name)
		case another && live:
			return problem(http.StatusConflict, "Another installation of the agent is serving cluster %q. "+
				"Register a cluster for each; or, if that one is gone, wait %s for its lease to run out.", name, s.config.Lease)
		}
		tx.later(`
			UPDATE clusters SET epoch = nextval('epochs'), seq = 0, connected = uptime(),
				installation = $2, agent_version = $3, shares_logs = $4
			WHERE name = $1 RETURNING epoch`,
			name, installation, cleanText(hello.Version, maxName), hello.SharesLogs).QueryRow(scan(&epoch))
		return nil
	})
	return epoch, err
}
