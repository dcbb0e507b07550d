// Package child runs programs that must not outlive this process, however it
// ends. Each gets its own process group, and a log file whose last lines appear
// in its errors. A descendant that leaves the group is not followed.
package child

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"time"
)

// A Process is a started program and its process group.
type Process struct {
	cmd     *exec.Cmd
	logPath string
	done    chan struct{}
	err     error // set before done is closed

	mu     sync.Mutex
	gone   bool   // the group's number is free for reuse, so it gets no more signals
	forget func() // strikes it off the janitor's list
}

// Start starts cmd with its output appended to the file at logPath. When the
// program exits, the rest of its group is killed.
func Start(cmd *exec.Cmd, logPath string) (*Process, error) {
	if err := startJanitor(); err != nil {
		return nil, err
	}
	log, err := os.OpenFile(logPath, os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	if err != nil {
		return nil, err
	}
	defer log.Close()
	cmd.Stdout, cmd.Stderr = log, log
	if cmd.SysProcAttr == nil {
		cmd.SysProcAttr = &syscall.SysProcAttr{}
	}
	cmd.SysProcAttr.Setpgid = true
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	p := &Process{cmd: cmd, logPath: logPath, done: make(chan struct{}), forget: func() {}}
	p.OnParentDeath(syscall.SIGKILL)
	go func() {
		p.err = cmd.Wait()
		p.Signal(syscall.SIGKILL)
		p.mu.Lock()
		p.gone = true
		p.forget()
		p.mu.Unlock()
		close(p.done)
	}()
	return p, nil
}

// Run starts cmd and waits for it to succeed. It is killed if ctx ends first.
func Run(ctx context.Context, cmd *exec.Cmd, logPath string) error {
	p, err := Start(cmd, logPath)
	if err != nil {
		return err
	}
	defer context.AfterFunc(ctx, p.Kill)()
	return errors.Join(p.Wait(), ctx.Err())
}

// OnParentDeath sets the signal that the group gets if this process dies, for a
// program that must be given the chance to end descendants outside its group.
func (p *Process) OnParentDeath(sig syscall.Signal) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !p.gone {
		defer p.forget()
		p.forget = onExit(killFirst, fmt.Sprintf("kill -%d -%d; kill -CONT -%[2]d", sig, p.PID()))
	}
}

// PID returns the program's process id, which is also its group's.
func (p *Process) PID() int { return p.cmd.Process.Pid }

// Done is closed once the program has exited.
func (p *Process) Done() <-chan struct{} { return p.done }

// Wait returns when the program has exited, with an error unless it succeeded.
func (p *Process) Wait() error {
	<-p.done
	if p.err != nil {
		return p.explain(p.err)
	}
	return nil
}

// ExitCode waits for the program and returns its exit code: 128 plus the
// signal's number if a signal ended it, as shells and container runtimes do.
func (p *Process) ExitCode() int {
	<-p.done
	if status, ok := p.cmd.ProcessState.Sys().(syscall.WaitStatus); ok && status.Signaled() {
		return 128 + int(status.Signal())
	}
	return p.cmd.ProcessState.ExitCode()
}

// Signal sends sig to the whole group, unless the program has exited.
func (p *Process) Signal(sig syscall.Signal) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !p.gone {
		_ = syscall.Kill(-p.PID(), sig) // fails only if the group is already empty
	}
}

// Kill sends SIGKILL to the group and waits for the program to exit.
func (p *Process) Kill() {
	p.Signal(syscall.SIGKILL)
	<-p.done
}

// Stop sends sig to the group, and kills it if it is still there after grace.
func (p *Process) Stop(sig syscall.Signal, grace time.Duration) {
	p.Signal(sig)
	select {
	case <-p.done:
	case <-time.After(grace):
		p.Kill()
	}
}

// WaitReady calls probe until it succeeds. It fails as soon as the program
// exits or ctx ends.
func (p *Process) WaitReady(ctx context.Context, probe func(context.Context) error) error {
	for {
		probeCtx, cancel := context.WithTimeout(ctx, 10*time.Second)
		err := probe(probeCtx)
		cancel()
		if err == nil {
			return nil
		}
		select {
		case <-p.done:
			return p.explain(fmt.Errorf("exited with code %d before it was ready", p.ExitCode()))
		case <-ctx.Done():
			return p.explain(fmt.Errorf("not ready (%w): %w", ctx.Err(), err))
		case <-time.After(50 * time.Millisecond):
		}
	}
}

func (p *Process) explain(err error) error {
	return fmt.Errorf("%s: %w; its log ends:\n%s", filepath.Base(p.cmd.Path), err, Tail(p.logPath, 4096))
}

// Tail returns up to the last size bytes of the file at path, for use in
// messages. It is empty if the file cannot be read.
func Tail(path string, size int64) string {
	file, err := os.Open(path)
	if err != nil {
		return ""
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return ""
	}
	tail := make([]byte, min(size, info.Size()))
	n, _ := file.ReadAt(tail, info.Size()-int64(len(tail)))
	return strings.ToValidUTF8(string(tail[:n]), "")
}
