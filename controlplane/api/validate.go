package api

import (
	"encoding/json"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/validation/field"
)

// Limits on a workload.
const (
	MaxSpecBytes  = 1 << 20
	MaxBatchItems = 1000
	MaxMembers    = 256
	// MaxNameLength is in characters, and bounds the idempotency and mutex keys too.
	MaxNameLength = 253
	// MaxMemberNameLength leaves room in a pod's 63 characters for the attempt and the index.
	MaxMemberNameLength = 30
	MaxLabels           = 64
	MaxContainers       = 64
	MaxVolumes          = 256
	// MaxAnnotationBytes leaves room for Towline's own below Kubernetes' 256 KiB.
	MaxAnnotationBytes = 192 << 10
	MaxRetries         = 1000
	MaxDuration        = Duration(366 * 24 * time.Hour)
)

// Validate returns the *Problem that the control plane would answer s with, or nil.
// It does not change s, and does not need its defaults to be set.
func (s *Spec) Validate() error {
	data, err := json.Marshal(s)
	if err != nil {
		var c checker
		c.spec(nil, s)
		c.fail(nil, "cannot be written as JSON")
		return c.problem("the workload is not valid")
	}
	_, err = DecodeSpec(data)
	return err
}

func (c *checker) spec(at *field.Path, s *Spec) {
	c.text(at.Child("name"), s.Name, MaxNameLength)
	c.dnsLabel(at.Child("queue"), s.Queue, maxDNSLabel)
	c.labels(at.Child("labels"), s.Labels)
	c.unreserved(at.Child("labels"), s.Labels)
	c.labels(at.Child("clusterSelector"), s.ClusterSelector)
	c.text(at.Child("idempotencyKey"), s.IdempotencyKey, MaxNameLength)
	c.text(at.Child("mutexKey"), s.MutexKey, MaxNameLength)
	c.between(at.Child("maxAttempts"), s.MaxAttempts, 1, MaxRetries)
	c.between(at.Child("maxInterruptions"), s.MaxInterruptions, 0, MaxRetries)
	c.duration(at.Child("timeout"), s.Timeout)
	c.duration(at.Child("startDeadline"), s.StartDeadline)
	checkOneOf(c, at.Child("start"), s.Start, StartPlaced, StartReady)
	checkOneOf(c, at.Child("whenCutOff"), s.WhenCutOff, CutOffMove, CutOffHold)
	if year := s.NotBefore.Year(); !s.NotBefore.IsZero() && (year < 1970 || year > 2200) {
		c.fail(at.Child("notBefore"), "must be in the years 1970 to 2200")
	}
	c.pods(at.Child("pods"), s.Pods)
}

func (c *checker) duration(at *field.Path, d Duration) {
	if d != 0 && (d.Std() < time.Millisecond || d > MaxDuration) {
		c.fail(at, "must be from 1ms to %s; leave it out for none", MaxDuration)
	}
}

func (c *checker) pods(at *field.Path, pods []Pod) {
	members := 0
	for i := range pods {
		members += max(pods[i].Count(), 1)
	}
	if members == 0 || members > MaxMembers {
		c.fail(at, "has %d members, counting replicas; a workload has 1 to %d", members, MaxMembers)
		return
	}
	names := map[string]bool{}
	for i := range pods {
		at, pod := at.Index(i), &pods[i]
		name, labels := at.Child("name"), at.Child("labels")
		c.dnsLabel(name, pod.Name, MaxMemberNameLength)
		c.unique(name, pod.Name, names)
		c.between(at.Child("replicas"), pod.Replicas, 1, MaxMembers)
		c.labels(labels, pod.Labels)
		c.unreserved(labels, pod.Labels)
		c.annotations(at.Child("annotations"), pod.Annotations)
		c.podSpec(at.Child("spec"), &pod.Spec)
	}
}

func (c *checker) annotations(at *field.Path, annotations map[string]string) {
	size := 0
	for _, key := range sortedKeys(annotations) {
		c.labelKey(at, strings.ToLower(key)) // Kubernetes ignores case here
		size += len(key) + len(annotations[key])
	}
	if size > MaxAnnotationBytes {
		c.fail(at, "has %d bytes; the limit is %d", size, MaxAnnotationBytes)
	}
	c.unreserved(at, annotations)
}
