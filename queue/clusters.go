package queue

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/towline/towline/controlplane/api"
	"github.com/towline/towline/controlplane/scaler"
)

// maxClusterLabels bounds what repeated updates can add up to.
const maxClusterLabels = 64

// CreateCluster registers a cluster whose name, labels and queues are valid, and returns its agent token.
func (s *Store) CreateCluster(ctx context.Context, c api.NewCluster) (secret string, err error) {
	settings, err := overlay(scaler.DefaultSettings(), c.Scaler)
	if err != nil {
		return "", err
	}
	if err := checkLabelCount(c.Labels); err != nil {
		return "", err
	}
	err = transact(ctx, s.users, func(tx *txn) error {
		tx.later(`LOCK TABLE queues IN SHARE MODE`) // a change to a queue must lock every cluster
		tx.later(`INSERT INTO clusters (name, labels, queues, settings) VALUES ($1, $2, $3, $4)`, c.Name, labelsJSON(c.Labels), c.Queues, settings)
		tx.later(`INSERT INTO scales (cluster) VALUES ($1)`, c.Name)
		if err := tx.flush(ctx); sqlState(err) == codeUniqueViolation {
			return problem(http.StatusConflict, "Cluster %q already exists.", c.Name)
		} else if err != nil {
			return err
		}
		token, err := insertToken(ctx, tx, api.NewToken{Role: api.RoleAgent, Cluster: c.Name, Secret: c.Token})
		secret = token.Secret
		tx.announce(s.offers)
		return err
	})
	return secret, err
}

func checkLabelCount(labels map[string]string) error {
	if len(labels) > maxClusterLabels {
		return problem(http.StatusUnprocessableEntity, "A cluster may have %d labels at most.", maxClusterLabels)
	}
	return nil
}

// change runs an administrator's change under the cluster's lock, and has its agent sync.
func (s *Store) change(ctx context.Context, name string, change func(*txn, *lockedCluster) error) error {
	return transact(ctx, s.users, func(tx *txn) error {
		c, err := lockCluster(ctx, tx, name)
		if err != nil {
			return err
		}
		tx.later(`UPDATE clusters SET scale_sent = -1 WHERE name = $1`, name)
		tx.announce(s.offers)
		return change(tx, c)
	})
}

// UpdateCluster changes a cluster, and recalls unstarted work that it may no longer take.
func (s *Store) UpdateCluster(ctx context.Context, name string, update api.ClusterUpdate) error {
	return s.change(ctx, name, func(tx *txn, c *lockedCluster) error {
		labels := map[string]string{}
		maps.Copy(labels, c.Labels)
		for key, value := range update.Labels {
			if labels[key] = orZero(value); value == nil {
				delete(labels, key)
			}
		}
		if err := checkLabelCount(labels); err != nil {
			return err
		}
		set(&c.Queues, update.Queues)
		settings, err := overlay(c.Settings, update.Scaler)
		if err != nil {
			return err
		}
		tx.later(`UPDATE clusters SET labels = $2, queues = $3, settings = $4 WHERE name = $1`, name, labelsJSON(labels), c.Queues, settings)
		return s.recallMisplaced(ctx, tx)
	})
}

// Drain stops a cluster's claims and returns what it has not started. After deadline, if there is one, the rest moves too.
func (s *Store) Drain(ctx context.Context, name string, deadline *time.Duration) error {
	return s.change(ctx, name, func(tx *txn, _ *lockedCluster) error {
		tx.later(`UPDATE clusters SET draining = true, drain_deadline = now() + $2::interval WHERE name = $1`, name, deadline)
		s.stopDrained(tx)
		return nil
	})
}

// Resume lets a drained, lost or suspended cluster claim again.
func (s *Store) Resume(ctx context.Context, name string) error {
	return s.change(ctx, name, func(tx *txn, _ *lockedCluster) error {
		tx.later(`UPDATE clusters SET draining = false, drain_deadline = NULL, lost = false, suspension = '', streak = '{}' WHERE name = $1`, name)
		return nil
	})
}

