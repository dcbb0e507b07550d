-- +goose Up

-- Leases run on this clock, which stands still while no control plane can reach the database.
-- Each sweep adds the time since the last, but never more than slack. It does not use now(),
-- with which a transaction that had stalled would count the same time twice.
CREATE TABLE clock (
    only_row  boolean PRIMARY KEY DEFAULT true CHECK (only_row),
    uptime    interval NOT NULL DEFAULT '0',
    ticked_at timestamptz NOT NULL DEFAULT now(),
    slack     interval NOT NULL DEFAULT '0'
);
INSERT INTO clock DEFAULT VALUES;

CREATE FUNCTION uptime() RETURNS interval LANGUAGE sql
RETURN (SELECT uptime + least(greatest(clock_timestamp() - ticked_at, '0'), slack) FROM clock WHERE only_row);

-- A queue needs a row only if it has settings. Claims from one with max_running lock its row.
CREATE TABLE queues (
    name            text PRIMARY KEY,
    selector        jsonb,
    when_cut_off    text NOT NULL DEFAULT 'move',
    weight          integer NOT NULL DEFAULT 1,
    max_running     integer,
    paused          boolean NOT NULL DEFAULT false,
    callback_url    text,
    callback_secret text
);

CREATE SEQUENCE epochs;

-- A cluster's row is locked by whatever opens or closes one of its attempts.
CREATE TABLE clusters (
    name           text PRIMARY KEY,
    labels         jsonb,
    queues         text[],
    settings       jsonb NOT NULL,
    created_at     timestamptz NOT NULL DEFAULT now(),
    draining       boolean NOT NULL DEFAULT false,
    drain_deadline timestamptz,
    lost           boolean NOT NULL DEFAULT false,

    epoch          bigint NOT NULL DEFAULT 0,
    seq            bigint NOT NULL DEFAULT 0,
    installation   text NOT NULL DEFAULT '',
    agent_version  text NOT NULL DEFAULT '',
    shares_logs    boolean NOT NULL DEFAULT false,
    connected      interval, -- uptime() at the last Hello
    heard          interval, -- uptime() at the last sync
    heard_at       timestamptz,
    report         jsonb NOT NULL DEFAULT '{}',
    rooms          jsonb, -- lane id to api.LaneReport
    scale_sent     bigint NOT NULL DEFAULT 0, -- the scales.version that the agent has

    streak         jsonb NOT NULL DEFAULT '{}',
    suspension     text NOT NULL DEFAULT '', -- why its claims are suspended
    probes         integer NOT NULL DEFAULT 0,
    probed_at      timestamptz
) WITH (fillfactor = 50);

CREATE TABLE tokens (
    id         text PRIMARY KEY,
    hash       bytea NOT NULL UNIQUE,
    name       text NOT NULL,
    role       text NOT NULL,
    queues     text[],
    cluster    text REFERENCES clusters ON DELETE CASCADE,
    created_at timestamptz NOT NULL DEFAULT now()
);

-- Only used_at ever changes.
CREATE TABLE lanes (
    id       bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    key      bytea NOT NULL UNIQUE, -- a hash of queue, priority, selector, shape and avoid
    queue    text NOT NULL,
    priority integer NOT NULL,
    selector jsonb,
    shape    json NOT NULL,
    size     double precision NOT NULL DEFAULT 1, -- what one workload requests, for sharing by weight
    avoid    text[], -- clusters that have refused the work
    home     bigint, -- the same lane without avoid
    used_at  timestamptz NOT NULL DEFAULT now()
);
CREATE INDEX lanes_of_refused ON lanes (home) WHERE home IS NOT NULL; -- the sweep for stranded work
CREATE INDEX lanes_by_queue ON lanes (queue); -- a queue's depth

-- How long a lane's latest starts waited.
CREATE UNLOGGED TABLE lane_waits (
    lane     bigint PRIMARY KEY,
    waits    interval[] NOT NULL,
    noted_at timestamptz NOT NULL DEFAULT now()
) WITH (fillfactor = 50);

