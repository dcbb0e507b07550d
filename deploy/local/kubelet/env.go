package kubelet

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apiresource "k8s.io/apimachinery/pkg/api/resource"
)

// environment resolves a container's envFrom and then its env, each in order,
// and stops at the first entry that fails.
func (w *worker) environment(spec *corev1.Container, objects objects) (map[string]string, error) {
	env := map[string]string{}
	for _, source := range spec.EnvFrom {
		var data map[string]string
		var err error
		switch {
		case source.ConfigMapRef != nil:
			data, err = objects.data(kindConfigMap, source.ConfigMapRef.Name, source.ConfigMapRef.Optional)
		case source.SecretRef != nil:
			data, err = objects.data(kindSecret, source.SecretRef.Name, source.SecretRef.Optional)
		}
		if err != nil {
			return nil, err
		}
		for key, value := range data {
			env[source.Prefix+key] = value
		}
	}
	for _, variable := range spec.Env {
		if variable.ValueFrom == nil {
			env[variable.Name] = expand(variable.Value, env)
			continue
		}
		value, found, err := w.valueFrom(variable.ValueFrom, spec, objects)
		if err != nil {
			return nil, err
		}
		if found {
			env[variable.Name] = value
		}
	}
	return env, nil
}

func (w *worker) valueFrom(source *corev1.EnvVarSource, spec *corev1.Container, objects objects) (value string, found bool, err error) {
	switch {
	case source.ConfigMapKeyRef != nil:
		ref := source.ConfigMapKeyRef
		return objects.key(kindConfigMap, ref.Name, ref.Key, ref.Optional)
	case source.SecretKeyRef != nil:
		ref := source.SecretKeyRef
		return objects.key(kindSecret, ref.Name, ref.Key, ref.Optional)
	case source.FieldRef != nil:
		value, err = w.field(source.FieldRef.FieldPath)
	case source.ResourceFieldRef != nil:
		value, err = w.resourceField(source.ResourceFieldRef, spec)
	default:
		err = errors.New("simulated nodes do not support this kind of valueFrom")
	}
	return value, true, err
}

func (w *worker) field(path string) (string, error) {
	path, key, _ := strings.Cut(strings.TrimSuffix(path, "']"), "['")
	switch path {
	case "metadata.name":
		return w.pod.Name, nil
	case "metadata.namespace":
		return w.pod.Namespace, nil
	case "metadata.uid":
		return string(w.uid), nil
	case "metadata.labels":
		return w.pod.Labels[key], nil
	case "metadata.annotations":
		return w.pod.Annotations[key], nil
	case "spec.nodeName":
		return w.node.name, nil
	case "spec.serviceAccountName":
		return w.pod.Spec.ServiceAccountName, nil
	case "status.hostIP", "status.hostIPs":
		return hostIP, nil
	case "status.podIP", "status.podIPs":
		return w.ip, nil
	}
	return "", fmt.Errorf("unsupported fieldPath: %s", path)
}

// resourceField rounds up, and gives the node's allocatable for a missing limit.
func (w *worker) resourceField(ref *corev1.ResourceFieldSelector, spec *corev1.Container) (string, error) {
	if ref.ContainerName != "" {
		i := slices.IndexFunc(w.containers, func(c *container) bool { return c.spec.Name == ref.ContainerName })
		if i < 0 {
			return "", fmt.Errorf("container %s not found", ref.ContainerName)
		}
		spec = w.containers[i].spec
	}
	list, resource, _ := strings.Cut(ref.Resource, ".")
	name := corev1.ResourceName(resource)
	amount := amountOf(name, spec.Resources.Requests[name])
	if list == "limits" {
		amount = cmp.Or(amountOf(name, spec.Resources.Limits[name]), w.node.capacity[name])
	}
	divisor := cmp.Or(amountOf(name, ref.Divisor), amountOf(name, *apiresource.NewQuantity(1, apiresource.DecimalSI)))
	return strconv.FormatInt((amount+divisor-1)/divisor, 10), nil
}

var variableReference = regexp.MustCompile(`\$\$|\$\([^)]*\)`)

// expand replaces $(NAME) by its value and $$ by $. Unknown names stay as written.
func expand(text string, env map[string]string) string {
	return variableReference.ReplaceAllStringFunc(text, func(match string) string {
		if match == "$$" {
			return "$"
		}
		if value, found := env[match[2:len(match)-1]]; found {
			return value
		}
		return match
	})
}
