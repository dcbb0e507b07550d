package kubetest

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/metadata"

	"github.com/towline/towline/deploy/local/kube"
)

// wiped lists what could reach from one test into the next. Admission comes
// first, since it could refuse the other deletions.
var wiped = []schema.GroupVersionResource{
	v1("admissionregistration.k8s.io", "validatingwebhookconfigurations"),
	v1("admissionregistration.k8s.io", "mutatingwebhookconfigurations"),
	v1("admissionregistration.k8s.io", "validatingadmissionpolicybindings"),
	v1("admissionregistration.k8s.io", "validatingadmissionpolicies"),
	v1("flowcontrol.apiserver.k8s.io", "flowschemas"),
	v1("flowcontrol.apiserver.k8s.io", "prioritylevelconfigurations"),
	v1("rbac.authorization.k8s.io", "clusterrolebindings"),
	v1("rbac.authorization.k8s.io", "clusterroles"),
	v1("", "pods"),
	v1("", "nodes"),
	configMaps,
	v1("", "persistentvolumeclaims"),
	v1("", "persistentvolumes"),
	v1("storage.k8s.io", "storageclasses"),
	v1("scheduling.k8s.io", "priorityclasses"),
	v1("node.k8s.io", "runtimeclasses"),
	v1("apiextensions.k8s.io", "customresourcedefinitions"),
	namespaces,
}

var namespaces, configMaps = v1("", "namespaces"), v1("", "configmaps")

func v1(group, resource string) schema.GroupVersionResource {
	return schema.GroupVersionResource{Group: group, Version: "v1", Resource: resource}
}

// A pooledCluster knows what it held when it was new.
type pooledCluster struct {
	*kube.Cluster
	objects  metadata.Interface
	original sets.Set[types.UID]
}

func takeStock(ctx context.Context, cluster *kube.Cluster) (*pooledCluster, error) {
	objects, err := metadata.NewForConfig(cluster.FastConfig())
	if err != nil {
		return nil, err
	}
	c := &pooledCluster{Cluster: cluster, objects: objects, original: sets.New[types.UID]()}
	for _, resource := range wiped {
		found, err := c.additions(ctx, resource)
		if err != nil {
			return nil, err
		}
		for _, object := range found {
			c.original.Insert(object.UID)
		}
	}
	return c, nil
}

// additions lists what tests have added. It leaves out namespaces with unique
// names, which no later test can meet and which are slow to remove, and the
// ConfigMaps that the API server makes for itself in its own time.
func (c *pooledCluster) additions(ctx context.Context, resource schema.GroupVersionResource) ([]metav1.PartialObjectMetadata, error) {
	list, err := c.objects.Resource(resource).List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, err
	}
	return slices.DeleteFunc(list.Items, func(object metav1.PartialObjectMetadata) bool {
		return c.original.Has(object.UID) ||
			resource == namespaces && strings.HasPrefix(object.Name, uniquePrefix) ||
			resource == configMaps && object.Namespace == metav1.NamespaceSystem
	}), nil
}

func (c *pooledCluster) wipe() error {
	ctx, cancel := context.WithTimeout(context.Background(), 3*time.Minute)
	defer cancel()
	for _, resource := range wiped {
		// A deleted webhook can go on refusing for a moment, so errors are retried.
		var last error
		err := wait.PollUntilContextCancel(ctx, 20*time.Millisecond, true, func(ctx context.Context) (bool, error) {
			var found []metav1.PartialObjectMetadata
			if found, last = c.additions(ctx, resource); last != nil {
				return false, ctx.Err()
			}
			for _, object := range found {
				last = errors.Join(last, c.remove(ctx, resource, object))
			}
			return len(found) == 0, nil
		})
		if err != nil {
			return fmt.Errorf("remove %s: %w", resource.Resource, errors.Join(err, last))
		}
	}
	return nil
}

func (c *pooledCluster) remove(ctx context.Context, resource schema.GroupVersionResource, object metav1.PartialObjectMetadata) (err error) {
	client := c.objects.Resource(resource).Namespace(object.Namespace)
	if object.DeletionTimestamp != nil && len(object.Finalizers) > 0 {
		_, err = client.Patch(ctx, object.Name, types.MergePatchType, []byte(`{"metadata":{"finalizers":null}}`), metav1.PatchOptions{})
	} else {
		err = client.Delete(ctx, object.Name, *metav1.NewDeleteOptions(0))
	}
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}
