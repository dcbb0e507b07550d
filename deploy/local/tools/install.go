package tools

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"time"

	"github.com/towline/towline/deploy/local/child"
)

// CacheDirVariable names the environment variable that moves the cache.
const CacheDirVariable = "TOWLINE_CACHE_DIR"

var installers = []string{"micromamba", "mamba", "conda"}

// Install returns p's pinned programs from the cache, installing them first if
// need be and reporting that to progress (standard error if nil). Any number
// of processes may call it at once.
func (p Package) Install(ctx context.Context, progress io.Writer) (Paths, error) {
	if progress == nil {
		progress = os.Stderr
	}
	cache, err := cacheDir()
	if err != nil {
		return nil, fmt.Errorf("no folder to install %s in; set %s: %w", p.Name, CacheDirVariable, err)
	}
	prefix := filepath.Join(cache, p.Name+"-"+p.Version)
	if paths, ok := p.installedIn(prefix); ok {
		return paths, nil
	}
	installer, err := p.findInstaller()
	if err != nil {
		return nil, err
	}
	lock, err := lockCache(ctx, cache, progress)
	if err != nil {
		return nil, fmt.Errorf("lock the tool cache (%s moves it): %w", CacheDirVariable, err)
	}
	defer lock.Close()
	if paths, ok := p.installedIn(prefix); ok {
		return paths, nil
	}
	if err := p.installIn(ctx, prefix, installer, progress); err != nil {
		return nil, fmt.Errorf("install %s %s (or put %s on PATH): %w", p.Name, p.Version, strings.Join(p.Programs, ", "), err)
	}
	paths, ok := p.installedIn(prefix)
	if !ok {
		return nil, fmt.Errorf("%s did not put %s in %s", installer, strings.Join(p.Programs, ", "), prefix)
	}
	return paths, nil
}

func cacheDir() (string, error) {
	if dir := os.Getenv(CacheDirVariable); dir != "" {
		return filepath.Abs(dir)
	}
	// Root runs Postgres as another user, who cannot enter root's home.
	if os.Geteuid() == 0 {
		if runtime.GOOS == "darwin" {
			return "/Library/Caches/towline", nil
		}
		return "/var/cache/towline", nil
	}
	dir, err := os.UserCacheDir()
	return filepath.Join(dir, "towline"), err
}

// marker is written last. A conda prefix cannot be renamed into place, so this
// is what tells a whole installation from an interrupted one.
func marker(prefix string) string { return filepath.Join(prefix, ".installed") }

func (p Package) installedIn(prefix string) (Paths, bool) {
	if _, err := os.Stat(marker(prefix)); err != nil {
		return nil, false
	}
	return p.lookUp(filepath.Join(prefix, "bin"))
}

func (p Package) findInstaller() (string, error) {
	for _, name := range installers {
		if path, err := exec.LookPath(name); err == nil {
			return path, nil
		}
	}
	return "", fmt.Errorf("need %s on PATH: install them (conda-forge has them as %s=%s), or install one of %s and they will be fetched for you",
		strings.Join(p.Programs, ", "), p.Name, p.Version, strings.Join(installers, ", "))
}

func (p Package) installIn(ctx context.Context, prefix, installer string, progress io.Writer) error {
	if err := os.RemoveAll(prefix); err != nil {
		return err
	}
	fmt.Fprintf(progress, "Installing %s %s into %s with %s (first run only)\n", p.Name, p.Version, prefix, filepath.Base(installer))
	began := time.Now()
	// Whatever our umask, the user who runs Postgres for root must be able to read the files.
	process, err := child.Start(exec.Command("/bin/sh", "-c", `umask 022 && exec "$@"`, "sh", installer, "create", "--yes", "--prefix", prefix,
		"--override-channels", "--channel", "conda-forge", p.Name+"="+p.Version), prefix+".log")
	if err != nil {
		return err
	}
	defer process.Kill()
	ticker := time.NewTicker(5 * time.Second)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-ticker.C:
			fmt.Fprintf(progress, "Still installing %s after %s; details are in %s.log\n", p.Name, time.Since(began).Round(time.Second), prefix)
		case <-process.Done():
			if err := process.Wait(); err != nil {
				return fmt.Errorf("run %s: %w", installer, err)
			}
			fmt.Fprintf(progress, "Installed %s in %s\n", p.Name, time.Since(began).Round(time.Second))
			return os.WriteFile(marker(prefix), nil, 0o644)
		}
	}
}

// lockCache takes one lock for all packages, because installers share a
// download cache. Closing the file, or dying, releases it.
func lockCache(ctx context.Context, cache string, progress io.Writer) (*os.File, error) {
	if _, err := os.Stat(cache); err != nil {
		// The explicit mode undoes a strict umask.
		if err := cmp.Or(os.MkdirAll(cache, 0o755), os.Chmod(cache, 0o755)); err != nil {
			return nil, err
		}
	}
	file, err := os.OpenFile(filepath.Join(cache, "lock"), os.O_CREATE|os.O_RDWR, 0o600)
	if err != nil {
		return nil, err
	}
	for first := true; ; first = false {
		err := syscall.Flock(int(file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB)
		if err == nil {
			return file, nil
		}
		if !errors.Is(err, syscall.EWOULDBLOCK) {
			return nil, errors.Join(err, file.Close())
		}
		if first {
			fmt.Fprintf(progress, "Waiting for another installation in %s\n", cache)
		}
		select {
		case <-ctx.Done():
			return nil, errors.Join(ctx.Err(), file.Close())
		case <-time.After(100 * time.Millisecond):
		}
	}
}
