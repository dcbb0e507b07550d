package queue

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"
	"time"

	"github.com/cenkalti/backoff/v5"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgtype"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/towline/towline/controlplane/api"
	"github.com/towline/towline/migrations"
)

const (
	codeUniqueViolation     = "23505"
	codeForeignKeyViolation = "23503"
	codeReadOnly            = "25006"
	codeDeadlock            = "40P01"

	startupPatience = 30 * time.Second
)

func (s *Store) connect(ctx context.Context) (err error) {
	forUsers := s.config.Connections / 2
	if s.users, err = s.newPool(ctx, forUsers); err != nil {
		return err
	}
	if s.agents, err = s.newPool(ctx, s.config.Connections-forUsers); err != nil {
		return err
	}
	_, err = backoff.Retry(ctx, func() (struct{}, error) {
		err := migrations.Up(ctx, s.users)
		if err != nil && !Unavailable(err) {
			err = backoff.Permanent(err)
		}
		return struct{}{}, err
	},
		backoff.WithBackOff(backoff.NewConstantBackOff(time.Second)),
		backoff.WithMaxElapsedTime(startupPatience),
		backoff.WithNotify(func(err error, _ time.Duration) { s.config.Logger.Warn("waiting for the database", "error", err) }))
	if err != nil {
		return fmt.Errorf("prepare the database: %w", err)
	}
	s.timers, err = s.newTimers()
	return err
}

func (s *Store) newPool(ctx context.Context, size int) (*pgxpool.Pool, error) {
	config, err := pgxpool.ParseConfig(s.config.DatabaseURL)
	if err != nil {
		return nil, fmt.Errorf("read the database URL: %w", err)
	}
	config.MaxConns = int32(size)
	config.PingTimeout = 2 * time.Second
	conn := config.ConnConfig
	if conn.ConnectTimeout == 0 {
		conn.ConnectTimeout = 5 * time.Second
	}
	if conn.RuntimeParams["application_name"] == "" {
		conn.RuntimeParams["application_name"] = "towline"
	}
	if s.config.PgBouncer {
		conn.DefaultQueryExecMode = pgx.QueryExecModeCacheDescribe
	}
	// After a failover, only a new connection reaches the new primary.
	survives := conn.OnPgError
	conn.OnPgError = func(c *pgconn.PgConn, err *pgconn.PgError) bool { return err.Code != codeReadOnly && survives(c, err) }
	config.AfterConnect = func(_ context.Context, c *pgx.Conn) error {
		codec := &pgtype.JSONCodec{Marshal: json.Marshal, Unmarshal: api.Decode}
		c.TypeMap().RegisterType(&pgtype.Type{Name: "json", OID: pgtype.JSONOID, Codec: codec})
		return nil
	}
	return pgxpool.NewWithConfig(ctx, config)
}

// Unavailable reports whether err means that the database cannot be used for now.
func Unavailable(err error) bool {
	if code := sqlState(err); code != "" {
		// The classes of connections, transaction state, rollbacks, resources and shutdowns.
		return strings.Contains("08 25 40 53 57", code[:2])
	}
	_, network := errors.AsType[net.Error](err)
	return network || pgconn.SafeToRetry(err) || errors.Is(err, pgconn.ErrConnClosed) ||
		errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, context.Canceled)
}

func sqlState(err error) string {
	if e, ok := errors.AsType[*pgconn.PgError](err); ok {
		return e.Code
	}
	return ""
}

// The hot tables swing between empty and huge faster than their statistics follow, and a plan made
// for an empty one would scan it whole, so the planner is held to indexes. The timeout frees the
// locks of a replica that has frozen.
const begin = `BEGIN ISOLATION LEVEL READ COMMITTED;
	SET LOCAL enable_seqscan = off; SET LOCAL enable_bitmapscan = off; SET LOCAL jit = off;
	SET LOCAL plan_cache_mode = force_generic_plan;
	SET LOCAL idle_in_transaction_session_timeout = '10s'`

// txn is a transaction that gathers statements, so as to send them in one round trip.
type txn struct {
	pgx.Tx
	batch     pgx.Batch
	committed []func()
}

// later adds a statement to the next flush.
func (tx *txn) later(sql string, args ...any) *pgx.QueuedQuery { return tx.batch.Queue(sql, args...) }

// laterHashed is later for a statement that joins many given rows to a table. Expecting few,
// the planner would compare each with each. The statement must itself narrow the table by an index.
func (tx *txn) laterHashed(sql string, args ...any) *pgx.QueuedQuery {
	tx.later(`SET LOCAL enable_nestloop = off`)
	defer tx.later(`SET LOCAL enable_nestloop = on`)
	return tx.later(sql, args...)
}

// flush runs the gathered statements in order, each with a snapshot of its own.
func (tx *txn) flush(ctx context.Context) error {
	if tx.batch.Len() == 0 {
		return nil
	}
	batch := tx.batch
	tx.batch = pgx.Batch{}
	return tx.SendBatch(ctx, &batch).Close()
}

func (tx *txn) onCommit(f func()) { tx.committed = append(tx.committed, f) }

// transact runs work, flushes and commits. It runs work again after a deadlock.
func transact(ctx context.Context, pool *pgxpool.Pool, work func(*txn) error) error {
	for try := 1; ; try++ {
		var tx txn
		err := pgx.BeginTxFunc(ctx, pool, pgx.TxOptions{BeginQuery: begin}, func(begun pgx.Tx) error {
			tx.Tx = begun
			if err := work(&tx); err != nil {
				return err
			}
			return tx.flush(ctx)
		})
		if err == nil {
			for _, f := range tx.committed {
				f()
			}
		}
		if sqlState(err) != codeDeadlock || try == 3 {
			return err
		}
	}
}

// into stores a statement's rows, whose columns match T's exported fields in order.
func into[T any](all *[]T) func(pgx.Rows) error {
	return func(rows pgx.Rows) (err error) {
		*all, err = pgx.CollectRows(rows, pgx.RowToStructByPos[T])
		return err
	}
}

// intoValues stores a statement's only column.
func intoValues[T any](all *[]T) func(pgx.Rows) error {
	return func(rows pgx.Rows) (err error) {
		*all, err = pgx.CollectRows(rows, pgx.RowTo[T])
		return err
	}
}

// scan stores a statement's only row.
func scan(fields ...any) func(pgx.Row) error {
	return func(row pgx.Row) error { return row.Scan(fields...) }
}

// ifAny calls f if a statement changed a row.
func ifAny(f func()) func(pgconn.CommandTag) error {
	return func(tag pgconn.CommandTag) error {
		if tag.RowsAffected() > 0 {
			f()
		}
		return nil
	}
}

// column makes one array parameter of a statement that takes many rows.
func column[Row, Value any](rows []Row, field func(Row) Value) []Value {
	values := make([]Value, len(rows))
	for i, row := range rows {
		values[i] = field(row)
	}
	return values
}

// sparse is column for a field that is seldom set. It is nil if none is, and unnest then fills in nulls.
func sparse[Row any, Value comparable](rows []Row, field func(Row) Value) []Value {
	var zero Value
	for _, row := range rows {
		if field(row) != zero {
			return column(rows, field)
		}
	}
	return nil
}

// orZero reads a column that may be null.
func orZero[T any](p *T) (value T) {
	if p != nil {
		value = *p
	}
	return value
}

// utc reads a time that may be null.
func utc(t *time.Time) time.Time { return orZero(t).UTC() }
