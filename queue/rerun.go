package queue

import (
	"context"
	"net/http"
	"slices"
	"time"

	"github.com/towline/towline/controlplane/api"
)

const (
	// A workload's first re-run has this and its id as an idempotency key, which no spec can spell.
	// It keeps re-runs by filter from running anything twice.
	rerunKey = "\trerun of "
	// rerunBatch bounds the specs that are in memory.
	rerunBatch = 100
)

// Rerun submits a finished workload's spec again.
func (s *Store) Rerun(ctx context.Context, ref Ref) (api.Workload, error) {
	copies, err := s.copiesOf(ctx, []Ref{ref})
	if err != nil {
		return api.Workload{}, err
	}
	if len(copies) == 0 {
		return api.Workload{}, problem(http.StatusConflict, "The workload has not finished. Wait for it, or cancel it.")
	}
	stored, err := s.commit(ctx, copies)
	if again := copies[0]; err == nil && stored[0].ID != again.id.String() {
		again.key = ""
		stored, err = s.commit(ctx, copies)
	}
	if err != nil {
		return api.Workload{}, err
	}
	return stored[0], nil
}

// RerunAll re-runs, in their order, the finished workloads that match and have not been re-run, and
// counts them. It takes those that succeeded only if the filter names that state.
func (s *Store) RerunAll(ctx context.Context, selection api.Selection, scope Scope) (count int, err error) {
	states := []api.State{api.Failed, api.Cancelled}
	if len(selection.States) > 0 {
		states = append(states, api.Succeeded)
	}
	refs, err := s.matching(ctx, selection.Filter, states, scope,
		`NOT EXISTS (SELECT FROM workloads WHERE queue = w.queue AND idempotency_key = '`+rerunKey+`' || w.id)`)
	if err != nil || selection.DryRun {
		return len(refs), err
	}
	for batch := range slices.Chunk(refs, rerunBatch) {
		copies, err := s.copiesOf(ctx, batch)
		if err != nil {
			return count, err
		}
		stored, err := s.commit(ctx, copies)
		if status := api.StatusOf(err); status != 0 {
			return count, problem(status, "Stopped after %d re-runs; repeat the call for the rest. %s", count, err)
		} else if err != nil {
			return count, err
		}
		for i, w := range stored {
			if w.ID == copies[i].id.String() {
				count++
			}
		}
	}
	return count, nil
}

// copiesOf returns the re-runs of those workloads that have finished. A firing's re-run keeps its time.
func (s *Store) copiesOf(ctx context.Context, refs []Ref) ([]*newWorkload, error) {
	var rows []struct {
		ID   string
		Spec api.Spec
		Pods []api.Pod
		origin
	}
	result, _ := s.users.Query(ctx, `
		SELECT w.id::text, w.header, w.pods, `+originColumns+` FROM workloads w WHERE seq = ANY($1) AND ended_at IS NOT NULL ORDER BY seq`, refs)
	if err := into(&rows)(result); err != nil {
		return nil, err
	}
	var copies []*newWorkload
	for _, row := range rows {
		row.Spec.Pods, row.Spec.IdempotencyKey, row.Spec.NotBefore = row.Pods, "", time.Time{}
		w, err := encode(&row.Spec)
		if err != nil {
			return nil, err
		}
		w.key, w.origin = rerunKey+row.ID, row.origin
		w.RerunOf = row.ID
		copies = append(copies, w)
	}
	return copies, nil
}
