package release

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"time"
)

// ChecksumFile lists the archives in the form that `sha256sum --check` reads.
const ChecksumFile = "checksums.txt"

// shipped are the files beside the binary. They keep their paths, so the manual's commands work as they stand.
var shipped = []string{
	"README.md", "LICENSE*", "docs", "examples/*.yaml", "examples/*.py",
	"deploy/helm/towline-*", "deploy/restore/*.sql", "deploy/monitoring/alerts.yaml", "deploy/monitoring/dashboard.json",
}

// Name is that of a platform's archive, without ".tar.gz", and of the one folder in it.
func Name(version string, platform Platform) string {
	return fmt.Sprintf("towline_%s_%s_%s", version, platform.OS, platform.Arch)
}

// Write puts each platform's archive in dir, and then their checksums.
func Write(ctx context.Context, dir, version string, platforms ...Platform) error {
	checkout, err := Checkout(ctx)
	if err != nil {
		return err
	}
	return write(dir, version, platforms, os.DirFS(checkout), func(p Platform) ([]byte, error) { return Binary(ctx, p, version) })
}

func write(dir, version string, platforms []Platform, source fs.FS, build func(Platform) ([]byte, error)) error {
	extras, err := shippedFiles(source)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	var checksums []byte
	for _, platform := range platforms {
		binary, err := build(platform)
		if err != nil {
			return err
		}
		name := Name(version, platform)
		var archive bytes.Buffer
		compressor := gzip.NewWriter(&archive)
		files := append([]File{{Path: "towline", Mode: 0o755, Data: binary}}, extras...)
		if err := errors.Join(Tar(compressor, name+"/", files), compressor.Close()); err != nil {
			return err
		}
		if err := os.WriteFile(filepath.Join(dir, name+".tar.gz"), archive.Bytes(), 0o644); err != nil {
			return err
		}
		checksums = fmt.Appendf(checksums, "%x  %s.tar.gz\n", sha256.Sum256(archive.Bytes()), name)
	}
	return os.WriteFile(filepath.Join(dir, ChecksumFile), checksums, 0o644)
}

func shippedFiles(source fs.FS) ([]File, error) {
	var files []File
	for _, pattern := range shipped {
		roots, _ := fs.Glob(source, pattern) // only a bad pattern fails
		for _, root := range roots {
			err := fs.WalkDir(source, root, func(path string, entry fs.DirEntry, err error) error {
				if err != nil || entry.IsDir() {
					return err
				}
				data, err := fs.ReadFile(source, path)
				files = append(files, File{Path: path, Mode: 0o644, Data: data})
				return err
			})
			if err != nil {
				return nil, err
			}
		}
	}
	return files, nil
}

// A File is an entry of an archive. A Path that ends in a slash is an empty folder.
type File struct {
	Path string
	Mode int64
	Data []byte
}

// Tar writes files under prefix, with their folders, and with no trace of who wrote them or when.
func Tar(w io.Writer, prefix string, files []File) error {
	archive := tar.NewWriter(w)
	epoch := time.Date(2000, 1, 1, 0, 0, 0, 0, time.UTC) // GNU tar warns of zero
	written := map[string]bool{".": true}
	var addFolder func(string) error
	addFolder = func(name string) error {
		if written[name] {
			return nil
		}
		written[name] = true
		return errors.Join(addFolder(path.Dir(name)), archive.WriteHeader(&tar.Header{Name: name + "/", Mode: 0o755, ModTime: epoch}))
	}
	for _, file := range files {
		name := prefix + file.Path
		header := &tar.Header{Name: name, Mode: file.Mode, Size: int64(len(file.Data)), ModTime: epoch}
		if err := errors.Join(addFolder(path.Dir(path.Clean(name))), archive.WriteHeader(header)); err != nil {
			return err
		}
		if _, err := archive.Write(file.Data); err != nil {
			return err
		}
	}
	return archive.Close()
}
