package group

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/towline/towline/controlplane/api"
)

const (
	// missingClaimGrace covers the scheduler's lag. It is short because such a pod counts as pending.
	missingClaimGrace = 2 * time.Second
	// mountRetries is longer than a kubelet leaves between reports of a mount that keeps failing.
	mountRetries = 3 * time.Minute
	// silentGraces is how many StartGraces a pod may take to start with no error to show, as in a long pull.
	silentGraces = 4
	maxWarnings  = 20
)

// trouble is what keeps a member's containers from starting, other than room and the barrier.
type trouble struct {
	reason api.Reason // empty if there is none
	detail string
	since  time.Time
	// pullError outlasts ErrImagePull, which soon gives way to a bare ImagePullBackOff.
	pullError string
	// mount is the last warning about volumes or the sandbox. The pod's status shows none of these.
	mount   string
	mountAt time.Time
}

func (t *trouble) observe(m *member, barrier string, opened bool, now time.Time) {
	reason, detail := t.read(m, barrier, opened)
	if reason != t.reason {
		t.since = now
	}
	t.reason, t.detail = reason, detail
}

func (t *trouble) read(m *member, barrier string, opened bool) (api.Reason, string) {
	if message, _ := Refusal(m.pod); strings.Contains(message, "persistentvolumeclaim") && strings.Contains(message, "not found") {
		return api.ReasonConfigError, message
	}
	for c := range m.declared() {
		w := c.State.Waiting
		if w == nil {
			continue
		}
		switch w.Reason {
		case "InvalidImageName":
			return api.ReasonInvalidImage, w.Message
		case "ErrImagePull", "ErrImageNeverPull", "RegistryUnavailable", "ImageInspectError", "SignatureValidationFailed":
			t.pullError = w.Message
			fallthrough
		case "ImagePullBackOff":
			return api.ReasonImagePullFailed, fmt.Sprintf("image %s: %s", c.Image, cmp.Or(t.pullError, w.Message))
		case reasonConfigError, "CreateContainerError", "RunContainerError":
			if opened || !waitsFor(w, barrier) {
				return api.ReasonConfigError, w.Message
			}
		}
	}
	if t.mount != "" && !m.ran && !m.atBarrier(barrier) {
		return api.ReasonConfigError, t.mount
	}
	return "", ""
}

// Warn takes in one of Kubernetes' warnings about a member. Some causes show nowhere else.
func (g *Group) Warn(event *corev1.Event, now time.Time) {
	m := g.byPod[event.InvolvedObject.Name]
	if m == nil || m.pod == nil || m.pod.UID != event.InvolvedObject.UID || strings.Contains(event.Message, g.Key().Barrier()) {
		return
	}
	switch event.Reason {
	case "FailedMount", "FailedAttachVolume", "FailedMapVolume", "FailedCreatePodSandBox":
		m.trouble.mountAt = now
		if !strings.Contains(m.trouble.mount, "not found") { // later ones only say that it timed out
			m.trouble.mount = event.Message
		}
	case "Failed":
		if strings.HasPrefix(event.Message, "Failed to pull image") {
			m.trouble.pullError = event.Message
		}
	case reasonEvicted:
		// An eviction for ephemeral storage may leave no mark on the pod, which can even show success.
		if g.phase > Holding && (m.result == nil || m.result.Outcome != api.OutcomeInterrupted) {
			m.result = &result{Verdict: m.eviction(event.Message)}
			if g.verdict.Outcome == api.OutcomeSucceeded || g.culprit == m {
				g.verdict = m.result.Verdict
			}
		}
	}
	m.trouble.observe(m, g.Key().Barrier(), g.phase == Running, now)

	kind := [2]string{m.podName, event.Reason}
	if !g.warned[kind] && len(g.warned) < maxWarnings {
		if g.warned == nil {
			g.warned = map[[2]string]bool{}
		}
		g.warned[kind] = true
		g.warnings = append(g.warnings, api.Warning{Attempt: g.Claim.Attempt, Member: m.String(), Reason: event.Reason, Message: event.Message})
	}
}

// TakeWarnings returns the warnings that have not been reported yet: the first of each kind.
func (g *Group) TakeWarnings() []api.Warning {
	warnings := g.warnings
	g.warnings = nil
	return warnings
}

// troubled reports whether the member shows an error. A mount error that has stopped recurring has healed.
func (m *member) troubled(now time.Time) bool {
	t := &m.trouble
	healed := t.detail == t.mount && !strings.Contains(t.mount, "not found") && now.Sub(t.mountAt) > mountRetries
	return t.reason != "" && !healed
}

// givenUp returns the verdict on a member that has had long enough to start.
func (m *member) givenUp(w *World) (api.Verdict, bool) {
	t := &m.trouble
	if !m.troubled(w.Now) {
		silence := silentGraces * w.StartGrace
		if !m.ran && m.waiting() && lasted(m.admittedAt, silence, w.Now) {
			return refused(api.ReasonConfigError, "%s had not started %s after its node admitted it. Check its images and volumes%s.",
				m, api.Duration(silence), m.volumeSources()), true
		}
		return api.Verdict{}, false
	}
	detail := strings.TrimRight(t.detail, ". ")
	switch {
	case t.reason == api.ReasonInvalidImage:
		return failed(t.reason, "%s names an image wrongly (%s). Correct the image.", m, detail), true
	case t.reason == api.ReasonImagePullFailed && lasted(t.since, w.StartGrace, w.Now):
		return refused(t.reason, "%s could not pull its %s. Check the name, the tag and the pull secrets.", m, detail), true
	case lasted(t.since, w.StartGrace, w.Now), m.node() == "" && lasted(t.since, missingClaimGrace, w.Now):
		return refused(t.reason, "%s could not start (%s). Create what is missing in the workloads' namespace, or correct the spec.", m, detail), true
	}
	return api.Verdict{}, false
}

// waiting is false for a member that is itself ready, and only held for its siblings' sake.
func (m *member) waiting() bool {
	return !m.any(func(c container) bool { return c.State.Waiting != nil && c.State.Waiting.Reason == reasonConfigError })
}

func (m *member) volumeSources() string {
	var sources strings.Builder
	for _, v := range m.template.Spec.Volumes {
		switch {
		case v.Secret != nil:
			fmt.Fprintf(&sources, ", and that the Secret %q exists", v.Secret.SecretName)
		case v.ConfigMap != nil:
			fmt.Fprintf(&sources, ", and that the ConfigMap %q exists", v.ConfigMap.Name)
		}
	}
	return sources.String()
}
