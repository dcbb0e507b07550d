package child

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
)

// The janitor is one shell that keeps a list of commands, and runs those still
// listed when its input closes, which the kernel does when this process dies.
// Unlike Linux's parent-death signal, that reaches whole process groups,
// removes folders, and works on macOS.
//
// A line "KEY STAGE COMMAND" lists a command, and a line "KEY" strikes it off.
const janitorScript = `awk '
	NF == 1 { delete stage[$1]; delete command[$1]; next }
	{ key = $1; stage[key] = $2; sub(/^[^ ]+ [^ ]+ /, ""); command[key] = $0 }
	END {
		for (key in stage) if (stage[key] == "first") print command[key]
		print "sleep 1"
		for (key in stage) if (stage[key] == "last") print command[key]
	}' | sh`

// A stage orders the janitor's work, so that nothing is still writing to a
// folder when it is removed.
type stage string

const (
	killFirst  stage = "first"
	removeLast stage = "last"
)

var (
	janitorInput io.Writer // set by startJanitor
	janitorKeys  atomic.Int64
)

var startJanitor = sync.OnceValue(func() error {
	cmd := exec.Command("/bin/sh", "-c", janitorScript)
	cmd.Dir = "/"
	cmd.Env = []string{"PATH=/usr/bin:/bin:" + os.Getenv("PATH")}
	// Its own session keeps Ctrl-C, and signals to our group, away from it.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	input, err := cmd.StdinPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		return fmt.Errorf("start the clean-up shell: %w", err)
	}
	janitorInput = input
	return nil
})

// onExit has the janitor run command, one line of shell, unless forget is called.
func onExit(when stage, command string) (forget func()) {
	key := janitorKeys.Add(1)
	fmt.Fprintf(janitorInput, "%d %s %s\n", key, when, command)
	return func() { fmt.Fprintf(janitorInput, "%d\n", key) }
}

// TempDir makes a private folder in parent (the system's temporary folder if
// empty). It lasts until remove is called or this process ends.
func TempDir(parent, prefix string) (dir string, remove func(), err error) {
	if err := startJanitor(); err != nil {
		return "", nil, err
	}
	if parent == "" {
		parent = os.TempDir()
	}
	if parent, err = filepath.Abs(parent); err != nil {
		return "", nil, err
	}
	if strings.Contains(parent+prefix, "\n") {
		return "", nil, fmt.Errorf("temporary folder %q has a line break in its name", filepath.Join(parent, prefix))
	}
	if dir, err = os.MkdirTemp(parent, prefix); err != nil {
		return "", nil, err
	}
	forget := onExit(removeLast, "rm -rf '"+strings.ReplaceAll(dir, "'", `'\''`)+"'")
	return dir, func() {
		if os.RemoveAll(dir) == nil { // otherwise the janitor gets another try
			forget()
		}
	}, nil
}
