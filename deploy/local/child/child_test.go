package child_test

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/towline/towline/deploy/local/child"
)

func shell(script string, args ...string) *exec.Cmd {
	return exec.Command("sh", append([]string{"-c", script}, args...)...)
}

func logPath(t *testing.T) string { return filepath.Join(t.TempDir(), "log") }

const parentVariable = "CHILD_TEST_PARENT_DIR"

func TestMain(m *testing.M) {
	if dir := os.Getenv(parentVariable); dir != "" {
		if err := actAsParent(dir); err != nil {
			fmt.Println(err)
		}
		return
	}
	m.Run()
}

// actAsParent starts a child and a grandchild that hold a pipe open, prints its
// temporary folder, and waits to be killed.
func actAsParent(dir string) error {
	temp, _, err := child.TempDir(dir, "it's $(awkward) ")
	if err != nil {
		return err
	}
	process, err := child.Start(shell(`exec 3>"$0"; sleep 600 & echo started >&3; wait`, filepath.Join(dir, "pipe")), filepath.Join(temp, "log"))
	if err != nil {
		return err
	}
	fmt.Println(temp)
	return process.Wait()
}

func TestNothingOutlivesAKilledParent(t *testing.T) {
	dir := t.TempDir()
	require.NoError(t, syscall.Mkfifo(filepath.Join(dir, "pipe"), 0o600))
	parent := exec.CommandContext(t.Context(), os.Args[0])
	parent.Env = append(os.Environ(), parentVariable+"="+dir)
	output, err := parent.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, parent.Start())
	temp, err := bufio.NewReader(output).ReadString('\n')
	require.NoError(t, err)
	temp = strings.TrimSuffix(temp, "\n")
	require.DirExists(t, temp)
	pipe, err := os.Open(filepath.Join(dir, "pipe"))
	require.NoError(t, err)
	defer pipe.Close()
	held := bufio.NewReader(pipe)
	_, err = held.ReadString('\n')
	require.NoError(t, err)

	require.NoError(t, parent.Process.Kill())
	require.Error(t, parent.Wait())
	_, err = io.ReadAll(held) // ends only when no process holds the pipe
	require.NoError(t, err)
	require.Eventually(t, func() bool {
		_, err := os.Stat(temp)
		return errors.Is(err, os.ErrNotExist)
	}, time.Minute, 10*time.Millisecond)
}

func TestFailuresQuoteTheLog(t *testing.T) {
	require.ErrorContains(t, child.Run(t.Context(), shell("echo the cause >&2; exit 3"), logPath(t)), "exit status 3; its log ends:\nthe cause")

	process, err := child.Start(shell("echo bad flag"), logPath(t))
	require.NoError(t, err)
	err = process.WaitReady(t.Context(), func(context.Context) error { return errors.New("refused") })
	require.ErrorContains(t, err, "before it was ready; its log ends:\nbad flag")
}

func TestStopKillsWhatIgnoresItsSignal(t *testing.T) {
	log := logPath(t)
	process, err := child.Start(shell("trap '' TERM; echo ready; sleep 600"), log)
	require.NoError(t, err)
	require.Eventually(t, func() bool { return child.Tail(log, 3) == "dy\n" }, time.Minute, time.Millisecond)
	process.Stop(syscall.SIGTERM, 10*time.Millisecond)
	require.Equal(t, 137, process.ExitCode())
}

func TestATakenPortIsTriedAgain(t *testing.T) {
	tries := 0
	require.NoError(t, child.RetryIfPortTaken(func() error {
		port, err := child.FreePort()
		require.NoError(t, err)
		address := fmt.Sprint("127.0.0.1:", port)
		listener, err := net.Listen("tcp", address)
		if err != nil {
			return err
		}
		defer listener.Close()
		if tries++; tries == 1 {
			_, err = net.Listen("tcp", address)
		}
		return err
	}))
	require.Equal(t, 2, tries)
}