-- An open workload is in waiting, or in claims, or waits for retry_at or for its mutex key.
-- Claiming and starting leave this wide row alone.
CREATE TABLE workloads (
    seq               bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY, -- its place in line
    id                uuid NOT NULL UNIQUE,
    queue             text NOT NULL,
    name              text,
    labels            jsonb, -- for filters only, with the queue under the empty key
    idempotency_key   text,
    spec_hash         bytea,
    mutex_key         text,
    max_attempts      integer NOT NULL,
    max_interruptions integer NOT NULL,
    when_cut_off      text,
    longest_run       interval, -- timeout, plus the time that its pods may take to stop
    header            json NOT NULL, -- the spec without its pods
    pods              json NOT NULL,
    submitted_at      timestamptz NOT NULL DEFAULT now(),
    schedule          text,
    scheduled_at      timestamptz,
    rerun_of          uuid,

    state             text NOT NULL DEFAULT 'open' CHECK (state IN ('open', 'succeeded', 'failed', 'cancelled')),
    lane              bigint NOT NULL,
    failures          integer NOT NULL DEFAULT 0,
    interruptions     integer NOT NULL DEFAULT 0,
    retry_at          timestamptz, -- the end of its backoff or, before any failure, its notBefore
    start_by          timestamptz, -- its startDeadline, until that is judged
    expired           boolean NOT NULL DEFAULT false, -- it had not started by then
    cancelled_by      text,
    cancelled_at      timestamptz,
    cluster           text, -- where it ended
    reason            text NOT NULL DEFAULT '', -- of its last attempt
    message           text NOT NULL DEFAULT '',
    started_at        timestamptz,
    ended_at          timestamptz
) WITH (autovacuum_vacuum_scale_factor = 0.05, autovacuum_analyze_scale_factor = 0.02);
CREATE UNIQUE INDEX workloads_by_idempotency_key ON workloads (queue, idempotency_key) WHERE idempotency_key IS NOT NULL;
CREATE INDEX workloads_behind_mutex ON workloads (queue, mutex_key, seq) WHERE mutex_key IS NOT NULL AND state = 'open' AND retry_at IS NULL;
CREATE INDEX workloads_open ON workloads (lane) WHERE state = 'open'; -- a queue's depth; unused lanes
CREATE INDEX workloads_backing_off ON workloads (retry_at) WHERE retry_at IS NOT NULL; -- late retries and delayed starts
CREATE INDEX workloads_by_deadline ON workloads (start_by) WHERE start_by IS NOT NULL AND state = 'open';
CREATE INDEX workloads_by_end ON workloads (ended_at) WHERE ended_at IS NOT NULL; -- retention
-- One for each filter of a list.
CREATE INDEX workloads_by_queue ON workloads (queue, state, seq);
CREATE INDEX workloads_by_state ON workloads (state, seq);
CREATE INDEX workloads_by_name ON workloads (name, seq) WHERE name IS NOT NULL;
CREATE INDEX workloads_by_cluster ON workloads (cluster, state, seq, queue) WHERE cluster IS NOT NULL;
CREATE INDEX workloads_by_schedule ON workloads (schedule, state, seq) WHERE schedule IS NOT NULL;
CREATE INDEX workloads_by_labels ON workloads USING gin (labels jsonb_path_ops) WHERE labels IS NOT NULL;

-- A key has a row while any of its workloads is open and not delayed. Only the holder may enter a lane.
CREATE TABLE mutexes (
    queue  text,
    key    text,
    holder bigint,
    PRIMARY KEY (queue, key)
);

-- Work that may be claimed now. Rows are inserted and deleted, never updated.
CREATE TABLE waiting (
    lane          bigint,
    workload      bigint,
    entered_at    timestamptz NOT NULL DEFAULT now(), -- kept when a claim goes back
    claimable_at  timestamptz NOT NULL DEFAULT now(),
    recalled_from text,
    PRIMARY KEY (lane, workload)
) WITH (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 5000, autovacuum_vacuum_cost_delay = 0);

CREATE SEQUENCE attempt_numbers;

-- Open attempts.
CREATE TABLE claims (
    cluster        text,
    attempt        bigint DEFAULT nextval('attempt_numbers'),
    workload       bigint NOT NULL UNIQUE, -- one attempt at a time
    lane           bigint NOT NULL,
    when_cut_off   text NOT NULL,
    probe          boolean NOT NULL,
    entered_at     timestamptz NOT NULL,
    claimed_at     timestamptz NOT NULL DEFAULT now(),
    started_at     timestamptz,
    timed_from     timestamptz, -- the start's last repeat: the agent's timeout runs from when it hears a reply
    unplaced_since timestamptz,
    message        text NOT NULL DEFAULT '',
    members        json,
    stop           text, -- the reason why it must stop
    stop_sent      boolean NOT NULL DEFAULT false,
    PRIMARY KEY (cluster, attempt)
) WITH (fillfactor = 50, autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 5000, autovacuum_vacuum_cost_delay = 0);
CREATE INDEX claims_unplaced ON claims (lane) WHERE unplaced_since IS NOT NULL; -- offers and recalls
CREATE INDEX claims_with_news ON claims (cluster) WHERE stop IS NOT NULL AND NOT stop_sent; -- Offer.SyncNow

-- Closed attempts, but for claims that went back unstarted.
CREATE TABLE attempts (
    workload   bigint,
    attempt    bigint,
    cluster    text NOT NULL,
    outcome    text NOT NULL,
    reason     text NOT NULL,
    message    text NOT NULL,
    members    json,
    claimed_at timestamptz NOT NULL,
    started_at timestamptz,
    ended_at   timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (workload, attempt)
);

