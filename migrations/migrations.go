// Package migrations holds the database schema.
package migrations

import (
	"context"
	"embed"
	"fmt"
	"log/slog"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/jackc/pgx/v5/stdlib"
	"github.com/pressly/goose/v3"
	"github.com/riverqueue/river/riverdriver/riverpgxv5"
	"github.com/riverqueue/river/rivermigrate"
)

//go:embed *.sql
var files embed.FS

// Up brings River's schema and Towline's up to date. Any number of processes may call it at once.
// The pool must allow two connections.
func Up(ctx context.Context, pool *pgxpool.Pool) error {
	// The lock belongs to a transaction, as a session's would not survive a pooler. Those who wait
	// hold no connection meanwhile, so that they cannot take all of that pooler's.
	for {
		var locked bool
		err := pgx.BeginFunc(ctx, pool, func(tx pgx.Tx) error {
			err := tx.QueryRow(ctx, `SELECT pg_try_advisory_xact_lock(hashtext('towline.migrate'))`).Scan(&locked)
			if err != nil || !locked {
				return err
			}
			return migrate(ctx, pool)
		})
		if err != nil || locked {
			return err
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(100 * time.Millisecond):
		}
	}
}

func migrate(ctx context.Context, pool *pgxpool.Pool) error {
	river, err := rivermigrate.New(riverpgxv5.New(pool), &rivermigrate.Config{Logger: slog.New(slog.DiscardHandler)})
	if err != nil {
		return err
	}
	if _, err := river.Migrate(ctx, rivermigrate.DirectionUp, nil); err != nil {
		return fmt.Errorf("migrate River's schema: %w", err)
	}
	db := stdlib.OpenDBFromPool(pool)
	defer db.Close()
	towline, err := goose.NewProvider(goose.DialectPostgres, db, files, goose.WithTableName("towline_migrations"))
	if err != nil {
		return err
	}
	if _, err := towline.Up(ctx); err != nil {
		return fmt.Errorf("migrate the schema: %w", err)
	}
	return nil
}
