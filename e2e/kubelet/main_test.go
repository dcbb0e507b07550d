//go:build containers && linux

// Package kubelet tests Towline on a real kubelet with containerd, its agent installed from the chart.
// Every case runs on the simulated kubelet too, which keeps that one true to life.
//
// It needs root, and Debian's containerd, runc, containernetworking-plugins, busybox-static and iproute2.
package kubelet

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/mutate"

	"github.com/towline/towline/deploy/helm"
	"github.com/towline/towline/deploy/image"
	"github.com/towline/towline/deploy/local/child"
	"github.com/towline/towline/deploy/local/kube"
	"github.com/towline/towline/deploy/local/postgres"
	"github.com/towline/towline/deploy/local/postgres/pgtest"
	"github.com/towline/towline/deploy/local/servicetest"
	"github.com/towline/towline/deploy/local/tools"
	"github.com/towline/towline/deploy/release"
)

const (
	// machineIP is where containers reach the test, the API server and the control plane.
	machineIP = kube.ServiceIP

	busyboxImage = "example.com/busybox:1"
	towlineImage = "example.com/towline"

	suppliesVariable = "KUBELET_TEST_SUPPLIES"
)

// supplies is a folder of programs and images, made before the network is cut off.
var supplies = os.Getenv(suppliesVariable)

func supply(name string) string { return filepath.Join(supplies, name) }

// TestMain runs the test binary again, in private namespaces.
func TestMain(m *testing.M) {
	if supplies != "" {
		pgtest.Main(m)
	}
	if err := runIsolated(context.Background()); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func runIsolated(ctx context.Context) (err error) {
	if os.Geteuid() != 0 {
		return errors.New("a real kubelet needs root")
	}
	for _, program := range []string{"containerd", "ctr", "runc", "busybox", "ip", "/usr/lib/cni/bridge"} {
		if _, err := exec.LookPath(program); err != nil {
			return fmt.Errorf("install containerd, runc, containernetworking-plugins, busybox-static and iproute2: %w", err)
		}
	}
	var remove func()
	if supplies, remove, err = child.TempDir("", "towline-kubelet-"); err != nil {
		return err
	}
	defer remove()
	if err := errors.Join(supplyPrograms(ctx), supplyTowline(ctx), supplyBusybox()); err != nil {
		return err
	}
	// The cases mostly wait, so more run at once than there are cores.
	cmd := exec.Command("sh", slices.Concat([]string{"testdata/isolate.sh", os.Args[0], "-test.parallel=12"}, os.Args[1:])...)
	cmd.Env = append(os.Environ(), suppliesVariable+"="+supplies, "MACHINE_IP="+machineIP)
	cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
	return cmd.Run()
}

func supplyPrograms(ctx context.Context) error {
	database, err := postgres.Start(ctx, postgres.Config{NoSync: true}) // which installs it if need be
	if err != nil {
		return err
	}
	database.Stop()
	node := tools.Kubernetes
	node.Programs = append([]string{"kubelet"}, node.Programs...)
	programs := tools.Paths{}
	for _, pkg := range []tools.Package{tools.Etcd, node, helm.Tool} {
		paths, err := pkg.Install(ctx, nil)
		if err != nil {
			return err
		}
		maps.Copy(programs, paths)
	}
	return errors.Join(os.Symlink(programs["kubelet"], supply("kubelet")), os.Symlink(programs["helm"], supply("helm")))
}

// supplyTowline saves the image, and unpacks it too for the simulated node.
func supplyTowline(ctx context.Context) error {
	built, err := image.Build(ctx, runtime.GOARCH, servicetest.Version)
	if err != nil {
		return err
	}
	files := mutate.Extract(built)
	defer files.Close()
	unpack := exec.Command("tar", "-x", "-C", supplies)
	unpack.Stdin = files
	return errors.Join(unpack.Run(), image.Save(supply("towline.tar"), towlineImage+":1", built))
}

// supplyBusybox saves the workloads' image. Left to itself it waits, as a sandbox or a placeholder must.
func supplyBusybox() error {
	path, err := exec.LookPath("busybox")
	if err != nil {
		return err
	}
	program, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	config := v1.Config{Entrypoint: []string{"busybox", "sleep", "86400"}, Env: []string{"PATH=/bin"}}
	built, err := image.FromFiles(runtime.GOARCH, config, release.File{Path: "bin/busybox", Mode: 0o755, Data: program})
	if err != nil {
		return err
	}
	return image.Save(supply("busybox.tar"), busyboxImage, built)
}
