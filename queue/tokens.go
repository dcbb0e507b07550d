package queue

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"net/http"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/towline/towline/controlplane/api"
)

// TokenHash is all that is kept of a secret.
type TokenHash [sha256.Size]byte

// HashToken needs no salt or stretching, as secrets are random. It ignores space around
// one, which a file often adds.
func HashToken(secret string) TokenHash { return sha256.Sum256([]byte(strings.TrimSpace(secret))) }

const tokenColumns = `id, name, role, queues, coalesce(cluster, ''), created_at`

// CreateToken stores a valid token, with a new secret unless it brings its own.
func (s *Store) CreateToken(ctx context.Context, token api.NewToken) (created api.CreatedToken, err error) {
	err = transact(ctx, s.users, func(tx *txn) (err error) {
		created, err = insertToken(ctx, tx, token)
		return err
	})
	return created, err
}

func insertToken(ctx context.Context, tx *txn, t api.NewToken) (created api.CreatedToken, err error) {
	if created.Secret = strings.TrimSpace(t.Secret); created.Secret == "" {
		created.Secret = "towline_" + strings.ToLower(rand.Text())
	}
	hash := HashToken(created.Secret)
	rows, _ := tx.Query(ctx, `
		INSERT INTO tokens (id, hash, name, role, queues, cluster) VALUES ($1, $2, $3, $4, $5, nullif($6, ''))
		RETURNING `+tokenColumns, strings.ToLower(rand.Text()[:12]), hash[:], t.Name, t.Role, t.Queues, t.Cluster)
	created.Token, err = pgx.CollectOneRow(rows, pgx.RowToStructByPos[api.Token])
	switch sqlState(err) {
	case codeUniqueViolation:
		err = problem(http.StatusConflict, "That secret is already in use.")
	case codeForeignKeyViolation:
		err = orNotFound(pgx.ErrNoRows, "cluster", t.Cluster)
	}
	return created, err
}

// Authenticate finds a token. agent says that it may be looked up on the agents' pool.
func (s *Store) Authenticate(ctx context.Context, hash TokenHash, agent bool) (token api.Token, found bool, err error) {
	pool := s.users
	if agent {
		pool = s.agents
	}
	rows, _ := pool.Query(ctx, `SELECT `+tokenColumns+` FROM tokens WHERE hash = $1`, hash[:])
	token, err = pgx.CollectOneRow(rows, pgx.RowToStructByPos[api.Token])
	if errors.Is(err, pgx.ErrNoRows) {
		return token, false, nil
	}
	return token, err == nil, err
}

// Tokens lists them, oldest first.
func (s *Store) Tokens(ctx context.Context) ([]api.Token, error) {
	rows, _ := s.users.Query(ctx, `SELECT `+tokenColumns+` FROM tokens ORDER BY created_at, id`)
	return pgx.CollectRows(rows, pgx.RowToStructByPos[api.Token])
}

// RevokeToken deletes a token.
func (s *Store) RevokeToken(ctx context.Context, id string) error {
	err := s.users.QueryRow(ctx, `DELETE FROM tokens WHERE id = $1 RETURNING id`, id).Scan(new(string))
	if errors.Is(err, pgx.ErrNoRows) {
		// The id is not echoed: people give the secret by mistake.
		return problem(http.StatusNotFound, "There is no token with that id.")
	}
	return err
}
