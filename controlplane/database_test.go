package controlplane_test

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/towline/towline/controlplane/api"
	"github.com/towline/towline/deploy/local/child"
	"github.com/towline/towline/deploy/local/postgres"
	"github.com/towline/towline/deploy/local/postgres/pgtest"
)

func connect(t *testing.T, url string) *pgx.Conn {
	conn, err := pgx.Connect(t.Context(), url)
	require.NoError(t, err)
	t.Cleanup(func() { _ = conn.Close(context.Background()) })
	return conn
}

func execute(t *testing.T, conn *pgx.Conn, sql string) {
	_, err := conn.Exec(t.Context(), sql)
	require.NoError(t, err)
}

// persist repeats a call as a client should, and requires that it was right to.
func persist(t *testing.T, call func() error) {
	require.Eventually(t, func() bool {
		err := call()
		assert.True(t, err == nil || api.StatusOf(err) == http.StatusServiceUnavailable, "%v", err)
		return err == nil
	}, patience, glance)
}

func TestReplicasStartTogetherOnAnEmptyDatabase(t *testing.T) {
	t.Parallel()
	database := pgtest.URL(t)
	first, second, third := launch(t, database), launch(t, database), launch(t, database)
	a, submitter, reader := first().join("eu-1", nil), second(), third()
	w := submitter.submit()
	a.run()
	require.Equal(t, api.Succeeded, reader.get(w.ID).State)
}

func TestWorkFlowsAgainAfterPostgresIsKilled(t *testing.T) {
	t.Parallel()
	server, err := postgres.Start(t.Context(), postgres.Config{NoSync: true})
	require.NoError(t, err)
	t.Cleanup(server.Stop)
	r := launch(t, server.URL())()
	a := r.join("eu-1", nil)
	running, waiting := r.submit(), r.submit()
	c := a.claim()
	a.start(c)

	require.NoError(t, server.Kill())
	requireStatus(t, 503, errOf(r.Submit(t.Context(), spec())))
	requireStatus(t, 503, r.Ready(t.Context()))
	status, _ := r.raw(http.MethodGet, "/healthz", "", "")
	require.Equal(t, 200, status)
	require.NoError(t, server.Restart(t.Context()))

	persist(t, func() error { return errOf(a.try(ending(c, api.OutcomeSucceeded, api.ReasonCompleted))) })
	persist(t, func() error { return errOf(a.try(api.Sync{Claims: []api.ClaimRequest{{Lane: c.Lane, Count: 1}}})) })
	for id, want := range map[string]api.State{running.ID: api.Succeeded, waiting.ID: api.Claimed} {
		var w api.Workload
		persist(t, func() (err error) {
			w, err = r.Get(t.Context(), id)
			return err
		})
		require.Equal(t, want, w.State)
	}
}

func TestConnectionsToADemotedPrimaryAreDiscarded(t *testing.T) {
	t.Parallel()
	database := pgtest.URL(t)
	r := launch(t, database)()
	a := r.join("eu-1", nil)
	w := r.submit()
	c := a.claim()

	// Sessions keep the setting that they began with, as they keep the server that they reached.
	db := connect(t, database)
	name := pgx.Identifier{db.Config().Database}.Sanitize()
	execute(t, db, `ALTER DATABASE `+name+` SET default_transaction_read_only = on`)
	execute(t, db, `SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = current_database() AND pid <> pg_backend_pid()`)
	end := ending(c, api.OutcomeSucceeded, api.ReasonCompleted)
	for range 2 * connections {
		requireStatus(t, 503, errOf(a.try(end)))
		requireStatus(t, 503, errOf(r.Submit(t.Context(), spec())))
	}
	requireStatus(t, 503, r.Ready(t.Context()))
	// A read succeeds, and so leaves a read-only connection in the pool.
	persist(t, func() error { return errOf(r.ListTokens(t.Context())) })

	execute(t, db, `ALTER DATABASE `+name+` RESET default_transaction_read_only`)
	persist(t, func() error { return errOf(a.try(end)) })
	persist(t, func() error { return errOf(r.Submit(t.Context(), spec())) })
	require.Equal(t, api.Succeeded, r.get(w.ID).State)
}

