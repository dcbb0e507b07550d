package queue

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"
)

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

// orZero reads a column that may be null.
func orZero[T any](p *T) (value T) {
	if p != nil {
		value = *p
	}
	return value
}

// utc reads a time that may be null.
func utc(t *time.Time) time.Time { return orZero(t).UTC() }
