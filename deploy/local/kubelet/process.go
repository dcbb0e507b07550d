package kubelet

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	corev1 "k8s.io/api/core/v1"

	"github.com/towline/towline/deploy/local/child"
)

// A real kubelet's limits on a termination message, and on one taken from the log.
const maxMessageBytes, maxFallbackBytes = 4096, 2048

// startProcess is the runtime that runs a container's command on this machine.
func (w *worker) startProcess(c *container, run *instance, env map[string]string) error {
	scratch := filepath.Join(w.dir(), "scratch")
	w.hasDir = true
	if err := os.MkdirAll(scratch, 0o700); err != nil {
		return err
	}
	files := filepath.Join(w.dir(), fmt.Sprintf("%s.%d", c.spec.Name, c.starts))
	logPath, messagePath := files+".log", files+".message"
	if err := os.WriteFile(messagePath, nil, 0o600); err != nil {
		return err
	}
	redirect := strings.NewReplacer(c.spec.TerminationMessagePath, messagePath)

	argv := slices.Concat(c.spec.Command, c.spec.Args)
	for i, arg := range argv {
		argv[i] = redirect.Replace(expand(arg, env))
	}
	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.Dir = cmp.Or(c.spec.WorkingDir, scratch)
	// These stand in for what an image and its runtime would set.
	full := map[string]string{"PATH": os.Getenv("PATH"), "HOME": scratch, "HOSTNAME": cmp.Or(w.pod.Spec.Hostname, w.pod.Name)}
	maps.Copy(full, env)
	cmd.Env = []string{"TERMINATION_MESSAGE_PATH=" + messagePath}
	for name, value := range full {
		cmd.Env = append(cmd.Env, name+"="+redirect.Replace(value))
	}
	process, err := child.Start(cmd, logPath)
	if err != nil {
		return err
	}

	// As in a container, only the first process hears SIGTERM, and the rest die with it.
	run.terminate = func() { _ = cmd.Process.Signal(syscall.SIGTERM) } // fails only if it has exited
	run.kill = func() { process.Signal(syscall.SIGKILL) }
	run.openLog = func() (io.ReadSeekCloser, error) { return os.Open(logPath) }
	go func() {
		exit := Exit{Code: process.ExitCode()}
		exit.Message = child.Tail(messagePath, maxMessageBytes)
		if exit.Message == "" && exit.Code != 0 && c.spec.TerminationMessagePolicy == corev1.TerminationMessageFallbackToLogsOnError {
			exit.Message = child.Tail(logPath, maxFallbackBytes)
		}
		run.finish(exit)
	}()
	return nil
}
