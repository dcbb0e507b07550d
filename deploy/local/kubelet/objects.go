package kubelet

import (
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corelisters "k8s.io/client-go/listers/core/v1"
)

type kind string

const (
	kindConfigMap kind = "ConfigMap"
	kindSecret    kind = "Secret"
)

// A missingError reads as the API server's own, which a real kubelet passes on.
type missingError struct {
	kind kind
	name string
}

func (e missingError) Error() string {
	return fmt.Sprintf("%s %q not found", strings.ToLower(string(e.kind)), e.name)
}

// An apiError means that the API server could not say whether an object exists.
type apiError struct{ error }

// objects reads the ConfigMaps and Secrets that a pod refers to.
type objects struct {
	worker *worker
	// cacheOnly takes a ConfigMap that the watch has not delivered as missing.
	cacheOnly bool
}

// data returns an object's entries: none if it is missing and optional.
func (o objects) data(kind kind, name string, optional *bool) (map[string]string, error) {
	read := o.configMap
	if kind == kindSecret {
		read = o.secret
	}
	data, err := read(name)
	switch {
	case err == nil:
		return data, nil
	case !apierrors.IsNotFound(err):
		return nil, apiError{err}
	case !isSet(optional):
		return nil, missingError{kind, name}
	case o.cacheOnly: // nothing would come back for it, so make sure
		return objects{worker: o.worker}.data(kind, name, optional)
	default:
		return nil, nil
	}
}

func isSet(flag *bool) bool { return flag != nil && *flag }

func (o objects) configMap(name string) (map[string]string, error) {
	k, namespace := o.worker.kubelet, o.worker.name.Namespace
	if o.cacheOnly {
		cached, err := corelisters.NewConfigMapLister(k.configMaps.GetIndexer()).ConfigMaps(namespace).Get(name)
		if err != nil {
			return nil, err
		}
		return cached.Data, nil
	}
	configMap, err := k.client.CoreV1().ConfigMaps(namespace).Get(o.worker.node.ctx, name, metav1.GetOptions{})
	if err != nil {
		return nil, err
	}
	return configMap.Data, nil
}

func (o objects) secret(name string) (map[string]string, error) {
	secret, err := o.worker.kubelet.client.CoreV1().Secrets(o.worker.name.Namespace).Get(o.worker.node.ctx, name, metav1.GetOptions{})
	if err != nil {
		return nil, err
	}
	data := make(map[string]string, len(secret.Data))
	for key, value := range secret.Data {
		data[key] = string(value)
	}
	return data, nil
}

// key returns one entry of an object, and whether it is there.
func (o objects) key(kind kind, name, key string, optional *bool) (string, bool, error) {
	data, err := o.data(kind, name, optional)
	value, found := data[key]
	if err == nil && !found && !isSet(optional) {
		err = fmt.Errorf("couldn't find key %s in %s %s/%s", key, kind, o.worker.name.Namespace, name)
	}
	return value, found, err
}

// rootCA is in every pod's token volume. The controller that publishes it is
// seldom run here, so it counts as present.
const rootCA = "kube-root-ca.crt"

func (o objects) checkVolume(volume corev1.VolumeSource) (err error) {
	check := func(kind kind, name string, optional *bool) {
		if err == nil && (kind != kindConfigMap || name != rootCA) {
			_, err = o.data(kind, name, optional)
		}
	}
	switch {
	case volume.ConfigMap != nil:
		check(kindConfigMap, volume.ConfigMap.Name, volume.ConfigMap.Optional)
	case volume.Secret != nil:
		check(kindSecret, volume.Secret.SecretName, volume.Secret.Optional)
	case volume.Projected != nil:
		for _, source := range volume.Projected.Sources {
			if source.ConfigMap != nil {
				check(kindConfigMap, source.ConfigMap.Name, source.ConfigMap.Optional)
			}
			if source.Secret != nil {
				check(kindSecret, source.Secret.Name, source.Secret.Optional)
			}
		}
	}
	return err
}
