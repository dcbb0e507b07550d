// Package pgtest gives each test an empty database on a real Postgres server,
// which the test binary's tests share and which runs with fsync off.
//
//	func TestMain(m *testing.M) { pgtest.Main(m) }
//
// A test that kills its server starts its own, with package postgres.
package pgtest

import (
	"context"
	"os"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/towline/towline/deploy/local/postgres"
)

var (
	once     sync.Once
	server   *postgres.Server
	startErr error
)

// Main runs the tests, stops the server if any of them needed it, and exits.
func Main(m *testing.M) {
	code := m.Run()
	Stop()
	os.Exit(code)
}

// Stop stops the server, for a TestMain that cannot use [Main] because it has
// more to clean up.
func Stop() {
	if server != nil {
		server.Stop()
	}
}

// URL returns the superuser's connection string for a new, empty database,
// which is dropped when the test ends.
func URL(t testing.TB) string {
	t.Helper()
	once.Do(func() {
		server, startErr = postgres.Start(context.Background(), postgres.Config{NoSync: true})
	})
	require.NoError(t, startErr)
	url, drop, err := server.CreateDatabase(t.Context())
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, drop(context.Background())) })
	return url
}