func TestAnothersLongTransactionStopsNoWorkAndUsersStopNoLease(t *testing.T) {
	t.Parallel()
	database := pgtest.URL(t)
	r := launch(t, database)()
	a := r.join("eu-1", nil)
	execute(t, connect(t, database), `BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT count(*) FROM waiting`)
	for range 5 {
		w := r.submit()
		require.Equal(t, w.ID, a.run().Workload)
	}

	// Every connection for users ends up waiting for this lock.
	blocker := connect(t, database)
	execute(t, blocker, `BEGIN; LOCK workloads`)
	const calls = 20
	results := make(chan error, calls)
	for range calls / 2 {
		go func() { results <- errOf(r.Submit(t.Context(), spec())) }()
		go func() { results <- errOf(r.List(t.Context(), api.ListOptions{})) }()
	}
	require.Eventually(t, func() bool {
		var blocked int
		err := blocker.QueryRow(t.Context(), `SELECT count(*) FROM pg_locks WHERE relation = 'workloads'::regclass AND NOT granted
			AND database = (SELECT oid FROM pg_database WHERE datname = current_database())`).Scan(&blocked)
		return assert.NoError(t, err) && blocked >= connections/2
	}, patience, glance)
	a.sync(api.Sync{})
	require.Empty(t, results)
	execute(t, blocker, `ROLLBACK`)
	for range calls {
		require.NoError(t, <-results)
	}
}

// pooled puts a transaction-mode PgBouncer in front of a database. It forgets all session state
// after every transaction, so that nothing can depend on it by luck.
func pooled(t *testing.T, databaseURL string) string {
	program, err := exec.LookPath("pgbouncer")
	if err != nil {
		program, err = exec.LookPath("/usr/sbin/pgbouncer")
	}
	require.NoError(t, err, "install PgBouncer: apt-get install pgbouncer, or brew install pgbouncer")
	target, err := pgx.ParseConfig(databaseURL)
	require.NoError(t, err)

	var address string
	require.NoError(t, child.RetryIfPortTaken(func() error {
		port, err := child.FreePort()
		require.NoError(t, err)
		address = fmt.Sprint("127.0.0.1:", port)
		config := fmt.Sprintf("[databases]\ntowline = host=%s port=%d dbname=%s user=%s password=%s\n"+
			"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = %d\nunix_socket_dir =\nauth_type = any\n"+
			"pool_mode = transaction\ndefault_pool_size = 3\nserver_reset_query_always = 1\n",
			target.Host, target.Port, target.Database, target.User, target.Password, port)
		if os.Geteuid() == 0 {
			config += "user = nobody\n"
		}
		dir := t.TempDir()
		file := filepath.Join(dir, "pgbouncer.ini")
		require.NoError(t, os.WriteFile(file, []byte(config), 0o600))
		process, err := child.Start(exec.Command(program, file), filepath.Join(dir, "log"))
		require.NoError(t, err)
		t.Cleanup(process.Kill)
		return process.WaitReady(t.Context(), func(context.Context) error {
			conn, err := net.Dial("tcp", address)
			if err != nil {
				return err
			}
			return conn.Close()
		})
	}))
	return "postgres://towline@" + address + "/towline?sslmode=disable"
}

func TestEverythingWorksBehindATransactionPooler(t *testing.T) {
	t.Parallel()
	database := pooled(t, pgtest.URL(t))
	flags := []string{"--pgbouncer", "--retry-backoff", "10ms", "--scaler-tick", "200ms"}
	first, second := launch(t, database, flags...), launch(t, database, flags...)
	r, other := first(), second()
	a := r.join("eu-1", nil)
	a.offerWith(0)

	retried := other.submit(func(s *api.Spec) { s.MaxAttempts, s.MutexKey, s.IdempotencyKey = new(int32(2)), "m", "k" })
	c := a.claim()
	a.start(c)
	a.sync(ending(c, api.OutcomeFailed, api.ReasonMemberFailed))
	require.Eventually(t, func() bool { return other.get(retried.ID).Reason == api.ReasonWaitingForRoom }, patience, 5*glance)
	a.run()
	require.Equal(t, api.Succeeded, other.get(retried.ID).State)

	cancelled, err := r.Cancel(t.Context(), other.submit().ID)
	require.NoError(t, err)
	require.Equal(t, api.Cancelled, cancelled.State)
	page, err := r.List(t.Context(), api.ListOptions{})
	require.NoError(t, err)
	require.Len(t, page.Items, 2)
	_, metrics := r.raw(http.MethodGet, "/metrics", "", "")
	require.Contains(t, metrics, "towline_database_up 1")
	require.NotRegexp(t, `towline_loop_failures_total\S+ [^0]`, metrics)
}
