package kube

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/towline/towline/deploy/local/child"
)

// etcd wants a socket's name to look like a host and port, and makes it in the
// working folder.
const (
	etcdSocket = "etcd.sock:0"
	etcdURL    = "unix://" + etcdSocket
	peerURL    = "unix://peer.sock:0"
)

// There is no node lifecycle controller, so nodes need send no heartbeats.
var usualControllers = []string{
	"serviceaccount-controller", "garbage-collector-controller", "resourcequota-controller",
	"namespace-controller", "pod-garbage-collector-controller", "taint-eviction-controller",
}

// clientFlags lift the rate limit, which would otherwise be all that a benchmark measures.
var clientFlags = []string{"--leader-elect=false", "--secure-port=0", "--kube-api-qps=1000", "--kube-api-burst=1000"}

func (c *Cluster) run(program string, flags ...[]string) (*child.Process, error) {
	cmd := exec.Command(c.programs[program], slices.Concat(flags...)...)
	cmd.Dir = c.dir
	cmd.Env = []string{"GOGC=200"} // spends memory to save CPU
	if program == "etcd" && runtime.GOARCH != "amd64" {
		cmd.Env = append(cmd.Env, "ETCD_UNSUPPORTED_ARCH="+runtime.GOARCH)
	}
	process, err := child.Start(cmd, filepath.Join(c.dir, program+".log"))
	if err == nil {
		c.processes = append(c.processes, process)
	}
	return process, err
}

func (c *Cluster) startEtcd(ctx context.Context) error {
	etcd, err := c.run("etcd", []string{
		"--data-dir=etcd", "--unsafe-no-fsync", "--enable-grpc-gateway=false", "--logger=zap", "--log-level=warn",
		"--listen-client-urls=" + etcdURL, "--advertise-client-urls=" + etcdURL,
		"--listen-peer-urls=" + peerURL, "--initial-advertise-peer-urls=" + peerURL, "--initial-cluster=default=" + peerURL,
		"--snapshot-count=5000", // etcd keeps this many writes in memory
	})
	if err != nil {
		return err
	}
	// The API server waits for etcd's election by itself, but backs off for a
	// second if the socket is missing.
	return etcd.WaitReady(ctx, func(context.Context) error {
		_, err := os.Stat(filepath.Join(c.dir, etcdSocket))
		return err
	})
}

func (c *Cluster) startAPIServer(ctx context.Context, config Config) error {
	port, err := child.FreePort()
	if err != nil {
		return err
	}
	apiServer, err := c.run("kube-apiserver", []string{
		"--etcd-servers=" + etcdURL,
		"--bind-address=127.0.0.1", "--advertise-address=127.0.0.1", fmt.Sprintf("--secure-port=%d", port),
		"--endpoint-reconciler-type=none", "--service-cluster-ip-range=" + serviceRange,
		"--tls-cert-file=" + certFile, "--tls-private-key-file=" + keyFile,
		"--token-auth-file=" + tokenFile, "--anonymous-auth=false", "--authorization-mode=Node,RBAC",
		"--service-account-issuer=https://kubernetes.default.svc",
		"--service-account-key-file=" + signingKeyFile, "--service-account-signing-key-file=" + signingKeyFile,
		"--kubelet-preferred-address-types=InternalIP", "--kubelet-certificate-authority=" + certFile,
		"--kubelet-client-certificate=" + certFile, "--kubelet-client-key=" + keyFile,
		// Only the node lifecycle controller would lift the taint that this puts on new nodes.
		"--disable-admission-plugins=TaintNodesByCondition",
		"--allow-privileged", "--profiling=false",
		"--etcd-count-metric-poll-period=0", "--etcd-db-metric-poll-interval=0",
	}, config.APIServerFlags)
	if err != nil {
		return err
	}
	c.config = &rest.Config{
		Host:   fmt.Sprintf("https://127.0.0.1:%d", port),
		CAData: c.credentials.certPEM,
	}
	if c.Access, err = c.accessWith(c.credentials.adminToken); err != nil {
		return err
	}
	if c.Client, err = kubernetes.NewForConfig(c.FastConfig()); err != nil {
		return err
	}
	return apiServer.WaitReady(ctx, func(ctx context.Context) error {
		return c.Client.Discovery().RESTClient().Get().AbsPath("/readyz").MaxRetries(0).Do(ctx).Error()
	})
}

func (c *Cluster) startControllers(ctx context.Context, config Config) error {
	kubeconfig := []string{"--kubeconfig=" + c.Kubeconfig}
	scheduler, err := c.run("kube-scheduler", kubeconfig, clientFlags, config.SchedulerFlags)
	if err != nil {
		return err
	}
	manager, err := c.run("kube-controller-manager", kubeconfig, clientFlags, []string{
		"--controllers=" + strings.Join(slices.Concat(usualControllers, config.Controllers), ","),
		"--root-ca-file=" + certFile,
	}, config.ControllerManagerFlags)
	if err != nil {
		return err
	}

	// Neither has a port to ask, so watch them work. The pod can be created once
	// the controller manager has made its ServiceAccount.
	pods := c.Client.CoreV1().Pods(metav1.NamespaceSystem)
	probe := &corev1.Pod{
		Name: "start-up-probe",
		Spec: corev1.PodSpec{Containers: []corev1.Container{{Name: "main", Image: "none"}}},
	}
	err = manager.WaitReady(ctx, func(ctx context.Context) error {
		_, err := pods.Create(ctx, probe, metav1.CreateOptions{})
		return unlessExists(err)
	})
	if err != nil {
		return err
	}
	err = scheduler.WaitReady(ctx, func(ctx context.Context) error {
		pod, err := pods.Get(ctx, probe.Name, metav1.GetOptions{})
		if err == nil && len(pod.Status.Conditions) == 0 {
			return errors.New("it has not looked at a pod")
		}
		return err
	})
	if err != nil {
		return err
	}
	return pods.Delete(ctx, probe.Name, metav1.DeleteOptions{})
}
