package dataplane

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/towline/towline/controlplane/api"
)

// timeline tells startups of events, each at a second.
type timeline struct{ startups }

func atSecond(n int64) time.Time { return time.Unix(1_800_000_000+n, 0) }

func refusedPod(uid types.UID) *corev1.Pod {
	return &corev1.Pod{UID: uid, Status: corev1.PodStatus{Conditions: []corev1.PodCondition{{
		Type: corev1.PodScheduled, Status: corev1.ConditionFalse, Reason: corev1.PodReasonUnschedulable,
	}}}}
}

func (l *timeline) refuse(at int64, uid types.UID) { l.observe(nil, refusedPod(uid), atSecond(at)) }
func (l *timeline) remove(at int64, uid types.UID) { l.observe(refusedPod(uid), nil, atSecond(at)) }
func (l *timeline) add(at int64, node string)      { l.nodeAdded(node, atSecond(at)) }

func (l *timeline) bind(at int64, uid types.UID, node string) {
	l.observe(refusedPod(uid), &corev1.Pod{UID: uid, Spec: corev1.PodSpec{NodeName: node}}, atSecond(at))
}

func TestAStartupRunsFromTheRefusalThatAskedUntilTheNodeTakesAPod(t *testing.T) {
	l := timeline{newStartups()}
	l.refuse(0, "asked")
	l.bind(30, "asked", "old")
	l.refuse(70, "later")
	l.add(80, "first")
	l.bind(120, "later", "first")
	require.Equal(t, []api.Duration{api.Duration(2 * time.Minute)}, l.take())

	// The wait for the first node to be ready asked for no other.
	l.refuse(600, "next")
	l.add(650, "second")
	l.bind(660, "next", "second")
	require.Equal(t, []api.Duration{api.Duration(time.Minute)}, l.take())
}

func TestANodeThatNoPodWaitedForIsNotMeasured(t *testing.T) {
	l := timeline{newStartups()}
	l.refuse(0, "withdrawn")
	l.remove(30, "withdrawn")
	l.add(120, "spare")
	l.refuse(300, "brief")
	l.bind(302, "brief", "spare")
	require.Empty(t, l.take())

	l.refuse(600, "next")
	l.add(700, "wanted")
	l.bind(720, "next", "wanted")
	require.Equal(t, []api.Duration{api.Duration(2 * time.Minute)}, l.take())
}
