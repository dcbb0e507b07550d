package rig

import (
	"slices"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/towline/towline/controlplane/api"
	"github.com/towline/towline/deploy/local/kubelet"
)

// Forever is the duration of a container that runs until it is stopped or finished.
const Forever = kubelet.Forever

// Member returns a pod of one container, which requests so many CPUs.
func Member(name, cpus string, script kubelet.Script) api.Pod {
	return api.Pod{Name: name, Spec: corev1.PodSpec{Containers: Stranger(cpus, script).Spec.Containers}}
}

// Triplet returns three 1-CPU pods that succeed after d.
func Triplet(d time.Duration) api.Spec {
	var spec api.Spec
	for _, name := range []string{"source", "destination", "orchestrator"} {
		spec.Pods = append(spec.Pods, Member(name, "1", kubelet.Script{Duration: d}))
	}
	return spec
}

// Single returns one pod that succeeds after d.
func Single(cpus string, d time.Duration) api.Spec {
	return api.Spec{Pods: []api.Pod{Member("main", cpus, kubelet.Script{Duration: d})}}
}

// Run submits a workload, and returns its id.
func (r *Rig) Run(spec api.Spec) string {
	r.t.Helper()
	return r.RunMany(1, spec)[0]
}

// RunMany submits n copies of a workload at once, and returns their ids.
func (r *Rig) RunMany(n int, spec api.Spec) []string {
	r.t.Helper()
	workloads, err := r.SubmitBatch(r.t.Context(), slices.Repeat([]api.Spec{spec}, n))
	require.NoError(r.t, err)
	ids := make([]string, n)
	for i, w := range workloads {
		ids[i] = w.ID
		r.Track(w.ID, spec)
	}
	return ids
}

// Track tells the audit of a workload that was not submitted through Run.
func (r *Rig) Track(id string, spec api.Spec) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.specs[id] = spec
}

// AwaitWorkload returns a workload once it passes a test.
func (r *Rig) AwaitWorkload(id, what string, test func(api.Workload) bool) api.Workload {
	r.t.Helper()
	return Await(r.t, "the workload "+what, func() (api.Workload, bool) {
		w, err := r.Get(r.t.Context(), id)
		w.Pods = nil // they would only bury the rest in a failure's message
		return w, err == nil && test(w)
	})
}

// AwaitState returns a workload once it is in a state. Any other final state fails the test.
func (r *Rig) AwaitState(id string, state api.State) api.Workload {
	r.t.Helper()
	w := r.AwaitWorkload(id, "is "+string(state), func(w api.Workload) bool { return w.State == state || w.State.Final() })
	require.Equal(r.t, state, w.State, "%s: %s", w.Reason, w.Message)
	return w
}

// AwaitFirstTry waits until each workload has succeeded, and requires that it took one attempt.
func (r *Rig) AwaitFirstTry(ids ...string) {
	r.t.Helper()
	for _, id := range ids {
		w := r.AwaitState(id, api.Succeeded)
		require.Len(r.t, w.Attempts, 1)
	}
}
