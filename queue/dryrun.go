package queue

import (
	"context"
	"errors"

	"github.com/towline/towline/controlplane/api"
)

var errDryRun = errors.New("a dry run is rolled back")

// DryRun is Submit in a transaction that is rolled back. It gives each workload the reason why
// it would wait, and an id only if its idempotency key already names one.
func (s *Store) DryRun(ctx context.Context, specs []api.Spec) (described []api.Workload, err error) {
	var sub submission
	if sub.workloads, err = encodeAll(specs); err != nil {
		return nil, err
	}
	err = transact(ctx, s.users, func(tx *txn) error {
		if err := s.insertAlone(ctx, tx, &sub); err != nil {
			return err
		}
		var rows []workloadRow
		tx.later(`
			SELECT found.* FROM unnest($1::uuid[]) WITH ORDINALITY AS given (id, place),
			LATERAL (SELECT `+workloadColumns+` FROM `+workloadTables+` WHERE w.id = given.id LIMIT 1) found ORDER BY place`,
			column(sub.stored, func(w api.Workload) string { return w.ID })).Query(into(&rows))
		if err := tx.flush(ctx); err != nil {
			return err
		}
		if described, err = s.describe(ctx, tx, rows); err != nil {
			return err
		}
		return errDryRun
	})
	if !errors.Is(err, errDryRun) {
		return nil, err
	}
	unstored := map[string]bool{}
	for _, w := range sub.workloads {
		unstored[w.id.String()] = true
	}
	for i := range described {
		if unstored[described[i].ID] {
			described[i].ID = ""
		}
	}
	return described, nil
}

// insertAlone is insert for a group of one. Its error is the submission's own refusal.
func (s *Store) insertAlone(ctx context.Context, tx *txn, sub *submission) error {
	err := s.insert(ctx, tx, []*submission{sub})
	if errors.Is(err, errRefused) {
		return sub.refusal
	}
	return err
}
