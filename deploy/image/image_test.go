package image

import (
	"archive/tar"
	"crypto/x509"
	"errors"
	"io"
	"log"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/stretchr/testify/require"
)

func imageFor(t *testing.T, arch string) v1.Image {
	image, err := around([]byte("program for "+arch), arch, "v1")
	require.NoError(t, err)
	return image
}

func filesOf(t *testing.T, image v1.Image) map[string][]byte {
	flat := mutate.Extract(image)
	defer flat.Close()
	files := map[string][]byte{}
	for archive := tar.NewReader(flat); ; {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return files
		}
		require.NoError(t, err)
		if header.Typeflag == tar.TypeReg {
			files["/"+header.Name], err = io.ReadAll(archive)
			require.NoError(t, err)
		}
	}
}

func TestASavedImageRunsTheProgramAsNonRootAndTrustsPublicAuthorities(t *testing.T) {
	path := filepath.Join(t.TempDir(), "new", "image.tar")
	require.NoError(t, Save(path, "localhost/towline:v1", imageFor(t, "amd64")))
	image, err := tarball.ImageFromPath(path, new(name.MustParseReference("localhost/towline:v1").(name.Tag)))
	require.NoError(t, err)

	config, err := image.ConfigFile()
	require.NoError(t, err)
	require.Equal(t, "65532:65532", config.Config.User)
	files := filesOf(t, image)
	require.Len(t, files, 2)
	require.Equal(t, "program for amd64", string(files[config.Config.Entrypoint[0]]))
	require.True(t, x509.NewCertPool().AppendCertsFromPEM(files["/etc/ssl/certs/ca-certificates.crt"]))
}

func TestAPushedTagServesEachProcessorItsOwnImage(t *testing.T) {
	t.Setenv("HOME", t.TempDir()) // no one's real login
	t.Setenv("DOCKER_CONFIG", t.TempDir())
	server := httptest.NewServer(registry.New(registry.Logger(log.New(io.Discard, "", 0))))
	defer server.Close()
	var repository Repository
	require.NoError(t, repository.UnmarshalText([]byte(strings.TrimPrefix(server.URL, "http://")+"/towline")))

	push := func() string {
		pushed, err := repository.Push(t.Context(), "v1", imageFor(t, "amd64"), imageFor(t, "arm64"))
		require.NoError(t, err)
		return pushed
	}
	require.Equal(t, push(), push(), "the digest depends on the files alone")
	for _, arch := range []string{"amd64", "arm64"} {
		image, err := remote.Image(repository.name.Tag("v1"), remote.WithPlatform(v1.Platform{OS: "linux", Architecture: arch}))
		require.NoError(t, err)
		require.Equal(t, "program for "+arch, string(filesOf(t, image)["/usr/bin/towline"]))
	}
}

func TestARepositoryMustNameItsRegistryAndNoTag(t *testing.T) {
	for _, text := range []string{"", "towline", "team/towline", "registry.example.com/towline:v1"} {
		require.ErrorContains(t, new(Repository).UnmarshalText([]byte(text)), "is not a repository", text)
	}
}
