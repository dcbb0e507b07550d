//go:build containers

package containers

import (
	"cmp"
	"context"
	"crypto/rand"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/moby/moby/client"
	"github.com/stretchr/testify/require"
	"github.com/testcontainers/testcontainers-go"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/towline/towline/deploy/image"
	"github.com/towline/towline/deploy/local/tools"
	"github.com/towline/towline/deploy/release"
)

// load gives the engine an image until the test ends, and returns its tag.
func load(t *testing.T, name string, built v1.Image) string {
	path, tag := filepath.Join(t.TempDir(), "image.tar"), "localhost/"+name+":"+strings.ToLower(rand.Text())
	require.NoError(t, image.Save(path, tag, built))
	archive, err := os.Open(path)
	require.NoError(t, err)
	defer archive.Close()
	engine, err := testcontainers.NewDockerClientWithOpts(t.Context())
	require.NoError(t, err)
	progress, err := engine.ImageLoad(t.Context(), archive)
	require.NoError(t, err)
	defer progress.Close()
	said, err := io.ReadAll(progress)
	require.NoError(t, err)
	// Were it missing, starting it would try a pull.
	_, err = engine.ImageInspect(t.Context(), tag)
	require.NoError(t, err, "%s", said)
	t.Cleanup(func() {
		_, err := engine.ImageRemove(context.Background(), tag, client.ImageRemoveOptions{})
		require.NoError(t, err)
	})
	return tag
}

func towlineImage(t *testing.T) string {
	built, err := image.Build(t.Context(), runtime.GOARCH, version)
	require.NoError(t, err)
	return load(t, "towline", built)
}

// postgresImage needs no registry on Linux, where it packs this machine's pinned Postgres.
// That takes POSTGRES_PASSWORD, as the official image does.
func postgresImage(t *testing.T) string {
	if named := os.Getenv("TOWLINE_TEST_POSTGRES_IMAGE"); named != "" || runtime.GOOS != "linux" {
		return cmp.Or(named, "postgres:18")
	}
	programs, err := tools.Postgres.Install(t.Context(), nil)
	require.NoError(t, err)
	bin := filepath.Dir(programs["postgres"])
	paths := withLibraries(t, "/bin/sh", programs["postgres"], programs["initdb"], bin+"/../lib/plpgsql.so", bin+"/../lib/dict_snowball.so")
	require.NoError(t, filepath.WalkDir(bin+"/../share", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			paths.Insert(filepath.Clean(path))
		}
		return err
	}))

	files := []release.File{
		{Path: "etc/passwd", Mode: 0o644, Data: []byte("postgres:x:999:999::/var/lib/postgresql:/bin/sh\n")},
		{Path: "var/lib/postgresql/", Mode: 0o777},
	}
	for _, path := range sets.List(paths) {
		data, err := os.ReadFile(path)
		require.NoError(t, err)
		files = append(files, release.File{Path: path[1:], Mode: 0o755, Data: data})
	}
	built, err := image.FromFiles(runtime.GOARCH, v1.Config{
		User: "999", WorkingDir: "/var/lib/postgresql", Env: []string{"PATH=" + bin, "PGDATA=data"},
		Entrypoint: []string{"/bin/sh", "-ec", `
			if [ ! -d data ]; then
				echo "$POSTGRES_PASSWORD" >password
				initdb --pwfile=password --auth=scram-sha-256 --encoding=UTF8 --no-locale
				echo 'host all all all scram-sha-256' >>data/pg_hba.conf
			fi
			exec postgres -c listen_addresses='*' -c unix_socket_directories=`},
	}, files...)
	require.NoError(t, err)
	return load(t, "towline-postgres", built)
}

func withLibraries(t *testing.T, programs ...string) sets.Set[string] {
	needs, err := exec.Command("ldd", programs...).Output()
	require.NoError(t, err)
	paths := sets.New[string]()
	for _, path := range regexp.MustCompile(`/[^\s:]+`).FindAllString(string(needs), -1) { // it names the programs too
		paths.Insert(filepath.Clean(path))
	}
	return paths
}
