// Package image makes Towline's container image without a container engine. It holds the static
// binary and the public certificate authorities, and nothing else.
package image

import (
	"bytes"
	"context"
	"encoding/pem"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/types"
	"golang.org/x/crypto/x509roots/fallback/bundle"

	"github.com/towline/towline/deploy/release"
)

// user is a number, or a kubelet could not tell that it is not root.
const user = "65532:65532"

// Build compiles towline for Linux on arch, and returns its image.
func Build(ctx context.Context, arch, version string) (v1.Image, error) {
	binary, err := release.Binary(ctx, release.Platform{OS: "linux", Arch: arch}, version)
	if err != nil {
		return nil, err
	}
	return around(binary, arch, version)
}

func around(binary []byte, arch, version string) (v1.Image, error) {
	config := v1.Config{
		Entrypoint: []string{"/usr/bin/towline"},
		Env:        []string{"PATH=/usr/bin"},
		User:       user,
		Labels:     map[string]string{"org.opencontainers.image.title": "towline", "org.opencontainers.image.version": version},
	}
	return FromFiles(arch, config,
		release.File{Path: "etc/ssl/certs/ca-certificates.crt", Mode: 0o644, Data: authorities()},
		release.File{Path: "usr/bin/towline", Mode: 0o755, Data: binary})
}

// authorities are Mozilla's, less those that it trusts only in part, which a PEM file cannot say.
func authorities() []byte {
	var file []byte
	for root := range bundle.Roots() {
		if root.Constraint == nil {
			file = append(file, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: root.Certificate})...)
		}
	}
	return file
}

// FromFiles returns a Linux image of one layer.
func FromFiles(arch string, config v1.Config, files ...release.File) (v1.Image, error) {
	var archive bytes.Buffer
	if err := release.Tar(&archive, "", files); err != nil {
		return nil, err
	}
	layer, err := tarball.LayerFromOpener(func() (io.ReadCloser, error) {
		return io.NopCloser(bytes.NewReader(archive.Bytes())), nil
	}, tarball.WithCompressedCaching)
	if err != nil {
		return nil, err
	}
	base, err := mutate.ConfigFile(empty.Image, &v1.ConfigFile{OS: "linux", Architecture: arch, Config: config, RootFS: v1.RootFS{Type: "layers"}})
	if err != nil {
		return nil, err
	}
	return mutate.AppendLayers(base, layer)
}

// WriteArchive builds the image for this machine's processor, and saves it as [Save] does.
func WriteArchive(ctx context.Context, path, tag, version string) error {
	image, err := Build(ctx, runtime.GOARCH, version)
	if err != nil {
		return err
	}
	return Save(path, tag, image)
}

// Save writes an archive for `docker load`, `podman load`, `kind load image-archive` or `ctr images import`.
func Save(path, tag string, image v1.Image) error {
	parsed, err := name.NewTag(tag)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	return tarball.WriteToFile(path, parsed, image)
}

// Repository is where images are pushed. Its registry must be named, so that none is guessed.
type Repository struct{ name name.Repository }

// UnmarshalText reads REGISTRY/PATH.
func (r *Repository) UnmarshalText(text []byte) (err error) {
	if r.name, err = name.NewRepository(string(text), name.StrictValidation); err != nil {
		return fmt.Errorf("%q is not a repository, without a tag, such as registry.example.com/towline: %w", text, err)
	}
	return nil
}

// Push uploads one image for each processor under one tag, and returns that with its digest.
// It signs in as `docker login` or `podman login` last did.
func (r Repository) Push(ctx context.Context, tag string, images ...v1.Image) (string, error) {
	var index v1.ImageIndex = empty.Index
	for _, image := range images {
		config, err := image.ConfigFile()
		if err != nil {
			return "", err
		}
		index = mutate.AppendManifests(index, mutate.IndexAddendum{Add: image, Platform: config.Platform()})
	}
	index = mutate.IndexMediaType(index, types.DockerManifestList) // as its images are in Docker's format
	if err := remote.WriteIndex(r.name.Tag(tag), index, remote.WithContext(ctx), remote.WithAuthFromKeychain(authn.DefaultKeychain)); err != nil {
		return "", fmt.Errorf("push to %s: %w", r.name, err)
	}
	digest, err := index.Digest()
	return fmt.Sprintf("%s@%s", r.name.Tag(tag), digest), err
}
