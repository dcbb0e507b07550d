package postgres

import (
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/stretchr/testify/require"
)

func query(t *testing.T, conn *pgconn.PgConn, sql string) string {
	t.Helper()
	results, err := conn.Exec(t.Context(), sql).ReadAll()
	require.NoError(t, err)
	return string(results[len(results)-1].Rows[0][0])
}

func TestServer(t *testing.T) {
	t.Setenv("TMPDIR", t.TempDir()) // which no other user can enter
	server, err := Start(t.Context(), Config{})
	require.NoError(t, err)
	t.Cleanup(server.Stop)
	connect := func(t *testing.T) *pgconn.PgConn {
		conn, err := pgconn.Connect(t.Context(), server.URL())
		require.NoError(t, err)
		t.Cleanup(func() { _ = conn.Close(t.Context()) })
		return conn
	}

	t.Run("is durable and private by default", func(t *testing.T) {
		conn := connect(t)
		require.Equal(t, "on", query(t, conn, "SHOW fsync"))
		require.Equal(t, "127.0.0.1", query(t, conn, "SHOW listen_addresses"))
		_, err := pgconn.Connect(t.Context(), strings.Replace(server.URL(), server.password, "wrong", 1))
		require.ErrorContains(t, err, "password authentication failed")
	})

	t.Run("keeps only commits through a kill", func(t *testing.T) {
		query(t, connect(t), "CREATE TABLE t (n int); INSERT INTO t VALUES (1) RETURNING n")
		// A busy backend does not notice that its parent has died.
		busy := connect(t)
		query(t, busy, "BEGIN; INSERT INTO t VALUES (2) RETURNING n")
		spinning := busy.Exec(t.Context(), "DO $$ BEGIN LOOP END LOOP; END $$")

		require.NoError(t, server.Kill())
		require.Error(t, spinning.Close())
		_, err := pgconn.Connect(t.Context(), server.URL())
		require.ErrorContains(t, err, "refused")

		require.NoError(t, server.Restart(t.Context()))
		require.Equal(t, "1", query(t, connect(t), "SELECT sum(n) FROM t"))
	})

	t.Run("leaves nothing when stopped", func(t *testing.T) {
		server.Stop()
		require.NoDirExists(t, server.dir)
		_, err := pgconn.Connect(t.Context(), server.URL())
		require.ErrorContains(t, err, "refused")
	})
}