// DeclareLost ends all of a cluster's attempts at once, and stops its claims.
func (s *Store) DeclareLost(ctx context.Context, name string) error {
	return s.change(ctx, name, func(tx *txn, c *lockedCluster) error {
		tx.later(`UPDATE clusters SET lost = true WHERE name = $1`, name)
		return s.abandon(ctx, tx, c, fmt.Sprintf("An administrator declared cluster %s lost.", name), func(abandoned) bool { return true })
	})
}

// DeleteCluster removes a cluster that holds nothing, with its tokens.
func (s *Store) DeleteCluster(ctx context.Context, name string) error {
	return s.change(ctx, name, func(tx *txn, c *lockedCluster) error {
		if c.held > 0 {
			return problem(http.StatusConflict, "Cluster %q holds %d workloads. Drain it first, or declare it lost.", name, c.held)
		}
		tx.later(`DELETE FROM clusters WHERE name = $1`, name)
		return nil
	})
}

type clusterRow struct {
	cluster
	Settings               scaler.Settings
	Decision               scaler.Decision
	Claimed, Running       int
	Report                 api.ClusterReport
	AgentVersion           string
	SharesLogs             bool
	CreatedAt              time.Time
	HeardAt, DrainDeadline *time.Time
}

const selectClusters = `
	SELECT ` + clusterColumns + `, c.settings, s.decision, held.claimed, held.running,
		c.report, c.agent_version, c.shares_logs, c.created_at, c.heard_at, c.drain_deadline
	FROM clusters c JOIN scales s ON s.cluster = c.name,
	LATERAL (SELECT count(*) - count(started_at) AS claimed, count(started_at) AS running FROM claims WHERE cluster = c.name) held`

// Cluster reads one.
func (s *Store) Cluster(ctx context.Context, name string) (api.Cluster, error) {
	rows, _ := s.users.Query(ctx, selectClusters+` WHERE c.name = $1`, name)
	row, err := pgx.CollectOneRow(rows, pgx.RowToStructByPos[clusterRow])
	return s.describeCluster(row), orNotFound(err, "cluster", name)
}

// Clusters reads all, by name.
func (s *Store) Clusters(ctx context.Context) ([]api.Cluster, error) {
	rows, _ := s.users.Query(ctx, selectClusters+` ORDER BY c.name`)
	all, err := pgx.CollectRows(rows, pgx.RowToStructByPos[clusterRow])
	return column(all, s.describeCluster), err
}

func (s *Store) describeCluster(r clusterRow) api.Cluster {
	c := api.Cluster{
		Name: r.Name, Labels: r.Labels, Queues: r.Queues, Scaler: wireSettings(r.Settings),
		Claimed: r.Claimed, Running: r.Running, Report: r.Report, AgentVersion: r.AgentVersion, SharesLogs: r.SharesLogs,
		CreatedAt: r.CreatedAt.UTC(), LastContact: utc(r.HeardAt), DrainDeadline: utc(r.DrainDeadline),
	}
	c.State, c.Message = r.state(s.config.Lease, r.Claimed+r.Running == 0)
	if c.State == api.ClusterReady {
		c.Consumers = r.Decision.Consumers
	}
	return c
}

func (c *cluster) state(lease time.Duration, empty bool) (api.ClusterState, string) {
	switch {
	case c.Lost:
		return api.ClusterLost, "It was declared lost. Resume it, or delete it."
	case c.Draining && empty:
		return api.ClusterDrained, "It holds nothing, and takes no work until it is resumed."
	case c.Draining:
		return api.ClusterDraining, "It takes no work, and waits for what it holds to end."
	case c.Silence == nil:
		return api.ClusterNew, "No agent has reported yet."
	case !c.live(lease):
		return api.ClusterSilent, "Its agent has stopped reporting. Check that it runs, and can reach both this server and its own API server."
	case c.Suspension != "":
		return api.ClusterSuspended, "It takes only single probes, until one succeeds or it is resumed. " + c.Suspension
	}
	return api.ClusterReady, ""
}
