package queue

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/towline/towline/controlplane/api"
)

const (
	// A group takes no further submission once it has this many workloads.
	groupSize     = 1000
	commitTimeout = time.Minute
)

// submission is one caller's workloads, which are stored all or none.
type submission struct {
	workloads []*newWorkload
	stored    []api.Workload
	// refusal is why this submission, alone in its group, cannot be stored.
	refusal error
	done    chan error
}

// commit hands workloads to the committer, and waits for its answer.
func (s *Store) commit(ctx context.Context, workloads []*newWorkload) ([]api.Workload, error) {
	sub := &submission{workloads: workloads, done: make(chan error, 1)}
	select {
	case s.submissions <- sub:
	case <-s.stopped:
		return nil, context.Canceled
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	if err := <-sub.done; err != nil {
		return nil, err
	}
	return sub.stored, nil
}

// commitSubmissions commits, as one group, whatever arrived during the last commit.
// A second committer would halve the groups, and be slower.
func (s *Store) commitSubmissions(ctx context.Context) {
	for {
		var group []*submission
		select {
		case <-ctx.Done():
			return
		case first := <-s.submissions:
			group = append(group, first)
		}
		for size := len(group[0].workloads); size < groupSize; {
			select {
			case next := <-s.submissions:
				group = append(group, next)
				size += len(next.workloads)
			default:
				size = groupSize
			}
		}
		s.commitGroup(ctx, group)
	}
}

var errRefused = errors.New("a submission in the group was refused")

// commitGroup answers every submission. One that is refused does not take the others with it.
func (s *Store) commitGroup(ctx context.Context, group []*submission) {
	ctx, cancel := context.WithTimeout(ctx, commitTimeout)
	defer cancel()
	for len(group) > 0 {
		err := transact(ctx, s.users, func(tx *txn) error { return s.insert(ctx, tx, group) })
		// Postgres does not say whose data it could not store, so each then tries alone.
		split := len(group) > 1 && sqlState(err) != "" && !Unavailable(err)
		group = slices.DeleteFunc(group, func(sub *submission) bool {
			switch {
			case split:
				s.commitGroup(ctx, []*submission{sub})
			case !errors.Is(err, errRefused):
				sub.done <- err
			case sub.refusal != nil:
				sub.done <- sub.refusal
			default:
				return false
			}
			return true
		})
	}
}
