// Package release builds towline from the checkout that holds the working folder, and packs it
// for download. The same source, version and Go toolchain give the same bytes.
package release

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
)

// A Platform is what a binary runs on, in Go's names.
type Platform struct{ OS, Arch string }

var (
	// Platforms are those of a release.
	Platforms = []Platform{{"linux", "amd64"}, {"linux", "arm64"}, {"darwin", "amd64"}, {"darwin", "arm64"}}
	// Host is this machine's.
	Host = Platform{runtime.GOOS, runtime.GOARCH}
)

// UnmarshalText reads OS/ARCH.
func (p *Platform) UnmarshalText(text []byte) error {
	for _, known := range Platforms {
		if known.String() == string(text) {
			*p = known
			return nil
		}
	}
	return fmt.Errorf("the platform %q is not one of %v", text, Platforms)
}

func (p Platform) String() string { return p.OS + "/" + p.Arch }

// A version is also an image's tag and part of a file's name.
var validVersion = regexp.MustCompile(`^\w[\w.-]{0,127}$`)

// Binary returns a static towline that reports version.
func Binary(ctx context.Context, platform Platform, version string) ([]byte, error) {
	if !validVersion.MatchString(version) {
		return nil, fmt.Errorf("the version %q must be up to 128 letters, digits, dots, dashes and underscores, as in v1.2.3", version)
	}
	dir, err := os.MkdirTemp("", "towline-build-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	path := filepath.Join(dir, "towline")
	// Time zones are built in, since the image has no files for them. The Makefile repeats these settings.
	build := exec.CommandContext(ctx, "go", "build", "-trimpath", "-buildvcs=false", "-tags=timetzdata",
		"-ldflags=-s -w -X main.version="+version, "-o", path, "github.com/towline/towline/cmd/towline")
	build.Env = append(os.Environ(), "CGO_ENABLED=0", "GOOS="+platform.OS, "GOARCH="+platform.Arch)
	if output, err := build.CombinedOutput(); err != nil {
		return nil, fmt.Errorf("build for %s: %w\n%s", platform, err, output)
	}
	return os.ReadFile(path)
}

// Checkout returns the root of the source.
func Checkout(ctx context.Context) (string, error) {
	dir, err := exec.CommandContext(ctx, "go", "list", "-m", "-f", "{{.Dir}}", "github.com/towline/towline").Output()
	if err != nil {
		return "", fmt.Errorf("find Towline's source from the working folder: %w", err)
	}
	return strings.TrimSpace(string(dir)), nil
}