-- The lines of a timeline that no other table implies. A workload keeps the latest of each kind.
CREATE TABLE events (
    workload    bigint,
    type        text,
    cluster     text DEFAULT '',
    member      text DEFAULT '',
    reason      text,
    attempt     bigint NOT NULL DEFAULT 0,
    message     text NOT NULL,
    times       integer NOT NULL DEFAULT 1,
    happened_at timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (workload, type, cluster, member, reason)
);

CREATE TABLE schedules (
    name            text COLLATE "C" PRIMARY KEY,
    queue           text NOT NULL,
    cron            text NOT NULL,
    time_zone       text NOT NULL,
    spec            json NOT NULL, -- without suspend and its workload's pods
    pods            json NOT NULL,
    lane            bigint NOT NULL,
    due_at          timestamptz, -- the next time that cron gives; null while suspended
    next_at         timestamptz, -- due_at with jitter
    overdue_at      timestamptz, -- the firing after the first that has seen no success since
    last_workload   uuid,
    last_fired_at   timestamptz,
    last_success_at timestamptz,
    last_skipped_at timestamptz,
    skip_message    text NOT NULL DEFAULT '',
    created_at      timestamptz NOT NULL DEFAULT now(),
    updated_at      timestamptz NOT NULL DEFAULT now()
) WITH (fillfactor = 70);
CREATE INDEX schedules_by_next ON schedules (next_at) WHERE next_at IS NOT NULL;

-- Logs pass through these on their way from one replica to another. Being unlogged keeps them out of the WAL.
CREATE UNLOGGED TABLE log_requests (
    id      text PRIMARY KEY,
    cluster text NOT NULL,
    request json NOT NULL,
    seq     bigint NOT NULL DEFAULT 0, -- of the last chunk that came
    read_at timestamptz NOT NULL DEFAULT now() -- when its reader was last there
);
CREATE INDEX log_requests_by_cluster ON log_requests (cluster);

CREATE UNLOGGED TABLE log_chunks (
    request text REFERENCES log_requests ON DELETE CASCADE,
    seq     bigint,
    data    bytea,
    last    boolean NOT NULL,
    error   text NOT NULL,
    PRIMARY KEY (request, seq)
) WITH (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 1000);

-- What has happened since the scaler's last tick, which empties the table.
CREATE UNLOGGED TABLE tallies (
    kind    text NOT NULL CHECK (kind IN ('arrived', 'started', 'finished', 'nodeStartup')),
    lane    bigint NOT NULL DEFAULT 0,
    cluster text NOT NULL DEFAULT '',
    age     interval NOT NULL DEFAULT '0',
    count   integer NOT NULL DEFAULT 1
) WITH (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 5000);

-- +goose StatementBegin
CREATE FUNCTION tally_arrivals() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO tallies (kind, lane, count)
    SELECT 'arrived', lane, count(*) FROM entered WHERE entered_at = claimable_at GROUP BY lane;
    RETURN NULL;
END $$;
-- +goose StatementEnd
CREATE TRIGGER tally_arrivals AFTER INSERT ON waiting REFERENCING NEW TABLE AS entered
FOR EACH STATEMENT EXECUTE FUNCTION tally_arrivals();

-- Rounds an age to within 2.5%, so that ages can be grouped.
CREATE FUNCTION cohort(age interval) RETURNS interval LANGUAGE sql IMMUTABLE
RETURN make_interval(secs => exp(round(ln(greatest(date_part('epoch', age), 0.001)) * 20) / 20));

CREATE TABLE scaler (
    only_row   boolean PRIMARY KEY DEFAULT true CHECK (only_row),
    decided_at timestamptz
);
INSERT INTO scaler DEFAULT VALUES;

-- The scaler's side of a cluster, apart from clusters so that it never waits for a sync.
CREATE TABLE scales (
    cluster     text PRIMARY KEY REFERENCES clusters ON DELETE CASCADE,
    version     bigint NOT NULL DEFAULT 0, -- rises when the agent should hear of the decision
    decision    jsonb NOT NULL DEFAULT '{}',
    recent      json NOT NULL DEFAULT '{}',
    learned     json,
    changed_at  timestamptz NOT NULL DEFAULT now(),
    recorded_at timestamptz NOT NULL DEFAULT now() -- of its last row in decisions
) WITH (fillfactor = 50);

CREATE TABLE decisions (
    cluster    text REFERENCES clusters ON DELETE CASCADE,
    decided_at timestamptz DEFAULT now(),
    decision   jsonb NOT NULL,
    PRIMARY KEY (cluster, decided_at)
);
