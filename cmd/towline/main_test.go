package main

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/towline/towline/controlplane/api"
	"github.com/towline/towline/deploy/local/postgres/pgtest"
	"github.com/towline/towline/deploy/release"
)

const patience = 4 * time.Minute

// binary is the built program, outside the checkout and under a path that a shell would trip on.
var binary string

func TestMain(m *testing.M) {
	dir, err := os.MkdirTemp("", "towline it's $(here)-")
	if err == nil {
		binary = filepath.Join(dir, "towline")
		err = build()
	}
	code := 1
	if err == nil {
		code = m.Run()
	} else {
		fmt.Fprintln(os.Stderr, "build towline:", err)
	}
	pgtest.Stop()
	os.RemoveAll(dir)
	os.Exit(code)
}

func build() error {
	program, err := release.Binary(context.Background(), release.Host, "v1.2.3")
	if err != nil {
		return err
	}
	return os.WriteFile(binary, program, 0o755)
}

func command(t *testing.T, program string, args ...string) *exec.Cmd {
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	t.Cleanup(cancel)
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Dir, cmd.Stderr, cmd.WaitDelay = t.TempDir(), t.Output(), time.Second
	return cmd
}

func output(t *testing.T, cmd *exec.Cmd) string {
	t.Helper()
	out, err := cmd.Output()
	require.NoError(t, err, "%s", out)
	return string(out)
}

// confine gives a stack a temporary folder of its own, and returns a check that neither a file
// in it nor a process that names it is left.
func confine(t *testing.T, cmd *exec.Cmd) (requireNothingLeft func()) {
	dir, err := os.MkdirTemp("/tmp", "towline-") // short, for sockets
	require.NoError(t, err)
	t.Cleanup(func() { os.RemoveAll(dir) })
	require.NoError(t, os.Chmod(dir, 0o755)) // root runs Postgres as another user
	// Settings meant for a real installation must not steer the local one.
	cmd.Env = append(os.Environ(), "TMPDIR="+dir, "TOWLINE_TLS_CERT=/missing", "TOWLINE_CA_FILE=/missing")
	return func() {
		require.EventuallyWithT(t, func(t *assert.CollectT) {
			processes, err := exec.Command("ps", "-A", "-ww", "-o", "args").Output()
			require.NoError(t, err)
			require.NotContains(t, string(processes), dir)
			require.NotContains(t, string(processes), binary)
			files, err := os.ReadDir(dir)
			require.NoError(t, err)
			require.Empty(t, files)
		}, time.Minute, 100*time.Millisecond)
	}
}

func TestVersionIsSetByTheLinker(t *testing.T) {
	require.Equal(t, "towline v1.2.3\n", output(t, command(t, binary, "version")))
}

func TestShellCompletesCommandsAndFlags(t *testing.T) {
	require.Contains(t, output(t, command(t, "bash", "-c", `source <("$0" completion bash); complete -p towline`, binary)), "-C 'towline' towline")
	for line, want := range map[string]string{
		"towline clu": "cluster", "towline cluster drain eu-1 --dead": "--deadline", "towline list -o y": "yaml", "towline de": "dev", "towline doc": "doctor",
	} {
		cmd := command(t, binary)
		cmd.Env = []string{"COMP_LINE=" + line}
		require.Equal(t, want+"\n", output(t, cmd))
	}
}

func TestServerTakesItsFlagsFromVariablesAndStopsCleanly(t *testing.T) {
	const token = "TOWLINE_ADMIN_TOKEN=a-token-that-is-long-enough"
	server := command(t, binary, "server")
	server.Env = []string{"TOWLINE_DATABASE_URL=" + pgtest.URL(t), "TOWLINE_LISTEN=127.0.0.1:0", "TOWLINE_LOG_FORMAT=json", token}
	server.Stderr = nil
	log, err := server.StderrPipe()
	require.NoError(t, err)
	require.NoError(t, server.Start())
	address := regexp.MustCompile(`"address":"(.*?)"`).FindStringSubmatch(readUntil(t, log, "listening"))[1]

	create := command(t, binary, "cluster", "create", "eu-1")
	create.Env = []string{"TOWLINE_SERVER=http://" + address, strings.Replace(token, "ADMIN_", "", 1)}
	require.Regexp(t, `^\S+\n$`, output(t, create))

	require.NoError(t, server.Process.Signal(syscall.SIGTERM))
	require.NoError(t, server.Wait())
}

