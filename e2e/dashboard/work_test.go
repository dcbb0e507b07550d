package dashboard

import (
	"os"
	"path/filepath"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/towline/towline/controlplane/api"
	"github.com/towline/towline/deploy/local/kubelet"
	"github.com/towline/towline/e2e/rig"
)

func explainsAWaitInAPausedQueue(w world) {
	_, err := w.SetQueue(w.t.Context(), api.Queue{Name: w.queue, Weight: new(int32(7)), MaxRunning: new(int32(5))})
	require.NoError(w.t, err)
	id := w.RunMany(2, w.stranded("far"))[1]
	w.signIn("workloads/"+id, w.Token)
	w.await(`[data-key="Why it waits"] [data-key=c1]`, "region")
	w.await(".timeline", "Submitted")
	require.Zero(w.t, w.count(".log"))

	_, err = w.PauseQueue(w.t.Context(), w.queue)
	require.NoError(w.t, err)
	w.visit("")
	w.await(".notices", "waitingThe queue is paused")
	w.visit("queues")
	w.await("[data-key=waiting] td", "waiting\npaused\nany\n7\n2\n0\n0\n0 of 5")
	w.requireFits()
}

func followsAMembersLog(w world) {
	proceed := filepath.Join(w.t.TempDir(), "proceed")
	spec := w.job("pair", kubelet.Script{Duration: rig.Forever, Log: "from main\n"})
	spec.Pods = append(spec.Pods, api.Pod{Name: "worker", Replicas: new(int32(2)), Spec: corev1.PodSpec{Containers: []corev1.Container{{
		Name: "main", Image: "busybox",
		Command: []string{"sh", "-c", `echo "worker $TOWLINE_INDEX"; until [ -e "$0" ]; do sleep 0.2; done; echo done`, proceed},
	}}}})
	w.signIn("workloads/"+w.Run(spec), w.token(api.RoleSubmitter, w.queue).Secret)
	w.await(".log pre", "from main")

	eval[bool](w.tab, `((s) => (s.value = "worker-1", s.dispatchEvent(new Event("change"))))(document.querySelector("[aria-label=Member]"))`)
	w.await(".log pre", "worker 1")
	require.Equal(w.t, "Following", w.text(".log [role=status]"))
	require.NoError(w.t, os.WriteFile(proceed, nil, 0o600))
	w.await(".log button:not([hidden])", "Reload")
	require.Equal(w.t, "worker 1\ndone\n", w.text(".log pre"))
	w.requireFits()
}

func showsSchedules(w world) {
	_, err := w.SetSchedule(w.t.Context(), api.Schedule{Name: "new-year",
		Cron: "@yearly", TimeZone: "Asia/Tokyo", Workload: w.job("greeting", kubelet.Script{})})
	require.NoError(w.t, err)
	w.Run(w.stranded("by hand"))
	w.signIn("schedules", w.Token).await("[data-key=new-year] td", "active\n@yearly Asia/Tokyo\nschedules\n–\n–\nnever\nin ")

	_, err = w.RunSchedule(w.t.Context(), "new-year")
	require.NoError(w.t, err)
	w.await("[data-key=new-year]", "succeeded")
	require.NotContains(w.t, w.text("[data-key=new-year]"), "never")
	w.requireFits()
	w.click("[data-key=new-year] .name a")
	w.await("tbody a", "greeting")
	require.Equal(w.t, 1, w.count("tbody tr"))
}
