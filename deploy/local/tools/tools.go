// Package tools finds the programs that a local stack runs. It prefers what is
// on PATH, and otherwise installs pinned builds from conda-forge into a cache.
package tools

import (
	"context"
	"io"
	"os/exec"
	"path/filepath"
)

// A Package is a conda-forge package and the programs needed from it.
type Package struct {
	Name     string
	Version  string
	Programs []string
}

// The pinned packages.
var (
	Postgres   = Package{"postgresql", "18.6", []string{"postgres", "initdb"}}
	Etcd       = Package{"etcd", "3.4.16", []string{"etcd"}}
	Kubernetes = Package{"kubernetes-server", "1.34.3", []string{"kube-apiserver", "kube-scheduler", "kube-controller-manager"}}
)

// Paths maps a program's name to its absolute path.
type Paths map[string]string

// Find returns p's programs from PATH if all of them are there, and otherwise
// does as [Package.Install].
func (p Package) Find(ctx context.Context, progress io.Writer) (Paths, error) {
	if paths, ok := p.lookUp(""); ok {
		return paths, nil
	}
	return p.Install(ctx, progress)
}

// lookUp finds every program in dir, or on PATH if dir is empty.
func (p Package) lookUp(dir string) (Paths, bool) {
	paths := Paths{}
	for _, program := range p.Programs {
		path, err := exec.LookPath(filepath.Join(dir, program))
		if err != nil {
			return nil, false
		}
		paths[program] = path
	}
	return paths, true
}
