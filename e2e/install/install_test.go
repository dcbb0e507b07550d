//go:build install

package install

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/towline/towline/deploy/release"
)

func run(t *testing.T, dir, program string, args ...string) string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), program, args...)
	cmd.Dir = dir
	output, err := cmd.CombinedOutput()
	require.NoError(t, err, "%s", output)
	return string(output)
}

func requireDemo(t *testing.T, towline string) {
	require.Regexp(t, `All \d+ syncs succeeded`, run(t, t.TempDir(), towline, "dev", "--demo"))
}

func TestTheProgramInAReleaseArchiveRunsTheDemo(t *testing.T) {
	const version = "v0.0.0-install"
	dir, name := t.TempDir(), release.Name(version, release.Host)
	require.NoError(t, release.Write(t.Context(), dir, version, release.Host))
	run(t, dir, "shasum", "--algorithm", "256", "--check", release.ChecksumFile)
	run(t, dir, "tar", "-xzf", name+".tar.gz")

	towline := filepath.Join(dir, name, "towline")
	require.Equal(t, "towline "+version+"\n", run(t, dir, towline, "version"))
	requireDemo(t, towline)
}

func TestTheProgramInstalledFromACloneRunsTheDemo(t *testing.T) {
	checkout, err := release.Checkout(t.Context())
	require.NoError(t, err)
	// The origin is the checkout as it stands, committed or not, less what git ignores.
	origin, clone, bin := t.TempDir(), t.TempDir(), t.TempDir()
	t.Setenv("GIT_CONFIG_GLOBAL", os.DevNull)
	run(t, origin, "git", "init")
	run(t, origin, "git", "--work-tree", checkout, "add", "--all")
	run(t, origin, "git", "-c", "user.name=test", "-c", "user.email=test@example.com", "commit", "--message", "All")

	run(t, clone, "git", "clone", "file://"+origin, ".")
	t.Setenv("GOBIN", bin)
	run(t, clone, "go", "install", "./cmd/towline")
	require.NoError(t, os.RemoveAll(clone))
	requireDemo(t, filepath.Join(bin, "towline"))
}
