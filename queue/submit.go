package queue

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"slices"
	"time"
	"uuid"

	corev1 "k8s.io/api/core/v1"

	"github.com/towline/towline/controlplane/api"
)

// newWorkload is a spec, encoded by its caller so that the committer only waits for Postgres.
type newWorkload struct {
	id           uuid.UUID
	spec         *api.Spec
	lane         newLane
	header, pods []byte
	// key is its idempotency key, and hash is set where it has one.
	key  string
	hash []byte
	origin
}

// origin says where a workload came from, if not from a submission.
type origin struct {
	Schedule    string
	ScheduledAt *time.Time
	RerunOf     string
}

const originColumns = `coalesce(w.schedule, ''), w.scheduled_at, coalesce(w.rerun_of::text, '')`

func (o origin) mark(w api.Workload) api.Workload {
	w.Schedule, w.ScheduledAt, w.RerunOf = o.Schedule, utc(o.ScheduledAt), o.RerunOf
	return w
}

// Submit stores specs as api.DecodeSpec returns them, all or none, and returns their workloads
// in order, without pods. Concurrent calls share a commit.
func (s *Store) Submit(ctx context.Context, specs []api.Spec) ([]api.Workload, error) {
	workloads, err := encodeAll(specs)
	if err != nil {
		return nil, err
	}
	return s.commit(ctx, workloads)
}

func encodeAll(specs []api.Spec) (workloads []*newWorkload, err error) {
	workloads = make([]*newWorkload, len(specs))
	for i := range specs {
		if workloads[i], err = encode(&specs[i]); err != nil {
			return nil, err
		}
	}
	return workloads, nil
}

func encode(spec *api.Spec) (*newWorkload, error) {
	header, headerErr := json.Marshal(withoutPods(*spec))
	pods, podsErr := json.Marshal(spec.Pods)
	lane, laneErr := laneOf(spec)
	w := &newWorkload{id: uuid.NewV4(), spec: spec, lane: lane, header: header, pods: pods, key: spec.IdempotencyKey}
	if spec.IdempotencyKey != "" {
		hash := sha256.Sum256(slices.Concat(header, pods))
		w.hash = hash[:]
	}
	return w, errors.Join(headerErr, podsErr, laneErr)
}

func withoutPods(spec api.Spec) api.Spec {
	spec.Pods = nil
	return spec
}

// longestRun is how long after its start an attempt's containers are sure to have stopped, or nil.
func longestRun(spec *api.Spec) *time.Duration {
	if spec.Timeout == 0 {
		return nil
	}
	const century = 100 * 365 * 24 * 60 * 60 // keeps the sum from overflowing
	grace := int64(corev1.DefaultTerminationGracePeriodSeconds)
	for i := range spec.Pods {
		grace = max(grace, min(orZero(spec.Pods[i].Spec.TerminationGracePeriodSeconds), century))
	}
	return new(spec.Timeout.Std() + time.Duration(grace)*time.Second)
}
