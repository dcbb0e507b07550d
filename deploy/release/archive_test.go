package release

import (
	"crypto/sha256"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
)

// writeAll packs the real checkout around a script, which stands in for minutes of compiling.
func writeAll(t *testing.T) string {
	checkout, err := Checkout(t.Context())
	require.NoError(t, err)
	dir := t.TempDir()
	require.NoError(t, write(dir, "v1.2.3", Platforms, os.DirFS(checkout), func(p Platform) ([]byte, error) {
		return fmt.Appendf(nil, "#!/bin/sh\necho %s\n", p), nil
	}))
	return dir
}

func read(t *testing.T, path ...string) []byte {
	data, err := os.ReadFile(filepath.Join(path...))
	require.NoError(t, err)
	return data
}

func TestEachArchiveHoldsItsPlatformsProgramAndTheCharts(t *testing.T) {
	dir := writeAll(t)
	var checksums string
	for _, platform := range Platforms {
		name := Name("v1.2.3", platform)
		checksums += fmt.Sprintf("%x  %s.tar.gz\n", sha256.Sum256(read(t, dir, name+".tar.gz")), name)
		require.NoError(t, exec.Command("tar", "-C", dir, "-xzf", filepath.Join(dir, name+".tar.gz")).Run())
		said, err := exec.Command(filepath.Join(dir, name, "towline")).Output()
		require.NoError(t, err)
		require.Equal(t, platform.String()+"\n", string(said))
		require.FileExists(t, filepath.Join(dir, name, "deploy/helm/towline-agent/templates/_helpers.tpl"))
		require.FileExists(t, filepath.Join(dir, name, "deploy/helm/towline-server/Chart.yaml"))
		require.FileExists(t, filepath.Join(dir, name, "examples/orchestrator.py"))
	}
	require.Equal(t, checksums, string(read(t, dir, ChecksumFile)))
}

func TestArchivesAreTheSameEveryTime(t *testing.T) {
	require.Equal(t, read(t, writeAll(t), ChecksumFile), read(t, writeAll(t), ChecksumFile))
}

func TestAVersionThatCannotBeATagIsRefused(t *testing.T) {
	for _, version := range []string{"", "v1 -X main.other=1", "../v1", "v1+build"} {
		_, err := Binary(t.Context(), Host, version)
		require.ErrorContains(t, err, "the version", version)
	}
}
