package doctor

import (
	"crypto/rand"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"

	"github.com/towline/towline/deploy/local/postgres/pgtest"
)

func changed(t *testing.T, address string, change func(*url.URL)) string {
	parsed, err := url.Parse(address)
	require.NoError(t, err)
	change(parsed)
	return parsed.String()
}

func TestAWorkingDatabasePassesThoughItsFsyncIsNoted(t *testing.T) {
	output, code := doctor(t, "--database-url", pgtest.URL(t))
	require.Zero(t, code, output)
	requireFinding(t, output, Warning, "not flushed", "fsync")
	require.Equal(t, 1, strings.Count(output, "Fix:"), output)
}

func TestABadDatabaseURLIsExplainedWithoutItsPassword(t *testing.T) {
	good := pgtest.URL(t)
	for _, c := range []struct{ address, text, fix string }{
		{changed(t, good, func(u *url.URL) { u.User = url.UserPassword("postgres", "hunter2") }), "password authentication failed", "user and password"},
		{changed(t, good, func(u *url.URL) { u.Path = "/absent" }), "does not exist", "CREATE DATABASE"},
		{strings.Replace(good, "sslmode=disable", "sslmode=require", 1), "Cannot connect", "sslmode"},
		{good + "&default_transaction_read_only=on", "read-only", "primary"},
		{"postgres://user:hunter2%zz@" + strings.SplitN(good, "@", 2)[1], "cannot be read", "percent-encoded"},
	} {
		require.NotContains(t, requireFailure(t, c.text, c.fix, "--database-url", c.address), "hunter2")
	}
}

func TestTheFixForAUserWhoCannotMigrateWorks(t *testing.T) {
	superuser, user := pgtest.URL(t), "user_"+strings.ToLower(rand.Text())
	conn, err := pgx.Connect(t.Context(), superuser)
	require.NoError(t, err)
	defer conn.Close(t.Context())
	_, err = conn.Exec(t.Context(), "CREATE ROLE "+user+" LOGIN PASSWORD 'secret'")
	require.NoError(t, err)
	plain := changed(t, superuser, func(u *url.URL) { u.User = url.UserPassword(user, "secret") })

	output := requireFailure(t, "may not create tables", "ALTER DATABASE", "--database-url", plain)
	_, fix, _ := strings.Cut(output, "As a superuser: ")
	fix, _, _ = strings.Cut(fix, "\n")
	_, err = conn.Exec(t.Context(), fix)
	require.NoError(t, err)
	output, code := doctor(t, "--database-url", plain)
	require.Zero(t, code, output)
}

func TestSettingsThatWouldHurtAreFound(t *testing.T) {
	for text, spoil := range map[string]func(*databaseFacts){
		"needs Postgres 15": func(f *databaseFacts) { f.Major = 14 },
		"LATIN1":            func(f *databaseFacts) { f.Encoding = "LATIN1" },
		"Autovacuum is off": func(f *databaseFacts) { f.Autovacuum = false },
		"open for 1h":       func(f *databaseFacts) { f.OldestSnapshot = time.Hour },
		"allows 22":         func(f *databaseFacts) { f.Slots = 22 },
		"pooler":            func(f *databaseFacts) { f.Pooled = true },
	} {
		facts := databaseFacts{Major: 15, Encoding: "UTF8", MayCreate: true, Durable: true, Autovacuum: true, Slots: 97}
		spoil(&facts)
		var s Section
		Database{Connections: 16}.judge(facts, &s)
		require.Len(t, s.Findings, 2, text)
		require.Contains(t, s.Findings[1].Text, text)
	}
}
