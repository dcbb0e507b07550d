package manifest

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/towline/towline/controlplane/api"
)

const (
	// memberName names the one pod template of a converted Pod or Job.
	memberName = "main"
	// jobBackoffLimit is Kubernetes' default.
	jobBackoffLimit = 6
)

// conversion gathers the fields of a Pod or Job that Towline cannot honour. Those that would
// change what runs are refused; the rest get a note.
type conversion struct {
	*Workload
	refused []api.FieldError
}

func (w *Workload) fromPod() error {
	var pod corev1.Pod
	if err := api.DecodeStrict(w.json, &pod); err != nil {
		return err
	}
	c := conversion{Workload: w}
	c.object(pod.TypeMeta, "v1", pod.ObjectMeta)
	c.template("", pod.ObjectMeta, pod.Spec)
	return c.err()
}

func (w *Workload) fromJob() error {
	var job batchv1.Job
	if err := api.DecodeStrict(w.json, &job); err != nil {
		return err
	}
	c := conversion{Workload: w}
	c.object(job.TypeMeta, "batch/v1", job.ObjectMeta)
	if len(job.Annotations) > 0 {
		c.note("metadata.annotations", "is left out: a workload has none; those of spec.template reach the pods")
	}
	template := job.Spec.Template
	if template.Spec.RestartPolicy == corev1.RestartPolicyOnFailure {
		template.Spec.RestartPolicy = corev1.RestartPolicyNever
		c.note("spec.template.spec.restartPolicy", "becomes Never: a failure is retried in new pods, up to backoffLimit times")
	}
	c.refuseOthers("spec.template.metadata", template.ObjectMeta, "name", "labels", "annotations", "creationTimestamp")
	c.template("spec.template.", template.ObjectMeta, template.Spec)
	c.jobSpec(job.Spec)
	return c.err()
}

func (c *conversion) object(kind metav1.TypeMeta, apiVersion string, meta metav1.ObjectMeta) {
	if kind.APIVersion != apiVersion {
		c.refuse("apiVersion", "must be "+apiVersion+" for a "+kind.Kind)
	}
	c.Spec.Name = cmp.Or(meta.Name, strings.TrimSuffix(meta.GenerateName, "-"))
	c.Spec.Labels = meta.Labels
	c.origins = map[string]string{"name": "metadata.name", "labels": "metadata.labels"}
	if meta.Namespace != "" {
		c.note("metadata.namespace", "is left out: pods run in the namespace of the agent that takes them")
	}
	c.refuseOthers("metadata", meta, "name", "generateName", "namespace", "labels", "annotations",
		// A cluster's own records, as in `kubectl get -o yaml`.
		"uid", "resourceVersion", "generation", "creationTimestamp", "managedFields")
}

func (c *conversion) template(at string, meta metav1.ObjectMeta, spec corev1.PodSpec) {
	c.origins["pods[0].labels"] = at + "metadata.labels"
	c.origins["pods[0].annotations"] = at + "metadata.annotations"
	c.origins["pods[0].spec"] = at + "spec"
	c.deadline(at+"spec.activeDeadlineSeconds", spec.ActiveDeadlineSeconds)
	spec.ActiveDeadlineSeconds = nil
	c.Spec.Pods = []api.Pod{{Name: memberName, Labels: meta.Labels, Annotations: meta.Annotations, Spec: spec}}
}

// deadline keeps the shortest of a Job's and its pods' deadlines as the timeout.
func (c *conversion) deadline(at string, seconds *int64) {
	longest := int64(api.MaxDuration.Std() / time.Second)
	if seconds == nil {
		return
	}
	if *seconds < 1 || *seconds > longest {
		c.refuse(at, fmt.Sprintf("must be from 1 to %d", longest))
		return
	}
	timeout := api.Duration(time.Duration(*seconds) * time.Second)
	c.Spec.Timeout = min(timeout, cmp.Or(c.Spec.Timeout, timeout))
}

