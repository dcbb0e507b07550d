package demo

import (
	"fmt"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/towline/towline/controlplane/api"
	"github.com/towline/towline/deploy/local/child"
)

const (
	syncs       = 40
	cpusPerSync = 3
	regionLabel = "region"
	anywhere    = ""
)

// regions are dealt out to the syncs in turn.
var regions = []string{"eu", "us", "eu", anywhere, "eu"}

func syncSpec(binary string, number int) (api.Spec, error) {
	// Where pods share one address, as on macOS, each listener needs a port of its own.
	var ports [2]string
	for i := range ports {
		port, err := child.FreePort()
		if err != nil {
			return api.Spec{}, err
		}
		ports[i] = ":" + strconv.Itoa(port)
	}
	from, to := "$("+api.EnvPeerPrefix+"SOURCE)"+ports[0], "$("+api.EnvPeerPrefix+"DESTINATION)"+ports[1]
	spec := api.Spec{
		Name:  fmt.Sprintf("sync-%02d", number),
		Start: api.StartReady,
		Pods: []api.Pod{
			member(binary, "source", from, strconv.Itoa(number)),
			member(binary, "destination", to, corev1.TerminationMessagePathDefault),
			member(binary, "orchestrator", from, to),
		},
	}
	if region := regions[number%len(regions)]; region != anywhere {
		spec.ClusterSelector = map[string]string{regionLabel: region}
	}
	return spec, nil
}

func member(binary, role string, args ...string) api.Pod {
	return api.Pod{Name: role, Spec: corev1.PodSpec{Containers: []corev1.Container{{
		Name:                     "main",
		Image:                    "towline",
		Command:                  []string{strings.ReplaceAll(binary, "$", "$$"), MemberCommand, role},
		Args:                     args,
		Resources:                corev1.ResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("1")}},
		TerminationMessagePolicy: corev1.TerminationMessageFallbackToLogsOnError,
	}}}}
}
