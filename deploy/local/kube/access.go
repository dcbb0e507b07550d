package kube

import (
	"context"
	"crypto/rand"
	"fmt"
	"path/filepath"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
)

// Access is one identity's way into a cluster.
type Access struct {
	// Kubeconfig is the path of a file, which lasts as long as the cluster.
	Kubeconfig string

	config *rest.Config
}

// Config returns what loading the kubeconfig would, so client-go's low default
// rate limit applies. The caller may change it.
func (a Access) Config() *rest.Config { return rest.CopyConfig(a.config) }

// FastConfig is [Access.Config] with protobuf and no rate limit.
func (a Access) FastConfig() *rest.Config {
	config := a.Config()
	config.QPS = -1
	config.ContentType = runtime.ContentTypeProtobuf
	config.DisableCompression = true
	config.WarningHandler = rest.NoWarnings{}
	return config
}

// ServiceAccount returns access as the named ServiceAccount, which it creates
// if need be. It grants no rights.
func (c *Cluster) ServiceAccount(ctx context.Context, namespace, name string) (Access, error) {
	if err := c.ensureServiceAccount(ctx, namespace, name); err != nil {
		return Access{}, err
	}
	request, err := c.Client.CoreV1().ServiceAccounts(namespace).CreateToken(ctx, name, &authenticationv1.TokenRequest{
		Spec: authenticationv1.TokenRequestSpec{ExpirationSeconds: new(int64(credentialLifetime.Seconds()))},
	}, metav1.CreateOptions{})
	if err != nil {
		return Access{}, fmt.Errorf("get a token for ServiceAccount %s/%s: %w", namespace, name, err)
	}
	return c.accessWith(request.Status.Token)
}

// CreateNamespace makes a namespace that can take pods at once, without the
// wait for a controller to add its default ServiceAccount.
func (c *Cluster) CreateNamespace(ctx context.Context, name string) error {
	namespace := &corev1.Namespace{Name: name}
	if _, err := c.Client.CoreV1().Namespaces().Create(ctx, namespace, metav1.CreateOptions{}); err != nil {
		return err
	}
	return c.ensureServiceAccount(ctx, name, "default")
}

func (c *Cluster) ensureServiceAccount(ctx context.Context, namespace, name string) error {
	account := &corev1.ServiceAccount{Name: name}
	_, err := c.Client.CoreV1().ServiceAccounts(namespace).Create(ctx, account, metav1.CreateOptions{})
	return unlessExists(err)
}

func unlessExists(err error) error {
	if apierrors.IsAlreadyExists(err) {
		return nil
	}
	return err
}

func (c *Cluster) accessWith(token string) (Access, error) {
	access := Access{Kubeconfig: filepath.Join(c.dir, rand.Text()[:8]+".kubeconfig"), config: c.Config()}
	access.config.BearerToken = token
	return access, WriteKubeconfig(access.Kubeconfig, access.config)
}

// WriteKubeconfig saves config's address, certificate authority and identity. With
// the address changed, it sends a program through a proxy.
func WriteKubeconfig(path string, config *rest.Config) error {
	const name = "local"
	user := &clientcmdapi.AuthInfo{Token: config.BearerToken, Impersonate: config.Impersonate.UserName, ImpersonateGroups: config.Impersonate.Groups}
	return clientcmd.WriteToFile(clientcmdapi.Config{
		Clusters:       map[string]*clientcmdapi.Cluster{name: {Server: config.Host, CertificateAuthorityData: config.CAData}},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{name: user},
		Contexts:       map[string]*clientcmdapi.Context{name: {Cluster: name, AuthInfo: name}},
		CurrentContext: name,
	}, path)
}
