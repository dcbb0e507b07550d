package rig

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/towline/towline/deploy/local/child"
)

var removeBuilt = func() {}

func removeBinary() { removeBuilt() }

// build gives the binary the race detector if the test has it.
var build = sync.OnceValues(func() (string, error) {
	dir, remove, err := child.TempDir("", "towline-e2e")
	if err != nil {
		return "", err
	}
	removeBuilt = remove
	path := filepath.Join(dir, "towline")
	args := []string{"build", "-o", path}
	if info, ok := debug.ReadBuildInfo(); ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		args = append(args, "-race")
	}
	if output, err := exec.Command("go", append(args, "github.com/towline/towline/cmd/towline")...).CombinedOutput(); err != nil {
		return "", fmt.Errorf("build towline: %w\n%s", err, output)
	}
	return path, nil
})

// Binary returns the path of the towline command, built once for all tests.
func Binary(t testing.TB) string {
	t.Helper()
	path, err := build()
	require.NoError(t, err)
	return path
}

// Process is a server or an agent.
type Process struct {
	*child.Process
	// URL is where it serves.
	URL string
	log string
}

var listening = regexp.MustCompile(`msg=listening address=(\S+)`)

// start runs towline until the test ends, and waits until it listens.
func start(t testing.TB, name string, args []string) *Process {
	t.Helper()
	cmd := exec.Command(Binary(t), append(args, "--listen", "127.0.0.1:0")...)
	cmd.Env = append(os.Environ(), "GORACE=atexit_sleep_ms=0")
	p := &Process{log: filepath.Join(t.TempDir(), "log")}
	var err error
	p.Process, err = child.Start(cmd, p.log)
	require.NoError(t, err)
	t.Cleanup(func() {
		p.Kill()
		log := p.Log()
		for _, fault := range []string{"WARNING: DATA RACE", "panic: ", "fatal error: "} {
			if at := strings.Index(log, fault); at >= 0 {
				t.Errorf("%s crashed or raced:\n%s", name, log[at:min(at+6000, len(log))])
			}
		}
		if t.Failed() {
			t.Logf("the end of %s's log:\n%s", name, child.Tail(p.log, 4000))
		}
	})
	p.URL = Await(t, name+" listens", func() (string, bool) {
		if match := listening.FindStringSubmatch(p.Log()); match != nil {
			return "http://" + match[1], true
		}
		require.True(t, p.Alive(), "%s exited", name)
		return "", false
	})
	return p
}

// Alive reports whether the process has not exited.
func (p *Process) Alive() bool {
	select {
	case <-p.Done():
		return false
	default:
		return true
	}
}

// Quit stops the process as Kubernetes would, and waits for it.
func (p *Process) Quit() { p.Stop(syscall.SIGTERM, patience) }

// Log returns all that the process has logged.
func (p *Process) Log() string {
	log, _ := os.ReadFile(p.log) // it is there from the start
	return string(log)
}

// Metrics returns the process's Prometheus page, or "" if it does not answer.
func (p *Process) Metrics() string {
	reply, err := http.Get(p.URL + "/metrics")
	if err != nil {
		return ""
	}
	defer reply.Body.Close()
	page, _ := io.ReadAll(reply.Body)
	return string(page)
}

// Leads reports whether an agent holds its Lease.
func (p *Process) Leads() bool { return strings.Contains(p.Metrics(), "\ntowline_agent_leader 1") }
