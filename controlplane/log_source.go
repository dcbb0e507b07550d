package controlplane

import (
	"fmt"
	"net/http"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/towline/towline/controlplane/api"
)

// logSource is where one member's log is to be had.
type logSource struct {
	cluster string
	request api.LogRequest
	// tail is what was stored of it, if the member failed.
	tail string
}

// chooseLog returns nil if the log is to be followed and the workload has yet to start.
func chooseLog(w api.Workload, p logParams) (*logSource, error) {
	var attempt *api.Attempt
	for i, a := range w.Attempts {
		if !a.StartedAt.IsZero() && (p.Attempt == 0 || p.Attempt == a.Number) {
			attempt = &w.Attempts[i]
		}
	}
	var reported []api.Member
	if attempt != nil {
		reported = attempt.Members
	}
	pod, member, err := chooseMember(w.Pods, reported, p.Member)
	if err != nil {
		return nil, err
	}
	container, err := chooseContainer(pod, p.Container)
	switch {
	case err != nil:
		return nil, err
	case attempt == nil && p.Attempt != 0:
		return nil, problem(http.StatusNotFound, "The workload has no attempt %d that started.", p.Attempt)
	case attempt == nil && w.State.Final():
		return nil, problem(http.StatusConflict, "The workload ended without starting, so it has no log. %s", w.Message)
	case attempt == nil && p.Follow:
		return nil, nil
	case attempt == nil:
		return nil, problem(http.StatusConflict, "The workload has not started; follow its log to wait for that. %s", w.Message)
	}
	source := &logSource{cluster: attempt.Cluster, tail: member.LogTail, request: api.LogRequest{
		Attempt: attempt.Number, Pod: member.Pod, Container: container, Follow: p.Follow && attempt.EndedAt.IsZero(),
	}}
	if p.Tail >= 0 {
		lines := slices.Collect(strings.Lines(source.tail))
		source.tail, source.request.TailLines = strings.Join(lines[max(0, int64(len(lines))-p.Tail):], ""), &p.Tail
	}
	return source, nil
}

// chooseMember takes NAME, NAME-INDEX or NAME[INDEX]. Without a name, it prefers the member that failed first.
func chooseMember(pods []api.Pod, reported []api.Member, name string) (*api.Pod, api.Member, error) {
	if name == "" {
		name = pods[0].Name
		failed := slices.DeleteFunc(slices.Clone(reported), func(m api.Member) bool { return m.ExitCode == nil || *m.ExitCode == 0 })
		// Times are whole seconds, so a peer that was stopped can tie with the culprit. Only that has a tail.
		if at := slices.IndexFunc(reported, func(m api.Member) bool { return m.LogTail != "" }); at >= 0 {
			failed = reported[at : at+1]
		}
		if len(failed) > 0 {
			first := slices.MinFunc(failed, func(a, b api.Member) int { return a.EndedAt.Compare(b.EndedAt) })
			name = fmt.Sprintf("%s[%d]", first.Name, first.Index)
		}
	}
	// A pod's own name wins over a replica's that is spelled the same.
	if slices.ContainsFunc(pods, func(p api.Pod) bool { return p.Name == name }) {
		name += "[0]"
	}
	var names []string
	for i := range pods {
		pod := &pods[i]
		for index := range pod.Count() {
			if name != fmt.Sprintf("%s[%d]", pod.Name, index) && name != fmt.Sprintf("%s-%d", pod.Name, index) {
				continue
			}
			if at := slices.IndexFunc(reported, func(m api.Member) bool { return m.Name == pod.Name && m.Index == index }); at >= 0 {
				return pod, reported[at], nil
			}
			return pod, api.Member{}, nil
		}
		if names = append(names, pod.Name); pod.Count() > 1 {
			names[i] = fmt.Sprintf("%s-0 to %[1]s-%d", pod.Name, pod.Count()-1)
		}
	}
	return nil, api.Member{}, problem(http.StatusNotFound, "The workload has no such member. It has %s.", strings.Join(names, ", "))
}

func chooseContainer(pod *api.Pod, name string) (string, error) {
	var names []string
	for _, containers := range [][]corev1.Container{pod.Spec.Containers, pod.Spec.InitContainers} {
		for i := range containers {
			if name == "" || name == containers[i].Name {
				return containers[i].Name, nil
			}
			names = append(names, containers[i].Name)
		}
	}
	return "", problem(http.StatusNotFound, "Member %s has no such container. It has %s.", pod.Name, strings.Join(names, ", "))
}
