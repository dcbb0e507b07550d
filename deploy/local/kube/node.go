package kube

import (
	"path/filepath"

	"k8s.io/client-go/rest"
)

const (
	serviceRange = "10.96.0.0/16"
	// ServiceIP is where real containers look for the API server, on port 443. The cluster's
	// certificate covers it, but nothing listens there.
	ServiceIP = "10.96.0.1"
)

// KubeletFlags returns the flags that join a real kubelet to the cluster, with only a node's rights.
// It serves on [ServiceIP], which the machine must have.
func (c *Cluster) KubeletFlags(node string) ([]string, error) {
	config := c.Config()
	config.Impersonate = rest.ImpersonationConfig{UserName: "system:node:" + node, Groups: []string{"system:nodes"}}
	kubeconfig, cert := filepath.Join(c.dir, node+".kubeconfig"), filepath.Join(c.dir, certFile)
	return []string{
		"--kubeconfig=" + kubeconfig, "--hostname-override=" + node, "--node-ip=" + ServiceIP, "--address=" + ServiceIP,
		"--client-ca-file=" + cert, "--tls-cert-file=" + cert, "--tls-private-key-file=" + filepath.Join(c.dir, keyFile),
	}, WriteKubeconfig(kubeconfig, config)
}
