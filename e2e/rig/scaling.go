package rig

import (
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	scheduling "k8s.io/api/scheduling/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/towline/towline/dataplane/warm"
	"github.com/towline/towline/deploy/local/autoscaler"
)

// KeepWarm sets up what placeholders need, and returns the flags that make an agent use it.
func (c *Cluster) KeepWarm() []string {
	c.t.Helper()
	_, err := c.Client.SchedulingV1().PriorityClasses().Create(c.t.Context(), &scheduling.PriorityClass{
		Name: "towline-placeholder", Value: -10, PreemptionPolicy: new(corev1.PreemptNever),
	}, metav1.CreateOptions{})
	if !apierrors.IsAlreadyExists(err) {
		require.NoError(c.t, err)
	}
	return []string{"--placeholder-namespace", c.NewNamespace(c.t)}
}

// Placeholders counts the cluster's placeholder pods, and those of them that have a node.
func (c *Cluster) Placeholders() (all, placed int) {
	c.t.Helper()
	pods, err := c.Client.CoreV1().Pods("").List(c.t.Context(), metav1.ListOptions{LabelSelector: warm.LabelServes + "=" + c.Namespace})
	require.NoError(c.t, err)
	for _, pod := range pods.Items {
		if pod.Spec.NodeName != "" {
			placed++
		}
	}
	return len(pods.Items), placed
}

// Autoscale runs a stand-in node autoscaler until the test ends.
func (c *Cluster) Autoscale(config autoscaler.Config) *autoscaler.Autoscaler {
	c.t.Helper()
	scaler, err := autoscaler.Start(c.t.Context(), c.Client, c.Kubelet, config)
	require.NoError(c.t, err)
	c.t.Cleanup(scaler.Stop)
	return scaler
}
