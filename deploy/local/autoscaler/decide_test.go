package autoscaler

import (
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/towline/towline/deploy/local/kubelet"
)

type option func(*corev1.Pod)

// pod is bare and unschedulable unless its options say otherwise.
func pod(cpus int, options ...option) *corev1.Pod {
	main := kubelet.Script{Duration: kubelet.Forever}.Container("main")
	main.Resources.Requests = corev1.ResourceList{corev1.ResourceCPU: resource.MustParse(fmt.Sprint(cpus))}
	pod := &corev1.Pod{
		GenerateName: "pod-",
		Spec:         corev1.PodSpec{RestartPolicy: corev1.RestartPolicyNever, Containers: []corev1.Container{main}},
		Status:       corev1.PodStatus{Conditions: []corev1.PodCondition{{Type: corev1.PodScheduled, Reason: corev1.PodReasonUnschedulable}}},
	}
	for _, apply := range options {
		apply(pod)
	}
	return pod
}

func on(node string) option   { return func(p *corev1.Pod) { p.Spec.NodeName = node } }
func priority(n int32) option { return func(p *corev1.Pod) { p.Spec.Priority = &n } }
func finished(p *corev1.Pod)  { p.Status.Phase = corev1.PodSucceeded }
func untried(p *corev1.Pod)   { p.Status.Conditions = nil }
func nominated(p *corev1.Pod) { p.Status.NominatedNodeName = "a" }

func safe(value string) option {
	return func(p *corev1.Pod) { p.Annotations = map[string]string{safeToEvict: value} }
}

func ownedBy(kind string) option {
	return func(p *corev1.Pod) { p.OwnerReferences = []metav1.OwnerReference{{Kind: kind, Controller: new(true)}} }
}

func pinnedTo(node string) option {
	return func(p *corev1.Pod) {
		p.Spec.Affinity = &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{RequiredDuringSchedulingIgnoredDuringExecution: &corev1.NodeSelector{
			NodeSelectorTerms: []corev1.NodeSelectorTerm{{MatchFields: []corev1.NodeSelectorRequirement{
				{Key: metav1.ObjectNameField, Operator: corev1.NodeSelectorOpIn, Values: []string{node}},
			}}},
		}}}
	}
}

func TestDecide(t *testing.T) {
	type pods = []*corev1.Pod
	type names = []string
	full := pod(4, on("a"))
	node := func(name string) *corev1.Node {
		node, err := kubelet.Node{Name: name, CPU: "4"}.Object()
		require.NoError(t, err)
		return node
	}
	for name, c := range map[string]struct {
		nodes, starting, leaving, foreign names
		pods                              pods
		min                               int

		add      int
		unneeded names
	}{
		"pods are packed on as few nodes as will do":   {pods: pods{pod(1), pod(1), pod(3), pod(3)}, add: 2},
		"the ceiling holds":                            {nodes: names{"a"}, starting: names{"b"}, pods: append(slices.Repeat(pods{pod(4)}, 9), full), add: 2},
		"the floor is made up":                         {nodes: names{"a"}, min: 2, add: 1},
		"nodes on their way are supply":                {starting: names{"a"}, pods: pods{pod(2), pod(2), pod(2)}, add: 1},
		"so is room that the scheduler has yet to use": {nodes: names{"a"}, pods: pods{pod(1)}},
		"nodes on their way out are not":               {nodes: names{"a"}, leaving: names{"a"}, pods: pods{pod(1)}, add: 1},
		"none for a pinned pod":                        {nodes: names{"a"}, pods: pods{full, pod(1, pinnedTo("a"))}},
		"none for a pod that is preempting":            {nodes: names{"a"}, pods: pods{full, pod(1, nominated)}},
		"none before the scheduler has given up":       {pods: pods{pod(1, untried)}},
		"none for a pod too large for any":             {pods: pods{pod(5)}},
		"none below priority -10":                      {pods: pods{pod(1, priority(-11))}},
		"one at priority -10":                          {pods: pods{pod(1, priority(-10))}, add: 1},

		"empty nodes go, down to the floor":     {nodes: names{"a", "b", "c"}, min: 1, unneeded: names{"a", "b"}},
		"other people's nodes stay":             {foreign: names{"a"}},
		"a bare pod keeps its node":             {nodes: names{"a"}, foreign: names{"b"}, pods: pods{pod(1, on("a"))}},
		"finished and expendable pods do not":   {nodes: names{"a"}, pods: pods{pod(2, on("a"), finished), pod(2, on("a"), priority(-11))}, unneeded: names{"a"}},
		"nor does a daemon":                     {nodes: names{"a"}, pods: pods{pod(1, on("a"), ownedBy("DaemonSet"))}, unneeded: names{"a"}},
		"pods that are safe to evict are moved": {nodes: names{"a", "b"}, pods: pods{pod(1, on("a"), safe("true")), pod(1, on("b"), safe("true"))}, unneeded: names{"a"}},
		"so are those with a controller":        {nodes: names{"a"}, foreign: names{"b"}, pods: pods{pod(1, on("a"), ownedBy("Job"))}, unneeded: names{"a"}},
		"unless they forbid it":                 {nodes: names{"a"}, foreign: names{"b"}, pods: pods{pod(1, on("a"), ownedBy("Job"), safe("false"))}},
		"or are pinned":                         {nodes: names{"a"}, foreign: names{"b"}, pods: pods{pod(1, on("a"), safe("true"), pinnedTo("a"))}},
		"or have nowhere to go":                 {nodes: names{"a", "b"}, pods: pods{full, pod(1, on("b"), safe("true"))}},
		"placeholders count as utilisation":     {nodes: names{"a"}, foreign: names{"b"}, pods: pods{pod(2, on("a"), safe("true"), priority(-10))}},
	} {
		t.Run(name, func(t *testing.T) {
			s := snapshot{
				pods: c.pods, template: node("new"), starting: c.starting,
				pool: sets.New(slices.Concat(c.nodes, c.starting)...), leaving: sets.New(c.leaving...),
			}
			for _, name := range slices.Concat(c.nodes, c.foreign) {
				s.nodes = append(s.nodes, node(name))
			}
			require.Equal(t, plan{c.add, sets.New(c.unneeded...)}, decide(s, c.min, 4))
		})
	}
}
