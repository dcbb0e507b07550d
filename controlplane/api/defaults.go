package api

import (
	"cmp"

	corev1 "k8s.io/api/core/v1"
)

// What a spec gets where it is silent.
const (
	DefaultQueue            = "default"
	DefaultMaxAttempts      = 1
	DefaultMaxInterruptions = 10
)

// SetDefaults fills in what a spec leaves out, so that specs that mean the same are the same.
// WhenCutOff stays as it is, since its default is the queue's.
func (s *Spec) SetDefaults() {
	s.Queue = cmp.Or(s.Queue, DefaultQueue)
	s.Start = cmp.Or(s.Start, StartPlaced)
	s.NotBefore = s.NotBefore.UTC()
	setDefault(&s.MaxAttempts, DefaultMaxAttempts)
	setDefault(&s.MaxInterruptions, DefaultMaxInterruptions)
	for i := range s.Pods {
		pod := &s.Pods[i]
		setDefault(&pod.Replicas, 1)
		pod.Spec.RestartPolicy = cmp.Or(pod.Spec.RestartPolicy, corev1.RestartPolicyNever)
	}
}

func setDefault(number **int32, value int32) {
	if *number == nil {
		*number = new(value)
	}
}
