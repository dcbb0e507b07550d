// Package chaos sends a stream of workloads through a stream of faults, and then checks Towline's
// promises against what the kubelets saw.
//
// A seed fixes the workloads and the faults. It cannot fix how real processes interleave.
package chaos

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/towline/towline/deploy/local/kubelet"
	"github.com/towline/towline/deploy/local/postgres"
	"github.com/towline/towline/e2e/rig"
)

// Short enough for faults to outlast, and long enough that a busy machine does not look like one.
const (
	lease           = 6 * time.Second
	clusterTimeout  = 24 * time.Second
	nodeLostTimeout = 8 * time.Second
	grace           = 2 * time.Second
)

const (
	serverCount      = 3
	agentsPerCluster = 2
	nodesPerCluster  = 5
)

var (
	regions = []string{"eu", "eu", "us"}
	machine = kubelet.Node{CPU: "8"}
)

// world is everything that can break.
type world struct {
	*rig.Rig
	t testing.TB

	database *postgres.Server
	// databaseUp is held by a fault that takes it down, and shared by servers that are starting.
	databaseUp sync.RWMutex
	servers    []*replica
	front      *wire
	clusters   []*cluster

	mu        sync.Mutex
	faults    []*fault
	stalls    []*fault
	processes map[string]*rig.Process // all that ever ran, by the name of their log
}

type cluster struct {
	*rig.Cluster
	agents                 []*replica
	toServer, toKubernetes *wire
	nodes                  []*node
}

// replica is a place that one process after another fills. A fault holds its lock.
type replica struct {
	sync.Mutex
	*rig.Process
	start func() *rig.Process
}

// node is a place that one machine after another fills. A fault holds its lock.
type node struct {
	sync.Mutex
	name string
}

func startDatabase(t testing.TB) *postgres.Server {
	database, err := postgres.Start(t.Context(), postgres.Config{NoSync: true})
	require.NoError(t, err)
	t.Cleanup(database.Stop)
	return database
}

func newWorld(t testing.TB) *world {
	w := &world{t: t, database: startDatabase(t), processes: map[string]*rig.Process{}}
	w.Rig = rig.New(t, rig.Options{Regions: regions, DatabaseURL: w.database.URL(), ServerFlags: []string{
		"--lease", lease.String(), "--cluster-timeout", clusterTimeout.String(), "--retry-backoff", "200ms",
	}})
	w.Unaudited = true
	w.front = newWire(w.Front)
	w.Server.Kill() // replicas start their own
	for range serverCount {
		w.servers = append(w.servers, w.newReplica("server", func() *rig.Process {
			w.databaseUp.RLock()
			defer w.databaseUp.RUnlock()
			return w.StartServer()
		}))
	}
	for _, registered := range w.Clusters {
		c := &cluster{Cluster: registered, toServer: newWire(registered.Link), toKubernetes: newWire(registered.ProxyKubernetes())}
		for _, name := range c.AddNodes(t, nodesPerCluster, machine) {
			c.nodes = append(c.nodes, &node{name: name})
		}
		for range agentsPerCluster {
			c.agents = append(c.agents, w.newReplica("agent-"+c.Name, func() *rig.Process {
				return c.StartAgent("--keep-failed", "0s", "--node-lost-timeout", nodeLostTimeout.String())
			}))
		}
		w.clusters = append(w.clusters, c)
	}
	return w
}

func (w *world) newReplica(name string, start func() *rig.Process) *replica {
	r := &replica{start: func() *rig.Process {
		process := start()
		w.mu.Lock()
		defer w.mu.Unlock()
		w.processes[fmt.Sprintf("%s-%03d.log", name, len(w.processes))] = process
		return process
	}}
	r.Process = r.start()
	return r
}

// leader returns the agent that leads, or failing that the nth.
func (c *cluster) leader(n int) *replica {
	for _, agent := range c.agents {
		if agent.TryLock() { // a paused one would not answer
			leads := agent.Leads()
			agent.Unlock()
			if leads {
				return agent
			}
		}
	}
	return c.agents[n%len(c.agents)]
}

// requireAlive fails if a process has exited without being killed.
func (w *world) requireAlive() {
	replicas := w.servers
	for _, c := range w.clusters {
		replicas = append(replicas, c.agents...)
	}
	for _, r := range replicas {
		require.True(w.t, r.Alive(), "a process exited by itself:\n%s", r.Log())
	}
}

// saveLogs writes the findings, the faults and every process's log where `go test -artifacts` keeps them.
func (w *world) saveLogs(findings []finding) {
	var found, faults []byte
	for _, f := range findings {
		found = fmt.Appendf(found, "[%s] %s\n", f.excuse, f)
	}
	for _, f := range slices.Concat(w.faults, w.stalls) {
		faults = fmt.Appendln(faults, f)
	}
	database, _ := os.ReadFile(w.database.LogPath()) // it is there from the start
	files := map[string][]byte{"findings.log": found, "faults.log": faults, "postgres.log": database}
	for name, process := range w.processes {
		files[name] = []byte(process.Log())
	}
	for name, content := range files {
		require.NoError(w.t, os.WriteFile(filepath.Join(w.t.ArtifactDir(), name), content, 0o600))
	}
}
