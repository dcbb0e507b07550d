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

	"github.com/cenkalti/backoff/v7"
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
	codeLockTimeout         = "55P03"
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
		return fmt.Errorf("prepare the database: %w", backoff.LastError(err))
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
	config.AfterConnect = func(ctx context.Context, c *pgx.Conn) error {
		codec := &pgtype.JSONCodec{Marshal: json.Marshal, Unmarshal: api.Decode}
		c.TypeMap().RegisterType(&pgtype.Type{Name: "json", OID: pgtype.JSONOID, Codec: codec})
		if s.config.PgBouncer {
			return nil
		}
		// This frees the locks of a replica that froze while Postgres was sending it rows.
		_, err := c.Exec(ctx, `SET tcp_user_timeout = '10s'`)
		return err
	}
	return pgxpool.NewWithConfig(ctx, config)
}

// Unavailable reports whether err means that the database cannot be used for now.
func Unavailable(err error) bool {
	if code := sqlState(err); code != "" {
		// The classes of connections, transaction state, rollbacks, resources and shutdowns.
		return strings.Contains("08 25 40 53 57", code[:2]) || code == codeLockTimeout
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