func TestDemoChecksItsRecordsAndLeavesNothingBehind(t *testing.T) {
	demo := command(t, binary, "dev", "--demo")
	requireNothingLeft := confine(t, demo)
	out := output(t, demo)
	t.Log(out)
	require.Contains(t, out, "All 40 syncs succeeded")
	require.Contains(t, out, "All 80000 records arrived")
	require.Regexp(t, `eu-1 +eu +8 +[1-9]\d* +0 .*\neu-2 +eu +4 +[1-9]\d* +0 .*\nus-1 +us +4 +0 +8 `, out)
	requireNothingLeft()
}

func TestExamplesRunOnDev(t *testing.T) {
	dev := command(t, binary, "dev")
	requireNothingLeft := confine(t, dev)
	stdout, err := dev.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, dev.Start())
	greeting := readUntil(t, stdout, "Ctrl-C")
	require.Contains(t, greeting, "Images are ignored and nothing is isolated")
	source := regexp.MustCompile(`source \S+`).FindString(greeting)
	examples, err := filepath.Abs("../../examples")
	require.NoError(t, err)

	// submit follows the greeting as a user would, and returns the members' results.
	submit := func(t *testing.T, arguments string) (cluster string, results []string) {
		shell := command(t, "bash", "-ec", source+"; towline submit --wait -o json -f "+arguments)
		shell.Dir = examples
		var w api.Workload
		require.NoError(t, json.Unmarshal([]byte(output(t, shell)), &w))
		require.Len(t, w.Attempts, 1)
		for _, member := range w.Attempts[0].Members {
			if member.Message != "" {
				results = append(results, strings.TrimSpace(member.Message))
			}
		}
		return w.Cluster, results
	}
	t.Run("sync", func(t *testing.T) {
		cluster, results := submit(t, "sync.yaml")
		require.Regexp(t, `^eu-`, cluster)
		require.Equal(t, []string{`{"records": 1000, "cents": 5005000}`}, results)
	})
	t.Run("workers", func(t *testing.T) {
		_, results := submit(t, "workers.yaml")
		require.Equal(t, []string{"124750", "125000", "125250", "125500"}, results)
	})
	t.Run("job", func(t *testing.T) {
		cluster, results := submit(t, "job.yaml --cluster-selector region=us")
		require.Equal(t, "us-1", cluster)
		require.Equal(t, []string{"hello from 0", "hello from 1"}, results)
	})
	t.Run("tutorial", func(t *testing.T) {
		page, err := os.ReadFile("../../docs/tutorial.md")
		require.NoError(t, err)
		script := source + "\n"
		for _, block := range regexp.MustCompile("(?s)```sh\n(.*?)```").FindAllSubmatch(page, -1) {
			script += string(block[1])
		}
		shell := command(t, "bash", "-ec", script)
		shell.Dir = filepath.Dir(examples)
		out := output(t, shell)
		t.Log(out)
		for _, want := range []string{`"cents": 5005000`, "disk full\n", "exit code 3", "NoMatchingCluster", "QueuePaused", "1 cancelled", "1 re-run"} {
			require.Contains(t, out, want)
		}
	})
	t.Run("hourly", func(t *testing.T) {
		shell := command(t, "bash", "-ec", source+"; towline apply -f hourly.yaml >&2; towline schedule run hourly-report --wait -o json")
		shell.Dir = examples
		var w api.Workload
		require.NoError(t, json.Unmarshal([]byte(output(t, shell)), &w))
		require.Regexp(t, `^eu-`, w.Cluster)
		require.Equal(t, "report for "+w.ScheduledAt.Format(time.RFC3339)+"\n", w.Attempts[0].Members[0].Message)
	})
	t.Run("completion", func(t *testing.T) {
		script := source + `; for line in "cluster get u" "list --queue rep" "schedule run h"; do COMP_LINE="towline $line" towline; done`
		require.Equal(t, "us-1\nreports\nhourly-report\n", output(t, command(t, "bash", "-ec", script)))
	})

	require.NoError(t, dev.Process.Signal(syscall.SIGINT))
	require.NoError(t, dev.Wait())
	requireNothingLeft()
}

func readUntil(t *testing.T, stream io.Reader, mark string) string {
	var text string
	for lines := bufio.NewScanner(stream); !strings.Contains(text, mark); {
		require.True(t, lines.Scan(), "no %q in:\n%s", mark, text)
		text += lines.Text() + "\n"
	}
	return text
}
