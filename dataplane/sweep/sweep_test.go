package sweep

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/towline/towline/dataplane/group"
)

var start = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)

func stray(phase corev1.PodPhase, annotations map[string]string) []*Objects {
	return []*Objects{{
		Since:   start,
		Barrier: &corev1.ConfigMap{Name: "barrier", UID: "barrier", CreationTimestamp: metav1.NewTime(start)},
		Pods: map[string]*corev1.Pod{"pod": {
			ObjectMeta: metav1.ObjectMeta{Name: "pod", UID: "pod", Annotations: annotations},
			Status:     corev1.PodStatus{Phase: phase},
		}},
	}}
}

// swept returns what is deleted at one time, given the last contact at another.
func swept(strays []*Objects, contact, now time.Duration) []string {
	s := Sweeper{KeepFailed: time.Hour, MaxFailedPods: 1, Local: func(t time.Time) time.Time { return t }}
	var names []string
	for _, write := range s.Step(strays, &group.World{
		Now: start.Add(now), Contact: group.Contact{At: start.Add(contact), Lease: 30 * time.Second, ClusterTimeout: 15 * time.Minute},
	}, 10) {
		names = append(names, write.Name)
	}
	return names
}

func TestNothingUnknownIsRemovedUntilTheControlPlaneHasAnsweredSince(t *testing.T) {
	require.Empty(t, swept(stray(corev1.PodRunning, nil), -time.Second, time.Minute))
	require.Empty(t, swept(stray(corev1.PodSucceeded, nil), -time.Second, time.Hour))
	require.Equal(t, []string{"pod"}, swept(stray(corev1.PodRunning, nil), time.Second, time.Minute), "the barrier outlasts a live pod")
	require.Equal(t, []string{"pod", "barrier"}, swept(stray(corev1.PodSucceeded, nil), time.Second, time.Minute))
}

func TestADeleteThatWasCutOffIsRepeatedAndAFinalizerLeftAlone(t *testing.T) {
	strays := stray(corev1.PodSucceeded, nil)
	pod := strays[0].Pods["pod"]
	pod.DeletionGracePeriodSeconds = new(int64(0))
	require.Equal(t, []string{"pod", "barrier"}, swept(strays, time.Second, time.Minute))

	pod.Finalizers = []string{"example.com/keep"}
	require.Equal(t, []string{"barrier"}, swept(strays, time.Second, time.Minute))
}

func TestAPredecessorsContactIsNoAnswer(t *testing.T) {
	loaded := group.Contact{At: start.Add(time.Second), ClusterTimeout: 15 * time.Minute}

	require.Empty(t, new(Sweeper).Step(stray(corev1.PodRunning, nil), &group.World{Now: start, Contact: loaded}, 10))
}

func TestAFailedPodStaysForAWhile(t *testing.T) {
	require.Equal(t, []string{"barrier"}, swept(stray(corev1.PodFailed, nil), time.Second, 59*time.Minute))
	require.Contains(t, swept(stray(corev1.PodFailed, nil), time.Second, time.Hour), "pod")
}

func TestAnAgentThatStartsCutOffKeepsEachPodsOwnDeadline(t *testing.T) {
	holds := map[string]string{group.AnnotationWhenCutOff: "hold", group.AnnotationTimeout: "2h"}

	require.Equal(t, []string{"pod"}, swept(stray(corev1.PodRunning, nil), -time.Second, 14*time.Minute))
	require.Empty(t, swept(stray(corev1.PodRunning, holds), -time.Second, time.Hour))
	require.Equal(t, []string{"pod"}, swept(stray(corev1.PodRunning, holds), -time.Second, 2*time.Hour))
}
