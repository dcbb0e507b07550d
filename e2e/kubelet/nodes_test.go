//go:build containers && linux

package kubelet

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/towline/towline/deploy/local/child"
	"github.com/towline/towline/deploy/local/kube"
	simulated "github.com/towline/towline/deploy/local/kubelet"
)

const nodeName = "node-1"

// addRealNode runs containerd and a kubelet until the test ends.
func addRealNode(t testing.TB, cluster *kube.Cluster) {
	containerd := daemon(t, "containerd", "--config=testdata/containerd.toml")
	require.NoError(t, containerd.WaitReady(t.Context(), func(context.Context) error {
		_, err := os.Stat("/run/containerd/containerd.sock")
		return err
	}))
	ctr(t, "images", "import", supply("busybox.tar"))
	ctr(t, "images", "import", supply("towline.tar"))
	ctr(t, "images", "tag", towlineImage+":1", towlineImage+":2")

	flags, err := cluster.KubeletFlags(nodeName)
	require.NoError(t, err)
	daemon(t, supply("kubelet"), append(flags, "--config=testdata/kubelet.yaml")...)
	forward(t, net.JoinHostPort(kube.ServiceIP, "443"), strings.TrimPrefix(cluster.Config().Host, "https://"))
}

func daemon(t testing.TB, program string, args ...string) *child.Process {
	log := filepath.Join(t.TempDir(), "log")
	process, err := child.Start(exec.Command(program, args...), log)
	require.NoError(t, err)
	t.Cleanup(func() {
		process.Kill()
		if t.Failed() {
			t.Logf("the end of %s's log:\n%s", filepath.Base(program), child.Tail(log, 6000))
		}
	})
	return process
}

func ctr(t testing.TB, args ...string) string {
	t.Helper()
	output, err := exec.Command("ctr", append([]string{"--namespace=k8s.io", "--connect-timeout=2m"}, args...)...).CombinedOutput()
	require.NoError(t, err, "%s", output)
	return string(output)
}

// forward stands in for kube-proxy.
func forward(t testing.TB, from, to string) {
	listener, err := net.Listen("tcp", from)
	require.NoError(t, err)
	t.Cleanup(func() { listener.Close() })
	pipe := func(out, in net.Conn) {
		_, _ = io.Copy(out, in)
		out.Close()
	}
	go func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			server, err := net.Dial("tcp", to)
			if err != nil {
				client.Close()
				continue
			}
			go pipe(server, client)
			go pipe(client, server)
		}
	}()
}

// addSimulatedNode runs the simulated kubelet until the test ends.
func addSimulatedNode(t testing.TB, cluster *kube.Cluster) {
	// It has no images and mounts no tokens, so the chart's arguments must name programs that can sign in.
	programs := t.TempDir()
	for command, flags := range map[string]string{"agent": "--listen=127.0.0.1:0", "hook": ""} {
		script := fmt.Sprintf("#!/bin/sh\nexec '%s' %s \"$@\" --kubeconfig='%s' %s\n", supply("usr/bin/towline"), command, cluster.Kubeconfig, flags)
		require.NoError(t, os.WriteFile(filepath.Join(programs, command), []byte(script), 0o755))
	}
	t.Setenv("PATH", programs+":"+os.Getenv("PATH"))

	kubelet, err := simulated.Start(t.Context(), cluster, simulated.Config{})
	require.NoError(t, err)
	t.Cleanup(kubelet.Stop)
	kubelet.SetPuller(func(pull simulated.Pull) (time.Duration, error) {
		if strings.HasSuffix(pull.Image, absentTag) {
			return 0, errors.New("not found")
		}
		return 0, nil
	})
	_, err = kubelet.AddNode(t.Context(), simulated.Node{Name: nodeName})
	require.NoError(t, err)
}
