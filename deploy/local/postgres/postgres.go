// Package postgres runs a throwaway Postgres server on loopback, with a free
// port and a random password. Its data is removed when it is stopped.
package postgres

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"sync"
	"syscall"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/towline/towline/deploy/local/child"
	"github.com/towline/towline/deploy/local/tools"
)

const (
	superuser    = "postgres"
	startTimeout = 3 * time.Minute
)

// Config holds a server's options. The zero value gives a durable server.
type Config struct {
	// NoSync turns fsync off. Commits still survive [Server.Kill], but their
	// cost is no longer that of a real database.
	NoSync bool
	// Settings are further server parameters, such as "max_connections".
	Settings map[string]string
	// Progress hears about any installation; nil means standard error.
	Progress io.Writer
}

// A Server is one Postgres instance. It is safe for concurrent use.
type Server struct {
	programs  tools.Paths
	owner     *syscall.Credential // nil to run as this process's user
	settings  map[string]string
	dir       string
	removeDir func()
	port      int
	password  string

	mu      sync.Mutex
	process *child.Process // nil while killed or stopped
}

// Start creates a server and waits until it accepts connections. ctx bounds
// only the start.
func Start(ctx context.Context, config Config) (*Server, error) {
	s := &Server{password: rand.Text(), settings: config.settings()}
	var err error
	if s.owner, err = unprivilegedOwner(); err != nil {
		return nil, err
	}
	if s.programs, err = findPrograms(ctx, s.owner, config.Progress); err != nil {
		return nil, err
	}
	if s.dir, s.removeDir, err = child.TempDir(tempDirFor(s.owner), "towline-postgres-"); err != nil {
		return nil, err
	}
	if err = s.initialize(ctx); err == nil {
		err = child.RetryIfPortTaken(func() (err error) {
			if s.port, err = child.FreePort(); err != nil {
				return err
			}
			return s.launch(ctx)
		})
	}
	if err != nil {
		s.removeDir()
		return nil, fmt.Errorf("start Postgres: %w", err)
	}
	return s, nil
}

func (c Config) settings() map[string]string {
	settings := map[string]string{
		"listen_addresses":        "127.0.0.1",
		"unix_socket_directories": "",
		"max_connections":         "500",
		// Files in the data folder, unlike POSIX segments, go away after a SIGKILL.
		"dynamic_shared_memory_type": "mmap",
	}
	if c.NoSync {
		settings["fsync"] = "off"
		settings["full_page_writes"] = "off"
	}
	maps.Copy(settings, c.Settings)
	return settings
}

// Addr returns the server's host and port.
func (s *Server) Addr() string { return "127.0.0.1:" + strconv.Itoa(s.port) }

// URL returns the superuser's connection string for the default database.
func (s *Server) URL() string { return s.databaseURL("postgres") }

func (s *Server) databaseURL(name string) string {
	return fmt.Sprintf("postgres://%s:%s@%s/%s?sslmode=disable", superuser, s.password, s.Addr(), name)
}

// LogPath returns the file that the server logs to.
func (s *Server) LogPath() string { return filepath.Join(s.dir, "postgres.log") }

// Kill sends SIGKILL to all of the server's processes, as a crash would, and
// keeps the data for [Server.Restart].
func (s *Server) Kill() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.kill()
}

// Restart starts the server again on the same port and data, killing it first
// if it is running, and waits until it has recovered.
func (s *Server) Restart(ctx context.Context) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := s.kill(); err != nil {
		return err
	}
	return s.launch(ctx)
}

// Stop ends the server and removes its data.
func (s *Server) Stop() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.process != nil {
		s.process.Stop(syscall.SIGQUIT, 30*time.Second) // no checkpoint for data about to go
		s.process = nil
	}
	s.removeDir()
}

func (s *Server) initialize(ctx context.Context) error {
	passwordFile := filepath.Join(s.dir, "password")
	if err := os.WriteFile(passwordFile, []byte(s.password), 0o600); err != nil {
		return err
	}
	if s.owner != nil {
		uid, gid := int(s.owner.Uid), int(s.owner.Gid)
		// The folder stays root's, so that its other user cannot swap the log for a link.
		err := errors.Join(os.Mkdir(s.dataDir(), 0o700), os.Chown(s.dataDir(), uid, gid),
			os.Chown(passwordFile, uid, gid), os.Chmod(s.dir, 0o711))
		if err != nil {
			return err
		}
	}
	return child.Run(ctx, s.command("initdb", "--username", superuser, "--pwfile", passwordFile,
		"--auth", "scram-sha-256", "--encoding", "UTF8", "--locale", "C", "--no-sync"), filepath.Join(s.dir, "initdb.log"))
}

func (s *Server) dataDir() string { return filepath.Join(s.dir, "data") }

func (s *Server) launch(ctx context.Context) error {
	args := []string{"-p", strconv.Itoa(s.port)}
	for name, value := range s.settings {
		args = append(args, "-c", name+"="+value)
	}
	process, err := child.Start(s.command("postgres", args...), s.LogPath())
	if err != nil {
		return err
	}
	process.OnParentDeath(syscall.SIGQUIT) // a SIGKILL would leave busy backends behind
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	if err := process.WaitReady(ctx, func(ctx context.Context) error { return s.exec(ctx, "SELECT 1") }); err != nil {
		process.Kill()
		return err
	}
	s.process = process
	return nil
}

func (s *Server) command(program string, args ...string) *exec.Cmd {
	cmd := exec.Command(s.programs[program], append([]string{"-D", s.dataDir()}, args...)...)
	cmd.Dir = "/"
	// None of the caller's PG variables may steer this server.
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "LC_ALL=C", "TZ=UTC"}
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: s.owner}
	return cmd
}

// CreateDatabase makes an empty database, and returns its connection string
// and a function that drops it, open connections or not.
func (s *Server) CreateDatabase(ctx context.Context) (url string, drop func(context.Context) error, err error) {
	name := "db_" + rand.Text()
	if err := s.exec(ctx, `CREATE DATABASE "`+name+`" TEMPLATE template0`); err != nil {
		return "", nil, fmt.Errorf("create a database: %w", err)
	}
	return s.databaseURL(name), func(ctx context.Context) error {
		return s.exec(ctx, `DROP DATABASE "`+name+`" WITH (FORCE)`)
	}, nil
}

func (s *Server) exec(ctx context.Context, sql string) error {
	conn, err := pgconn.Connect(ctx, s.URL())
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	return conn.Exec(ctx, sql).Close()
}

// kill needs s.mu. Each of Postgres's children has its own process group, so
// they are found through their parent, which is stopped so that it makes no more.
func (s *Server) kill() error {
	process := s.process
	if process == nil {
		return nil
	}
	s.process = nil
	process.Signal(syscall.SIGSTOP)
	defer process.Kill()
	for {
		children, err := liveChildren(process.PID())
		if err != nil || len(children) == 0 {
			return err
		}
		for _, pid := range children {
			_ = syscall.Kill(pid, syscall.SIGKILL) // the next round sees any survivor
		}
		time.Sleep(time.Millisecond)
	}
}
