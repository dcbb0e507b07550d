//go:build containers && linux

package kubelet

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/towline/towline/controlplane/api"
)

// BenchmarkStart runs one triplet at a time on an idle node. It times how long the last container takes
// to speak, from the submission and from the release, which is when a watch shows the barrier's ConfigMap.
func BenchmarkStart(b *testing.B) {
	for _, c := range startClusters(b) {
		for _, start := range []api.StartMode{api.StartPlaced, api.StartReady} {
			b.Run(c.name+"/"+string(start), func(b *testing.B) {
				barriers, err := c.Client.CoreV1().ConfigMaps(workNamespace).Watch(b.Context(), metav1.ListOptions{LabelSelector: api.LabelWorkload})
				require.NoError(b, err)
				var sinceSubmission, sinceRelease []time.Duration
				for b.Loop() {
					w := newWitness(b)
					spec := group(w.member("a", "say started"), w.member("b", "say started"), w.member("c", "say started"))
					spec.Start = start
					submitted := time.Now()
					id := c.submit(b, spec)
					for change := range barriers.ResultChan() {
						if change.Type == watch.Added {
							break
						}
					}
					released := time.Now()
					c.requireEnd(b, id, api.Succeeded, api.ReasonCompleted)
					sinceSubmission, sinceRelease = append(sinceSubmission, w.lastHeard().Sub(submitted)), append(sinceRelease, w.lastHeard().Sub(released))
					c.awaitTidy(b, id)
				}
				b.ReportMetric(0, "ns/op")
				for since, times := range map[string][]time.Duration{"submission": sinceSubmission, "release": sinceRelease} {
					slices.Sort(times)
					b.ReportMetric(times[len(times)/2].Seconds(), "median-s-from-"+since)
					b.ReportMetric(times[len(times)-1].Seconds(), "max-s-from-"+since)
				}
			})
		}
	}
}
