package queue

type mutexKey struct{ queue, key string }

func mutexColumns(keys []mutexKey) []any {
	return []any{
		column(keys, func(k mutexKey) string { return k.queue }),
		column(keys, func(k mutexKey) string { return k.key }),
	}
}

// lockMutexes orders everything that adds to a key's workloads or ends one of them.
func lockMutexes(tx *txn, keys []mutexKey) {
	if len(keys) == 0 {
		return
	}
	tx.later(`
		INSERT INTO mutexes (queue, key) SELECT DISTINCT * FROM unnest($1::text[], $2::text[]) ORDER BY 1, 2
		ON CONFLICT (queue, key) DO UPDATE SET holder = NULL WHERE false`, mutexColumns(keys)...)
}

// passMutexes gives each key that has no open holder to its oldest open workload, which enters its lane.
// A delayed one joins the line only once it is due.
func (s *Store) passMutexes(tx *txn, keys []mutexKey) {
	if len(keys) == 0 {
		return
	}
	lockMutexes(tx, keys)
	tx.later(`
		WITH free AS (
			SELECT k.queue, k.key, m.ctid AS row, heir.seq, heir.lane
			FROM (SELECT DISTINCT * FROM unnest($1::text[], $2::text[])) AS k (queue, key)
			CROSS JOIN LATERAL (SELECT ctid, holder FROM mutexes WHERE queue = k.queue AND key = k.key LIMIT 1) m
			LEFT JOIN LATERAL (
				SELECT seq, lane FROM workloads WHERE queue = k.queue AND mutex_key = k.key AND state = 'open' AND retry_at IS NULL
				ORDER BY queue, mutex_key, seq LIMIT 1) heir ON true
			WHERE (SELECT state FROM workloads WHERE seq = m.holder) IS DISTINCT FROM 'open'
		), unused AS (
			DELETE FROM mutexes WHERE ctid = ANY(ARRAY(SELECT row FROM free WHERE seq IS NULL))
		), passed AS (
			INSERT INTO mutexes (queue, key, holder) SELECT queue, key, seq FROM free WHERE seq IS NOT NULL
			ON CONFLICT (queue, key) DO UPDATE SET holder = excluded.holder
		)
		INSERT INTO waiting (lane, workload) SELECT lane, seq FROM free WHERE seq IS NOT NULL`, mutexColumns(keys)...).
		Exec(ifAny(func() { tx.announce(s.offers) }))
}
