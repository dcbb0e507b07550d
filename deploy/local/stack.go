// Package local is what `towline dev` starts: Postgres, a control plane and three clusters with
// their agents, all on loopback. Only the clusters' nodes are simulated.
package local

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"
	"k8s.io/klog/v2"

	"github.com/towline/towline/controlplane/api"
	"github.com/towline/towline/deploy/local/child"
	"github.com/towline/towline/deploy/local/postgres"
	"github.com/towline/towline/deploy/local/tools"
)

const (
	startTimeout = 3 * time.Minute
	stopGrace    = 5 * time.Second
)

// stack is everything that runs. The server and the agents are processes of this same binary.
type stack struct {
	binary string
	dir    string // private; holds the logs, the kubeconfigs and the env file
	server string
	token  string
	client *api.Client
	logger *slog.Logger
	// died hears why a server or an agent ended.
	died func(error)

	mu    sync.Mutex
	stops []func() // run last to first
}

func (s *stack) onStop(stop func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.stops = append(s.stops, stop)
}

// stop ends whatever start began, even if that failed.
func (s *stack) stop() {
	for _, stop := range slices.Backward(s.stops) {
		stop()
	}
}

func (s *stack) start(ctx context.Context, progress io.Writer) error {
	if err := s.prepare(); err != nil {
		return err
	}
	// Install first, so that the clusters do not each report waiting for it.
	for _, tool := range []tools.Package{tools.Etcd, tools.Kubernetes} {
		if _, err := tool.Find(ctx, progress); err != nil {
			return err
		}
	}
	group, ctx := errgroup.WithContext(ctx)
	startServer := sync.OnceValue(func() error { return s.startServer(ctx, progress) })
	group.Go(startServer)
	for _, c := range clusters {
		group.Go(func() error {
			if err := s.startCluster(ctx, c); err != nil {
				return fmt.Errorf("start %s: %w", c.name, err)
			}
			if err := startServer(); err != nil {
				return err
			}
			return s.startAgent(ctx, c)
		})
	}
	return group.Wait()
}

func (s *stack) prepare() (err error) {
	if s.binary, err = os.Executable(); err != nil {
		return err
	}
	var remove func()
	if s.dir, remove, err = child.TempDir("", "towline-dev-"); err != nil {
		return err
	}
	s.onStop(remove)
	log, err := os.Create(filepath.Join(s.dir, "nodes.log"))
	if err != nil {
		return err
	}
	s.onStop(func() { log.Close() })
	s.logger = slog.New(slog.NewTextHandler(log, nil))
	klog.SetSlogLogger(s.logger)
	return nil
}

func (s *stack) startServer(ctx context.Context, progress io.Writer) error {
	database, err := postgres.Start(ctx, postgres.Config{NoSync: true, Progress: progress})
	if err != nil {
		return err
	}
	s.onStop(database.Stop)
	s.token = rand.Text() + rand.Text()
	return child.RetryIfPortTaken(func() error {
		port, err := child.FreePort()
		if err != nil {
			return err
		}
		address := fmt.Sprintf("127.0.0.1:%d", port)
		s.server = "http://" + address
		if s.client, err = api.NewClient(api.ClientConfig{Server: s.server, Token: s.token}); err != nil {
			return err
		}
		secrets := []string{"TOWLINE_DATABASE_URL=" + database.URL(), "TOWLINE_ADMIN_TOKEN=" + s.token}
		return s.run(ctx, "server", []string{"server", "--listen", address}, secrets, s.client.Ready)
	})
}

// run starts a command of this binary, and waits until it is ready.
func (s *stack) run(ctx context.Context, name string, args, secrets []string, ready func(context.Context) error) error {
	command := exec.Command(s.binary, args...)
	// The user's own variables may point at a real installation.
	command.Env = slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "TOWLINE_") })
	command.Env = append(command.Env, secrets...) // other users can read arguments
	process, err := child.Start(command, filepath.Join(s.dir, name+".log"))
	if err != nil {
		return err
	}
	s.onStop(func() { process.Stop(syscall.SIGTERM, stopGrace) })
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	if err := process.WaitReady(ctx, ready); err != nil {
		return fmt.Errorf("start the %s: %w", name, err)
	}
	go func() { s.died(errors.Join(fmt.Errorf("the %s stopped", name), process.Wait())) }()
	return nil
}
