package postgres

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/user"
	"strconv"
	"syscall"

	"github.com/towline/towline/deploy/local/tools"
)

// unprivilegedOwner returns the user to run as, since Postgres refuses root.
// It is nil for anyone else.
func unprivilegedOwner() (*syscall.Credential, error) {
	if os.Geteuid() != 0 {
		return nil, nil
	}
	nobody, err := user.Lookup("nobody")
	if err != nil {
		return nil, fmt.Errorf("root cannot run Postgres, and needs the user nobody for it: %w", err)
	}
	// Signed, because macOS numbers this user -2.
	uid, uidErr := strconv.ParseInt(nobody.Uid, 10, 64)
	gid, gidErr := strconv.ParseInt(nobody.Gid, 10, 64)
	return &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}, errors.Join(uidErr, gidErr)
}

// findPrograms passes over a Postgres on PATH that owner cannot run, such as
// one in root's home.
func findPrograms(ctx context.Context, owner *syscall.Credential, progress io.Writer) (tools.Paths, error) {
	programs, err := tools.Postgres.Find(ctx, progress)
	if err != nil || canExecute(owner, programs["postgres"]) {
		return programs, err
	}
	programs, err = tools.Postgres.Install(ctx, progress)
	if err != nil || canExecute(owner, programs["postgres"]) {
		return programs, err
	}
	return nil, fmt.Errorf("root runs Postgres as the user nobody, who cannot reach %s: open the folders above it to others, or set %s to a folder that is open",
		programs["postgres"], tools.CacheDirVariable)
}

// tempDirFor returns a temporary folder that owner can enter.
func tempDirFor(owner *syscall.Credential) string {
	if canExecute(owner, os.TempDir()) {
		return os.TempDir()
	}
	return "/tmp"
}

func canExecute(owner *syscall.Credential, path string) bool {
	if owner == nil {
		return true
	}
	cmd := exec.Command("/bin/sh", "-c", `test -x "$1"`, "sh", path)
	cmd.Dir = "/"
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: owner}
	return cmd.Run() == nil
}
