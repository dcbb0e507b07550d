package doctor

import (
	"context"
	"errors"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"
)

// Database holds the server's flags that bear on Postgres.
type Database struct {
	URL         string `name:"database-url" placeholder:"URL" help:"The Postgres to check."`
	PgBouncer   bool   `name:"pgbouncer" help:"The server runs with --pgbouncer."`
	Connections int    `name:"database-connections" default:"16" help:"The server's --database-connections."`
}

const (
	oldestPostgres = 15
	// A snapshot older than this keeps enough dead rows in the queue's tables to slow claims.
	oldSnapshot = 10 * time.Minute
)

// databaseFacts has the columns of factsQuery.
type databaseFacts struct {
	Major                                    int
	Name, User, Encoding                     string
	ReadOnly, MayCreate, Durable, Autovacuum bool
	Slots                                    int
	OldestSnapshot                           time.Duration
	Pooled                                   bool
}

// A pooler gives its clients process ids of its own making.
const factsQuery = `
	SELECT current_setting('server_version_num')::int / 10000,
		current_database(), current_user, current_setting('server_encoding'),
		current_setting('transaction_read_only')::bool,
		coalesce(has_schema_privilege(current_schema(), 'CREATE'), false),
		current_setting('fsync')::bool AND current_setting('synchronous_commit') <> 'off',
		current_setting('autovacuum')::bool,
		current_setting('max_connections')::int - current_setting('superuser_reserved_connections')::int,
		(SELECT coalesce(now() - min(xact_start), '0') FROM pg_stat_activity
			WHERE datname = current_database() AND backend_type = 'client backend' AND coalesce(backend_xmin, backend_xid) IS NOT NULL),
		pg_backend_pid() <> $1::bigint`

func (d Database) check(ctx context.Context, s *Section) {
	config, err := pgxpool.ParseConfig(d.URL)
	if err != nil {
		// The parser's own message quotes the URL, and cannot always find the password in a bad one.
		s.fail("Write it as postgres://USER:PASSWORD@HOST:5432/DATABASE, with the password percent-encoded. Any file that it names must exist.",
			"The database URL cannot be read.")
		return
	}
	config.ConnConfig.DefaultQueryExecMode = pgx.QueryExecModeSimpleProtocol
	conn, err := pgx.ConnectConfig(ctx, config.ConnConfig)
	if err != nil {
		s.fail(connectFix(err), "Cannot connect: %v", err)
		return
	}
	defer conn.Close(ctx)
	rows, _ := conn.Query(ctx, factsQuery, conn.PgConn().PID()) // the rows carry any error
	facts, err := pgx.CollectOneRow(rows, pgx.RowToStructByPos[databaseFacts])
	if err != nil {
		s.fail("Check that this is Postgres, and that the user may read its settings.", "Cannot read the database's settings: %v", err)
		return
	}
	d.judge(facts, s)
}

func connectFix(err error) string {
	refusal, answered := errors.AsType[*pgconn.PgError](err)
	switch {
	case !answered:
		return "Check the URL's host, port and sslmode, that Postgres is running, and that no firewall is in the way."
	case refusal.Code == "3D000":
		return "Create it: CREATE DATABASE towline OWNER towline;"
	case refusal.Code == "53300":
		return "Raise max_connections, or lower --database-connections."
	default:
		return "Check the URL's user and password, and that pg_hba.conf admits them from here."
	}
}

func (d Database) judge(f databaseFacts, s *Section) {
	s.ok("Connected to %s as %s, on Postgres %d.", f.Name, f.User, f.Major)
	if f.Major < oldestPostgres {
		s.fail("Upgrade Postgres.", "Towline needs Postgres %d or later.", oldestPostgres)
	}
	if f.ReadOnly {
		s.fail("Point the URL at the primary. With several hosts, add target_session_attrs=read-write.", "The database is read-only.")
	}
	if !f.MayCreate {
		s.fail("As a superuser: ALTER DATABASE "+pgx.Identifier{f.Name}.Sanitize()+" OWNER TO "+pgx.Identifier{f.User}.Sanitize()+";",
			"%s may not create tables, so the server cannot migrate.", f.User)
	}
	if f.Encoding != "UTF8" {
		s.warn("Create the database with ENCODING 'UTF8'.", "The encoding is %s, and specs are UTF-8.", f.Encoding)
	}
	if !f.Durable {
		s.warn("Turn fsync and synchronous_commit on.", "Commits are not flushed, so a crash can lose acknowledged workloads.")
	}
	if !f.Autovacuum {
		s.warn("Turn autovacuum on.", "Autovacuum is off, so claims will slow down.")
	}
	if f.OldestSnapshot > oldSnapshot {
		s.warn("Find it in pg_stat_activity, and end it unless it is a backup.",
			"A transaction has been open for %s, and holds back vacuum.", f.OldestSnapshot.Round(time.Minute))
	}
	// Two replicas and, during an upgrade, a third. Each listens on one more connection.
	if needed := 3 * (d.Connections + 1); f.Slots < needed && !f.Pooled {
		s.warn("Raise max_connections, or lower --database-connections.", "Postgres allows %d connections, and three servers can open %d.", f.Slots, needed)
	}
	if f.Pooled && !d.PgBouncer {
		s.warn("Unless it pools whole sessions, give the server --pgbouncer (in the chart, settings.pgbouncer).", "A pooler is in front of the database.")
	}
}
