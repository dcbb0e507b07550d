package hooks

import (
	"context"
	"errors"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coordination "k8s.io/client-go/kubernetes/typed/coordination/v1"
	core "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/towline/towline/controlplane/api"
	"github.com/towline/towline/dataplane/group"
	"github.com/towline/towline/dataplane/kube"
	"github.com/towline/towline/dataplane/warm"
)

// CleanUp is `towline hook clean-up`. With no agent, held pods and placeholders would keep their nodes
// for good, and running pods would overlap their retries.
type CleanUp struct {
	Kubeconfig           string `placeholder:"FILE" help:"Default: the cluster that this runs in."`
	Namespace            string `required:"" help:"The workloads' namespace."`
	PlaceholderNamespace string `placeholder:"NS" help:"The placeholders' namespace."`
}

func (c *CleanUp) Run(ctx context.Context) error {
	config, err := clientcmd.BuildConfigFromFlags("", c.Kubeconfig)
	if err != nil {
		return err
	}
	objects, err := core.NewForConfig(config)
	if err != nil {
		return err
	}
	leases, err := coordination.NewForConfig(config)
	if err != nil {
		return err
	}
	gracefully := metav1.DeleteOptions{}
	ours := metav1.ListOptions{LabelSelector: group.LabelAttempt + "," + api.LabelWorkload}
	errs := []error{
		objects.Pods(c.Namespace).DeleteCollection(ctx, gracefully, ours),
		objects.ConfigMaps(c.Namespace).DeleteCollection(ctx, gracefully, ours),
	}
	if c.PlaceholderNamespace != "" {
		serving := metav1.ListOptions{LabelSelector: warm.LabelServes + "=" + c.Namespace}
		errs = append(errs, objects.Pods(c.PlaceholderNamespace).DeleteCollection(ctx, gracefully, serving))
	}
	for _, name := range []string{kube.LeaderLease, kube.ContactLease} {
		if err := leases.Leases(c.Namespace).Delete(ctx, name, gracefully); !apierrors.IsNotFound(err) {
			errs = append(errs, err)
		}
	}
	return errors.Join(errs...)
}
