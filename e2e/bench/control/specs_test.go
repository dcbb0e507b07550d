//go:build bench

package control

import (
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/towline/towline/controlplane/api"
)

var members = []string{"source", "destination", "orchestrator"}

// triplet returns the nth data sync for a region: about 1.5 kB of JSON, and like no other.
func triplet(n int, region string) api.Spec {
	connection := fmt.Sprint("connection-", n)
	spec := api.Spec{
		Name: "sync-" + connection, Labels: map[string]string{"team": fmt.Sprint("team-", n%50)},
		ClusterSelector: map[string]string{"region": region}, MaxAttempts: new(int32(3)), Timeout: api.Duration(2 * time.Hour),
	}
	credentials := corev1.SecretKeySelector{Name: connection, Key: "credentials"}
	for _, name := range members {
		spec.Pods = append(spec.Pods, api.Pod{Name: name, Spec: corev1.PodSpec{Containers: []corev1.Container{{
			Name: "main", Image: "registry.example.com/sync/" + name + ":3.6.12",
			Args: []string{"run", "--config", "/etc/sync/" + name + ".json"},
			Env: []corev1.EnvVar{
				{Name: "CONNECTION", Value: connection},
				{Name: "LOG_LEVEL", Value: "info"},
				{Name: "CREDENTIALS", ValueFrom: &corev1.EnvVarSource{SecretKeyRef: &credentials}},
			},
			Resources: corev1.ResourceRequirements{
				Requests: corev1.ResourceList{corev1.ResourceCPU: oneCPU, corev1.ResourceMemory: twoGiB},
				Limits:   corev1.ResourceList{corev1.ResourceMemory: twoGiB},
			},
		}}}})
	}
	return spec
}

var oneCPU, twoGiB = resource.MustParse("1"), resource.MustParse("2Gi")

// nodeMilliCPU is the size of a stand-in's nodes.
const nodeMilliCPU = 32_000

// oversize makes a triplet too large for any node, by so much.
func oversize(spec *api.Spec, milliCPU int) {
	spec.Pods[0].Spec.Containers[0].Resources.Requests[corev1.ResourceCPU] = *resource.NewMilliQuantity(int64(nodeMilliCPU+milliCPU), resource.DecimalSI)
}

// triplets draws n new ones for the region eu.
func (p *plane) triplets(n int) []api.Spec {
	specs := make([]api.Spec, n)
	for i := range specs {
		specs[i] = triplet(int(p.made.Add(1)), "eu")
	}
	return specs
}
