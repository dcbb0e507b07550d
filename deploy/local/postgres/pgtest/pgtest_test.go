package pgtest_test

import (
	"testing"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/stretchr/testify/require"

	"github.com/towline/towline/deploy/local/postgres/pgtest"
)

func TestMain(m *testing.M) { pgtest.Main(m) }

func TestEachDatabaseIsEmptyAndLastsAsLongAsItsTest(t *testing.T) {
	var url string
	for range 2 {
		t.Run("with a connection left open", func(t *testing.T) {
			url = pgtest.URL(t)
			conn, err := pgconn.Connect(t.Context(), url)
			require.NoError(t, err)
			require.NoError(t, conn.Exec(t.Context(), "CREATE TABLE only_mine ()").Close())
		})
		_, err := pgconn.Connect(t.Context(), url)
		require.ErrorContains(t, err, "does not exist")
	}
}
