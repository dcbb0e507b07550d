// Package cli is the client commands of towline. Each is a struct of flags, which kong fills in,
// with a Run method. Results go to standard output, and everything else to standard error.
package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
)

// Commands are the client commands, for embedding in a program's own.
type Commands struct {
	Submit   Submit           `cmd:"" group:"Workloads:" help:"Submit the workloads, Pods or Jobs in files, and print their ids."`
	Get      Get              `cmd:"" group:"Workloads:" aliases:"describe" help:"Show workloads, with their attempts."`
	List     List             `cmd:"" group:"Workloads:" aliases:"ls" help:"List workloads, newest first."`
	Wait     Wait             `cmd:"" group:"Workloads:" help:"Wait for workloads to end. Exits 0 if all succeeded, 3 if one failed, 4 if one was cancelled, 5 at --timeout."`
	Why      Why              `cmd:"" group:"Workloads:" help:"Say why a workload waits, cluster by cluster."`
	Logs     Logs             `cmd:"" group:"Workloads:" help:"Print a member's log."`
	Timeline Timeline         `cmd:"" group:"Workloads:" aliases:"events" help:"Show what has happened to a workload."`
	Cancel   Cancel           `cmd:"" group:"Workloads:" help:"Stop workloads for good, by id or by filter."`
	Rerun    Rerun            `cmd:"" group:"Workloads:" help:"Submit finished workloads again, by id or by filter."`
	Apply    Apply            `cmd:"" group:"Administration:" help:"Set clusters, queues and schedules from files. Safe to repeat."`
	Queue    QueueCommands    `cmd:"" group:"Administration:" help:"Inspect, limit and pause queues."`
	Schedule ScheduleCommands `cmd:"" group:"Administration:" help:"Run workloads at set times."`
	Cluster  ClusterCommands  `cmd:"" group:"Administration:" help:"Register, inspect and drain clusters."`
	Token    TokenCommands    `cmd:"" group:"Administration:" help:"Make and revoke tokens."`
}

// Terminal is a command's standard streams.
type Terminal struct {
	In       io.Reader
	Out, Err io.Writer
}

// say tells the user one line that is not a result.
func (t *Terminal) say(format string, args ...any) {
	fmt.Fprintln(t.Err, plain(fmt.Sprintf(format, args...)))
}

// Exit codes.
const (
	ExitError       = 1
	ExitUsage       = 2
	ExitFailed      = 3
	ExitCancelled   = 4
	ExitTimeout     = 5
	ExitInterrupted = 130
)

type exitError struct {
	code int
	error
}

func exit(code int, format string, args ...any) error {
	return exitError{code, fmt.Errorf(format, args...)}
}

// Finish reports a command's error, if any, and returns its exit code.
func (t *Terminal) Finish(err error) int {
	if err == nil {
		return 0
	}
	code := ExitError
	if e, ok := errors.AsType[exitError](err); ok {
		code = e.code
	} else if errors.Is(err, context.Canceled) {
		code = ExitInterrupted
	}
	for line := range strings.SplitSeq("towline: "+err.Error(), "\n") {
		t.say("%s", strings.ReplaceAll(line, "\t", "  "))
	}
	return code
}
