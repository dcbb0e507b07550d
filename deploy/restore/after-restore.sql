-- Run this on a restored database before any server starts on it:
--
--   psql --file deploy/restore/after-restore.sql "$DATABASE_URL"
--
-- The clusters remember what happened after the backup, and the database does not.
\set ON_ERROR_STOP on
BEGIN;

-- No number may be given out twice: attempts are fencing numbers, epochs fence leaders, and agents
-- remember lanes. Going by the clock keeps that true when one backup is restored more than once.
SELECT counter, setval(counter, greatest(nextval(counter), (extract(epoch FROM now()) * 10000)::bigint)) AS goes_on_from
FROM unnest(ARRAY['attempt_numbers', 'epochs', pg_get_serial_sequence('lanes', 'id')]::regclass[]) AS counter;

-- A claim that had not started by the backup may have run since, under its number.
UPDATE claims SET stop = 'Drained' WHERE started_at IS NULL AND stop IS NULL;

-- Agents connect anew, and stop the pods that the database does not know. Until those have gone,
-- no cluster may claim, or a workload could run twice at once.
UPDATE clusters SET epoch = 0;
UPDATE clusters SET draining = true WHERE NOT draining AND NOT lost RETURNING name AS to_resume;

COMMIT;
