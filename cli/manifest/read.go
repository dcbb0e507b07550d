// Package manifest reads YAML or JSON files of one document or many: workloads, in Towline's own
// form or as Kubernetes Pods and Jobs, and clusters, queues and schedules.
package manifest

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// MaxFileBytes bounds one file.
const MaxFileBytes = 64 << 20

// Stdin is the path that stands for standard input.
const Stdin = "-"

// Read returns the documents of files, in order. A folder stands for its YAML and JSON files.
func Read(paths []string, stdin io.Reader) ([]Document, error) {
	var documents []Document
	for _, path := range paths {
		found, err := readPath(path, stdin)
		if err != nil {
			return nil, err
		}
		documents = append(documents, found...)
	}
	return documents, nil
}

func readPath(path string, stdin io.Reader) ([]Document, error) {
	if path == Stdin {
		return Parse("stdin", stdin)
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	if info, err := file.Stat(); err == nil && info.IsDir() {
		return readFolder(path)
	}
	return Parse(path, file)
}

func readFolder(folder string) ([]Document, error) {
	entries, err := os.ReadDir(folder)
	if err != nil {
		return nil, err
	}
	var paths []string
	for _, entry := range entries {
		name := strings.ToLower(entry.Name())
		if !entry.IsDir() && name[0] != '.' && slices.Contains([]string{".yaml", ".yml", ".json"}, filepath.Ext(name)) {
			paths = append(paths, filepath.Join(folder, entry.Name()))
		}
	}
	if len(paths) == 0 {
		return nil, fmt.Errorf("%s has no .yaml, .yml or .json file", folder)
	}
	return Read(paths, nil)
}

// Parse returns the documents of one file, which must have at least one.
func Parse(name string, file io.Reader) ([]Document, error) {
	text, err := readText(file)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	documents, err := split(text)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	if len(documents) == 0 {
		return nil, fmt.Errorf("%s is empty, or has only comments", name)
	}
	for i := range documents {
		documents[i].file, documents[i].number, documents[i].alone = name, i+1, len(documents) == 1
	}
	return documents, nil
}

func readText(file io.Reader) ([]byte, error) {
	text, err := io.ReadAll(io.LimitReader(file, MaxFileBytes+1))
	if err != nil {
		return nil, err
	}
	if len(text) > MaxFileBytes {
		return nil, fmt.Errorf("is larger than the limit of %d MiB; split it", MaxFileBytes>>20)
	}
	if text, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), text); err != nil {
		return nil, err
	}
	if !utf8.Valid(text) || bytes.IndexByte(text, 0) >= 0 {
		return nil, errors.New("is neither UTF-8 text nor UTF-16 with a byte-order mark; save it as UTF-8")
	}
	return text, nil
}
