package chaos

import (
	"context"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const (
	// stall is measured, not injected. It counts towards a silence, and never excuses an overlap or a partial start.
	stall      kind = "the test machine stalled"
	stallAfter      = 2 * time.Second
)

// watchForStalls notes when the machine is so busy that a cluster's API server, or this process with
// its kubelets, stands still. To an agent, that is a real fault.
func (w *world) watchForStalls(ctx context.Context, c *cluster) {
	for ctx.Err() == nil {
		from := time.Now()
		time.Sleep(stallAfter / 4)
		_, _ = c.Client.CoreV1().Pods(c.Namespace).Get(ctx, "none", metav1.GetOptions{}) // only the time matters
		if time.Since(from) > stallAfter {
			w.mu.Lock()
			w.stalls = append(w.stalls, &fault{kind: stall, cluster: c.Name, from: from, until: time.Now()})
			w.mu.Unlock()
		}
	}
}
