package rig

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/towline/towline/controlplane/api"
	"github.com/towline/towline/dataplane/group"
	"github.com/towline/towline/deploy/local/kubelet"
)

// Seen is what one cluster's kubelets saw of one attempt. It owes nothing to Towline's own records.
type Seen struct {
	Workload, Attempt string
	Spec              api.Spec
	Cluster           *Cluster
	// Runs are the containers that the workload declared.
	Runs []kubelet.Run
	// Started is the first start among them, if any. Stopped is the last stop, or now.
	Started, Stopped time.Time
}

func (s Seen) String() string {
	return fmt.Sprintf("attempt %s of %s in %s", s.Attempt, s.Workload, s.Cluster.Name)
}

// Size is the number of members that the attempt should have.
func (s Seen) Size() int {
	size := 0
	for _, pod := range s.Spec.Pods {
		size += pod.Count()
	}
	return size
}

// Members counts the members that have a container which passes a test.
func (s Seen) Members(test func(kubelet.Run) bool) int {
	members := map[string]bool{}
	for _, run := range s.Runs {
		if test(run) {
			members[run.Labels[group.LabelMember]+"/"+run.Labels[group.LabelIndex]] = true
		}
	}
	return len(members)
}

// Seen returns the attempts of tracked workloads that reached any node, by their start.
func (r *Rig) Seen() []Seen {
	r.mu.Lock()
	specs := maps.Clone(r.specs)
	r.mu.Unlock()
	var all []Seen
	for _, c := range r.Clusters {
		runs, index := c.Runs(""), map[string]int{}
		now := time.Now()
		for _, run := range runs {
			workload, attempt := run.Labels[api.LabelWorkload], run.Labels[group.LabelAttempt]
			spec, tracked := specs[workload]
			if !tracked || !declares(spec, run) {
				continue
			}
			if _, ok := index[attempt]; !ok {
				index[attempt] = len(all)
				all = append(all, Seen{Workload: workload, Attempt: attempt, Spec: spec, Cluster: c})
			}
			s := &all[index[attempt]]
			s.Runs = append(s.Runs, run)
			if run.Started.IsZero() {
				continue
			}
			if s.Started.IsZero() || run.Started.Before(s.Started) {
				s.Started = run.Started
			}
			if stopped := cmp.Or(run.Stopped, now); stopped.After(s.Stopped) {
				s.Stopped = stopped
			}
		}
	}
	slices.SortFunc(all, func(a, b Seen) int { return a.Started.Compare(b.Started) })
	return all
}

// Ran returns the attempts in which any container started.
func (r *Rig) Ran() []Seen {
	return slices.DeleteFunc(r.Seen(), func(s Seen) bool { return s.Started.IsZero() })
}

func declares(spec api.Spec, run kubelet.Run) bool {
	named := func(c corev1.Container) bool { return c.Name == run.Container }
	return slices.ContainsFunc(spec.Pods, func(pod api.Pod) bool {
		return pod.Name == run.Labels[group.LabelMember] &&
			(slices.ContainsFunc(pod.Spec.Containers, named) || slices.ContainsFunc(pod.Spec.InitContainers, named))
	})
}

// Audit returns every breach of the promises on placement, starting together and running one at a time.
func (r *Rig) Audit() []string {
	seen := r.Seen()
	breaches := append(Misplaced(seen), PartialStarts(seen)...)
	if !r.MayOverlap {
		for _, pair := range Overlaps(seen) {
			breaches = append(breaches, fmt.Sprintf("%s started %s before %s had stopped", pair[1], pair[0].Stopped.Sub(pair[1].Started), pair[0]))
		}
	}
	return breaches
}

// Misplaced describes the attempts that reached a cluster which their selector does not match.
func Misplaced(seen []Seen) []string {
	var breaches []string
	for _, s := range seen {
		if !labels.SelectorFromSet(s.Spec.ClusterSelector).Matches(labels.Set(s.Cluster.Labels)) {
			breaches = append(breaches, fmt.Sprintf("%s does not belong there: it selects %v", s, s.Spec.ClusterSelector))
		}
	}
	return breaches
}

// PartialStarts describes the attempts in which a container started before every member had been admitted.
func PartialStarts(seen []Seen) []string {
	var breaches []string
	for _, s := range seen {
		admitted := s.Members(func(run kubelet.Run) bool { return !run.Admitted.IsZero() && !run.Admitted.After(s.Started) })
		if !s.Started.IsZero() && admitted < s.Size() {
			breaches = append(breaches, fmt.Sprintf("%s started with %d of %d members admitted", s, admitted, s.Size()))
		}
	}
	return breaches
}

// Overlaps returns the pairs of attempts, earlier first, that ran together although they share a workload or a mutex key.
func Overlaps(seen []Seen) [][2]Seen {
	var pairs [][2]Seen
	last := map[string]Seen{} // the attempt that stopped latest so far
	for _, s := range seen {
		if s.Started.IsZero() {
			continue
		}
		key := s.Workload
		if s.Spec.MutexKey != "" {
			key = cmp.Or(s.Spec.Queue, "default") + "/" + s.Spec.MutexKey
		}
		if last[key].Stopped.After(s.Started) {
			pairs = append(pairs, [2]Seen{last[key], s})
		}
		if s.Stopped.After(last[key].Stopped) {
			last[key] = s
		}
	}
	return pairs
}