func (c *conversion) jobSpec(job batchv1.JobSpec) {
	retries := ptr.Deref(job.BackoffLimit, jobBackoffLimit)
	if retries < 0 || retries >= api.MaxRetries {
		c.refuse("spec.backoffLimit", fmt.Sprintf("must be from 0 to %d", api.MaxRetries-1))
	}
	c.Spec.MaxAttempts = new(retries + 1)
	c.deadline("spec.activeDeadlineSeconds", job.ActiveDeadlineSeconds)
	if job.ActiveDeadlineSeconds != nil && retries > 0 {
		c.note("spec.activeDeadlineSeconds", "becomes timeout, which bounds each attempt and not their sum")
	}
	if job.TTLSecondsAfterFinished != nil {
		c.note("spec.ttlSecondsAfterFinished", "is left out: the agent removes finished pods")
	}
	if ptr.Deref(job.Suspend, false) {
		c.refuse("spec.suspend", "cannot be honoured: a workload waits in its queue until there is room; remove it")
	}
	c.replicas(job)
	c.refuseOthers("spec", job, "template", "parallelism", "completions", "completionMode", "backoffLimit",
		"activeDeadlineSeconds", "ttlSecondsAfterFinished", "suspend")
}

func (c *conversion) replicas(job batchv1.JobSpec) {
	parallelism := ptr.Deref(job.Parallelism, 1)
	replicas := ptr.Deref(job.Completions, parallelism)
	switch {
	case replicas > parallelism:
		c.refuse("spec.completions", "cannot be above parallelism, since a workload's pods all run at once; raise parallelism, or submit several workloads")
	case replicas < 1 || replicas > api.MaxMembers:
		c.refuse("spec.parallelism", fmt.Sprintf("and completions must be from 1 to %d", api.MaxMembers))
	case replicas > 1:
		c.note("spec.parallelism", "becomes replicas: the pods start together, and if one fails all are stopped and retried")
	}
	pod := &c.Spec.Pods[0]
	pod.Replicas = &replicas
	switch ptr.Deref(job.CompletionMode, batchv1.NonIndexedCompletion) {
	case batchv1.NonIndexedCompletion:
	case batchv1.IndexedCompletion:
		addCompletionIndex(pod.Spec.InitContainers)
		addCompletionIndex(pod.Spec.Containers)
		c.note("spec.completionMode", "sets JOB_COMPLETION_INDEX, but no host name, label or annotation for the index")
	default:
		c.refuse("spec.completionMode", "must be NonIndexed or Indexed")
	}
}

func addCompletionIndex(containers []corev1.Container) {
	index := corev1.EnvVar{Name: "JOB_COMPLETION_INDEX", Value: "$(" + api.EnvIndex + ")"}
	for i := range containers {
		if !slices.ContainsFunc(containers[i].Env, func(v corev1.EnvVar) bool { return v.Name == index.Name }) {
			containers[i].Env = append(containers[i].Env, index)
		}
	}
}

// refuseOthers names what is set and not handled, so that fields which Kubernetes gains are never dropped unseen.
func (c *conversion) refuseOthers(at string, object any, handled ...string) {
	var fields map[string]json.RawMessage
	data, err := json.Marshal(object)
	if err != nil || json.Unmarshal(data, &fields) != nil {
		c.refuse(at, "cannot be read")
	}
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		if !slices.Contains(handled, name) {
			c.refuse(at+"."+name, "cannot be honoured; remove it")
		}
	}
}

func (c *conversion) note(path, message string) { c.Notes = append(c.Notes, c.remark(path, message)) }

func (c *conversion) refuse(path, message string) {
	c.refused = append(c.refused, api.FieldError{Location: path, Message: message})
}

func (c *conversion) err() error {
	if len(c.refused) == 0 {
		return nil
	}
	return &api.Problem{Errors: c.refused}
}
