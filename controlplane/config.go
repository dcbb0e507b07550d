package controlplane

import (
	"errors"
	"fmt"
	"log/slog"
	"net"
	"slices"
	"strings"
	"time"
)

// Settings are the flags of `towline server`. Their defaults are in the tags, which kong reads.
type Settings struct {
	DatabaseURL string   `name:"database-url" required:"" help:"Postgres connection string."`
	Listen      string   `default:":8080" help:"Address to serve on."`
	AdminToken  []string `name:"admin-token" required:"" help:"Administrator's token. Give two while replacing one."`
	TLSCert     string   `name:"tls-cert" help:"PEM certificate chain to serve HTTPS with. It is read again when it changes."`
	TLSKey      string   `name:"tls-key" help:"PEM key of --tls-cert."`

	PgBouncer           bool `name:"pgbouncer" help:"The database is behind a transaction-mode pooler: use no LISTEN and no named prepared statements."`
	DatabaseConnections int  `default:"16" help:"Most connections to Postgres. Half are kept for agents and timers."`

	Lease           time.Duration `default:"30s" help:"Silence after which a cluster's unstarted claims go back."`
	ClusterTimeout  time.Duration `default:"15m" help:"Silence after which a cluster's running attempts are retried elsewhere, unless they hold."`
	RetryBackoff    time.Duration `default:"10s" help:"Wait before a failed workload's first retry. It doubles with each failure."`
	MaxRetryBackoff time.Duration `default:"10m" help:"Longest wait before a retry."`
	Retention       time.Duration `default:"168h" help:"How long finished workloads, and their idempotency keys, are kept."`

	MaxQueueDepth int `default:"2000000" help:"Most unfinished workloads in one queue."`
	MaxOpenPolls  int `default:"10000" help:"Most waiting reads that one replica holds open."`

	ScalerTick time.Duration `default:"2s" hidden:"" help:"How often clusters are sized."`
	ScalerHour time.Duration `default:"1h" hidden:"" help:"Period of the scaler's shorter pattern, for tests that compress time."`
}

// Config is all that Run needs.
type Config struct {
	Settings
	// Version is told to agents and clients.
	Version string
	// Logger defaults to slog's. Once it serves, Run logs "listening" with the bound "address".
	Logger *slog.Logger
	// OnListen, if set, is given that address.
	OnListen func(net.Addr)
}

func (s Settings) validate() error {
	var errs []error
	check := func(ok bool, format string, args ...any) {
		if !ok {
			errs = append(errs, fmt.Errorf(format, args...))
		}
	}
	blank := func(token string) bool { return strings.TrimSpace(token) == "" }
	check(len(s.AdminToken) > 0 && !slices.ContainsFunc(s.AdminToken, blank), "--admin-token is required, and must not be blank")
	check((s.TLSCert == "") == (s.TLSKey == ""), "--tls-cert and --tls-key go together")
	check(s.DatabaseConnections >= 4, "--database-connections must be at least 4")
	check(s.Lease >= time.Second, "--lease must be at least 1s")
	check(s.ClusterTimeout >= s.Lease, "--cluster-timeout must be at least --lease (%s)", s.Lease)
	check(s.RetryBackoff >= 0, "--retry-backoff must not be negative")
	check(s.MaxRetryBackoff >= s.RetryBackoff, "--max-retry-backoff must be at least --retry-backoff (%s)", s.RetryBackoff)
	check(s.Retention > 0, "--retention must be above zero")
	check(s.MaxQueueDepth > 0, "--max-queue-depth must be above zero")
	check(s.MaxOpenPolls > 0, "--max-open-polls must be above zero")
	check(s.ScalerTick > 0 && s.ScalerHour > s.ScalerTick, "--scaler-tick must be above zero and below --scaler-hour")
	return errors.Join(errs...)
}
