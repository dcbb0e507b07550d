package tools_test

import (
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/towline/towline/deploy/local/tools"
)

var widgets = tools.Package{Name: "widgets", Version: "1.2", Programs: []string{"widget"}}

// setup leaves only these scripts and a few utilities on PATH, and returns that folder.
func setup(t *testing.T, scripts map[string]string) (bin string) {
	bin = t.TempDir()
	for _, utility := range []string{"mkdir", "chmod"} {
		path, err := exec.LookPath(utility)
		require.NoError(t, err)
		require.NoError(t, os.Symlink(path, filepath.Join(bin, utility)))
	}
	for name, script := range scripts {
		require.NoError(t, os.WriteFile(filepath.Join(bin, name), []byte("#!/bin/sh\n"+script), 0o755))
	}
	t.Setenv("PATH", bin)
	t.Setenv(tools.CacheDirVariable, t.TempDir())
	return bin
}

// installs acts as "conda create --yes --prefix DIR ...", and notes each call.
const installs = `echo "$@" >> "$PATH/calls"; mkdir -p "$4/bin"; : > "$4/bin/widget"; chmod +x "$4/bin/widget"`

func TestPathComesFirst(t *testing.T) {
	bin := setup(t, map[string]string{"widget": "", "conda": installs})
	paths, err := widgets.Find(t.Context(), io.Discard)
	require.NoError(t, err)
	require.Equal(t, tools.Paths{"widget": filepath.Join(bin, "widget")}, paths)
}

func TestCallersAtOnceShareOneInstallation(t *testing.T) {
	bin := setup(t, map[string]string{"mamba": installs})
	var callers errgroup.Group
	for range 8 {
		callers.Go(func() error {
			_, err := widgets.Find(t.Context(), io.Discard)
			return err
		})
	}
	require.NoError(t, callers.Wait())
	calls, err := os.ReadFile(filepath.Join(bin, "calls"))
	require.NoError(t, err)
	require.Equal(t, 1, strings.Count(string(calls), "--channel conda-forge widgets=1.2\n"))
}

func TestAnInterruptedInstallationIsNotUsed(t *testing.T) {
	setup(t, map[string]string{"conda": installs + "; echo disk full; exit 1"})
	for range 2 {
		var progress strings.Builder
		_, err := widgets.Find(t.Context(), &progress)
		require.ErrorContains(t, err, "disk full")
		require.Contains(t, progress.String(), "Installing widgets 1.2")
	}
}

func TestWithNoInstallerItSaysWhatToInstall(t *testing.T) {
	setup(t, nil)
	_, err := widgets.Find(t.Context(), io.Discard)
	require.ErrorContains(t, err, "need widget on PATH")
	require.ErrorContains(t, err, "widgets=1.2")
	require.ErrorContains(t, err, "micromamba, mamba, conda")
}

func TestOthersCanReadTheInstallationWhateverTheUmask(t *testing.T) {
	setup(t, map[string]string{"conda": installs})
	cache := filepath.Join(t.TempDir(), "new")
	t.Setenv(tools.CacheDirVariable, cache)
	defer syscall.Umask(syscall.Umask(0o077))
	paths, err := widgets.Find(t.Context(), io.Discard)
	require.NoError(t, err)
	for path := paths["widget"]; path != filepath.Dir(cache); path = filepath.Dir(path) {
		info, err := os.Stat(path)
		require.NoError(t, err)
		require.EqualValues(t, 0o755, info.Mode().Perm(), path)
	}
}
